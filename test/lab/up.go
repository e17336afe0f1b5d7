//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Up boots bare hosts and writes an inventory, an ssh_config and a bundle for them.
// It reports to progress. If it fails, it leaves nothing running.
func Up(ctx context.Context, o Options, progress io.Writer) error {
	say := log.New(progress, "", 0)
	hosts, err := o.hosts()
	if err != nil {
		return err
	}
	if err := o.check(); err != nil {
		return err
	}
	dir, err := resolve(o.Dir)
	if err != nil {
		return err
	}
	if err := errors.Join(checkEmpty(dir), checkMachine()); err != nil {
		return err
	}
	cache, err := openCache(say)
	if err != nil {
		return err
	}
	if within(cache.dir, dir) {
		return fmt.Errorf("the cache %s lies in the lab's folder, which down removes\nhint: choose another --dir", cache.dir)
	}
	b, err := cache.bundle(ctx, o)
	if err != nil {
		return err
	}
	disks := map[system]string{}
	for _, h := range hosts {
		if disks[h.system()] != "" {
			continue
		}
		if disks[h.system()], err = cache.disk(ctx, h.system()); err != nil {
			return err
		}
	}

	l := &lab{Dir: dir, Hosts: hosts, NoInbound: o.NoInbound}
	if l.Cgroups, err = planCgroups(cgroupName(dir)); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return withLock(ctx, dir, func() error {
		// Another up may have taken the folder during the build.
		if err := checkEmpty(dir); err != nil {
			return err
		}
		if err := l.save(); err != nil {
			return err
		}
		if err := l.start(ctx, b, disks); err != nil {
			return errors.Join(err, l.remove(context.WithoutCancel(ctx)))
		}
		l.report(say)
		return nil
	})
}

func checkEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case exists(filepath.Join(dir, stateFile)):
		return fmt.Errorf("%s already holds a lab\nhint: yurtfleet-lab down --dir %[1]s", dir)
	case len(entries) > 0:
		return fmt.Errorf("%s is not empty, and down would remove it\nhint: choose a new or empty folder", dir)
	case len(findCgroups(cgroupName(dir))) > 0:
		return fmt.Errorf("an earlier lab in %s still runs, though its files are gone\nhint: yurtfleet-lab down --dir %[1]s", dir)
	}
	return nil
}

func checkMachine() error {
	if runtime.GOARCH != arch {
		return fmt.Errorf("the lab runs on %s only, not on %s", arch, runtime.GOARCH)
	}
	return errors.Join(needTool("ip", "iproute2"), needTool("mount", "mount"),
		needTool("nsenter", "util-linux"), needTool("unshare", "util-linux"), needTool("pivot_root", "util-linux"))
}

func (l *lab) start(ctx context.Context, b bundle, disks map[system]string) error {
	// Closed to the machine's other users: the hosts' disks hold keys and setuid files.
	if err := os.Mkdir(filepath.Join(l.Dir, "hosts"), 0o700); err != nil {
		return err
	}
	loginKey, err := newKeyPair()
	if err != nil {
		return err
	}
	hostKeys := map[host]keyPair{}
	for _, h := range l.Hosts {
		if hostKeys[h], err = newKeyPair(); err != nil {
			return err
		}
	}
	if err := errors.Join(l.writeSSHFiles(loginKey, hostKeys), l.writeInventory(b)); err != nil {
		return err
	}
	if err := l.startNetwork(ctx); err != nil {
		return fmt.Errorf("start the lab's network: %w", err)
	}
	if b.site != "" {
		if err := l.startDownloads(ctx, b.site); err != nil {
			return fmt.Errorf("start the lab's download servers: %w", err)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4 * runtime.NumCPU())
	for _, h := range l.Hosts {
		group.Go(func() error {
			if h.VM {
				if err := l.wireVM(ctx, h); err != nil {
					return err
				}
			}
			if err := l.install(ctx, h, disks[h.system()], hostKeys[h], loginKey.public); err != nil {
				return err
			}
			return l.boot(ctx, h)
		})
	}
	return group.Wait()
}

// report names the hosts, and what Kubernetes will miss that only the machine's owner should change.
func (l *lab) report(say *log.Logger) {
	if !exists("/proc/sys/net/bridge") {
		say.Print("warning: this kernel has not loaded br_netfilter, and a host cannot load it\nhint: modprobe br_netfilter")
	}
	if l.Cgroups.isV2() {
		if missing := missingControllers(filepath.Join(l.Cgroups[0].Dir, "cgroup.controllers")); len(missing) > 0 {
			say.Printf("warning: the kubelet will not start, as the lab's cgroup lacks these controllers: %s", strings.Join(missing, ", "))
		}
	}
	var names []string
	for _, h := range l.Hosts {
		names = append(names, h.Name())
	}
	say.Printf("The lab in %s is up: %s", l.Dir, strings.Join(names, ", "))
}
