//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Down stops the lab in dir, in whatever state it is, and removes the folder.
// It removes no folder that Up did not fill; a missing or empty one is no error.
func Down(ctx context.Context, dir string) error {
	dir, err := resolve(dir)
	if err != nil {
		return err
	}
	if inCgroup(os.Getpid(), cgroupName(dir)) {
		return errors.New("down would end itself, as it runs inside this lab\nhint: leave yurtfleet-lab run first")
	}
	if !exists(dir) {
		return stop(ctx, dir)
	}
	return withLock(ctx, dir, func() error {
		l, err := load(dir)
		if err == nil {
			return l.remove(ctx)
		}
		if stopErr := stop(ctx, dir); stopErr != nil {
			return stopErr
		}
		if entries, _ := os.ReadDir(dir); errors.Is(err, errNoLab) && len(entries) == 0 {
			return nil
		}
		return fmt.Errorf("the folder is left as it is: %w", err)
	})
}

// stop ends the lab's processes. Its mounts and namespaces exist only through them.
func stop(ctx context.Context, dir string) error {
	name := cgroupName(dir)
	found := findCgroups(name)
	if err := found.destroy(ctx, name); err != nil {
		return err
	}
	if len(found) == 1 && hasSystemd() {
		// Under cgroup v2 it was a scope. systemd has mostly dropped it already, and then says so.
		_, _ = output(exec.CommandContext(ctx, "systemctl", "stop", name))
	}
	return nil
}

func (l *lab) remove(ctx context.Context) error {
	if err := stop(ctx, l.Dir); err != nil {
		return err
	}
	mounts, err := readMounts()
	if err != nil {
		return err
	}
	isMountPoint := false
	for _, m := range mounts {
		if m.point == l.Dir {
			isMountPoint = true
		} else if within(m.point, l.Dir) {
			return fmt.Errorf("%s is mounted in the lab's folder, and not by the lab\nhint: unmount it and run down again", m.point)
		}
	}
	entries, err := os.ReadDir(l.Dir)
	if err != nil {
		return err
	}
	// The state file goes last, so that an interrupted down can be repeated.
	for _, entry := range entries {
		if entry.Name() == stateFile {
			continue
		}
		if err := os.RemoveAll(filepath.Join(l.Dir, entry.Name())); err != nil {
			return err
		}
	}
	if err := os.Remove(filepath.Join(l.Dir, stateFile)); err != nil || isMountPoint {
		return err
	}
	return os.Remove(l.Dir)
}
