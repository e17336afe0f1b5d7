//go:build linux

package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/yurtfleet/yurtfleet/internal/shell"
)

// install gives a host a disk of its own on top of one in the cache, and an identity.
func (l *lab) install(ctx context.Context, h host, disk string, hostKey keyPair, loginKey string) error {
	installDisk := l.installOverlay
	if h.VM {
		installDisk = l.installVM
	}
	err := installDisk(ctx, h, disk, h.identity(hostKey, loginKey))
	if err == nil {
		err = writeFile(l.hostPath(h, "known_hosts"), h.knownAs(hostKey), 0o644)
	}
	if err != nil {
		return fmt.Errorf("install %s: %w", h.Name(), err)
	}
	return nil
}

// diskLink leads from the host's folder to the disk in the cache.
func (l *lab) diskLink(h host) string {
	if h.VM {
		return l.hostPath(h, "image")
	}
	return l.hostPath(h, "lower")
}

// installOverlay makes an overlay on rootfs, and a /var of the host's own.
func (l *lab) installOverlay(ctx context.Context, h host, rootfs string, id identity) error {
	for _, dir := range []string{"", "root", "work", "upper", "upper/etc", "upper/etc/ssh"} {
		if err := errors.Join(os.MkdirAll(l.hostPath(h, dir), 0o755), os.Chmod(l.hostPath(h, dir), 0o755)); err != nil {
			return err
		}
	}
	if err := os.Symlink(rootfs, l.diskLink(h)); err != nil {
		return err
	}
	if _, err := output(exec.CommandContext(ctx, "cp", "-a", filepath.Join(rootfs, "var"), l.hostPath(h, "var"))); err != nil {
		return err
	}
	if h.isRouter() {
		if err := l.installRouter(l.hostPath(h, "upper/etc")); err != nil {
			return err
		}
	}
	return id.write(l.hostPath(h, "upper/etc"))
}

// installVM makes a VM's two disks: an overlay on the image's, and an archive of its identity.
func (l *lab) installVM(ctx context.Context, h host, image string, id identity) error {
	etc := l.hostPath(h, "etc")
	if err := os.MkdirAll(filepath.Join(etc, "ssh"), 0o755); err != nil {
		return err
	}
	if err := errors.Join(os.Symlink(image, l.diskLink(h)), id.write(etc)); err != nil {
		return err
	}
	if _, err := output(exec.CommandContext(ctx, "tar", "-c", "-f", l.hostPath(h, "identity.tar"), "-C", etc, ".")); err != nil {
		return err
	}
	_, err := output(exec.CommandContext(ctx, "qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", "image/disk", l.hostPath(h, "disk.qcow2")))
	return err
}

// identity holds the files of /etc that tell a host from the others.
type identity map[string]string

const hostKeyFile = "ssh/ssh_host_ed25519_key"

func (h host) identity(hostKey keyPair, loginKey string) identity {
	var machineID [16]byte
	rand.Read(machineID[:])
	_, mask, router := h.network()
	ownAddress := "127.0.1.1" // as installers have it
	files := identity{
		"hostname":                h.Name() + "\n",
		"machine-id":              fmt.Sprintf("%x\n", machineID),
		"lab-network":             fmt.Sprintf("ADDRESS=%s\nGATEWAY=%s\n", h.Address()+mask, router),
		"ssh/lab_authorized_keys": loginKey,
		hostKeyFile:               hostKey.private,
		hostKeyFile + ".pub":      hostKey.public,
	}
	if h.Profile == plain { // the others have a network manager for this
		ownAddress = h.Address()
		// Nothing listens there. A loopback address would make CoreDNS forward to itself.
		files["resolv.conf"] = fmt.Sprintf("nameserver %s\noptions timeout:1 attempts:1\n", router)
	}
	files["hosts"] = fmt.Sprintf("127.0.0.1 localhost\n::1 localhost\n%s %s\n", ownAddress, h.Name())
	return files
}

func (id identity) write(etc string) error {
	for name, content := range id {
		mode := os.FileMode(0o644)
		if name == hostKeyFile {
			mode = 0o600
		}
		if err := writeFile(filepath.Join(etc, name), content, mode); err != nil {
			return err
		}
	}
	return nil
}

// Wipe makes a host blank and boots it, as a new box in the old one's place. The lab's known_hosts keeps
// the old host key, as a user's would, and progress is told how to trust the new one.
func Wipe(ctx context.Context, dir, name string, progress io.Writer) error {
	return withHost(ctx, dir, name, func(l *lab, h host) error {
		disk, err := os.Readlink(l.diskLink(h))
		if err != nil {
			return err
		}
		loginKey, err := os.ReadFile(filepath.Join(l.Dir, "id_ed25519.pub"))
		if err != nil {
			return err
		}
		hostKey, err := newKeyPair()
		if err != nil {
			return err
		}
		if err := l.powerOff(ctx, h); err != nil {
			return err
		}
		// Not the folder itself, which is locked, nor the file that says that its cable is out.
		for _, part := range []string{"upper", "work", "var", "etc", "disk.qcow2", filepath.Base(l.diskLink(h))} {
			if err := os.RemoveAll(l.hostPath(h, part)); err != nil {
				return err
			}
		}
		if err := l.install(ctx, h, disk, hostKey, string(loginKey)); err != nil {
			return err
		}
		if err := l.boot(ctx, h); err != nil {
			return err
		}
		_, err = fmt.Fprintf(progress, "%s is blank, and has a new host key. To trust it:\nssh-keygen -q -R %[1]s -f %s && cat %s >>%[2]s\n",
			name, shell.Quote(filepath.Join(l.Dir, "known_hosts")), shell.Quote(l.hostPath(h, "known_hosts")))
		return err
	})
}
