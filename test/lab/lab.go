//go:build linux

// Package lab boots throw-away Linux hosts on this machine: real systemd and sshd in
// namespaces of their own, on a network that has no way out. A lab is named by its folder.
package lab

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2/maybe"
)

// stateFile marks a folder as a lab's.
const stateFile = "yurtfleet-lab.json"

var errNoLab = errors.New("holds no lab")

// lab is what the commands after up need to know, as saved in stateFile.
type lab struct {
	Dir       string
	Hosts     []host
	Cgroups   cgroups
	NoInbound bool // as in Options
	Keeper    int  // the process that holds the workstation's network namespace
}

// resolve gives the one spelling of a lab's folder, which need not exist.
func resolve(dir string) (string, error) {
	if os.Geteuid() != 0 {
		return "", errors.New("the lab needs root, for namespaces and cgroups\nhint: run it with sudo")
	}
	if dir == "" {
		return "", errors.New("the lab's folder is not named\nhint: pass --dir")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if errors.Is(err, fs.ErrNotExist) {
		resolved, err = resolve(filepath.Dir(dir))
		return filepath.Join(resolved, filepath.Base(dir)), err
	}
	return resolved, err
}

// cgroupName follows from the folder alone, so a lab can be stopped after its folder is gone.
func cgroupName(dir string) string {
	sum := sha256.Sum256([]byte(dir))
	return fmt.Sprintf("yurtfleet-lab-%x.scope", sum[:8])
}

func load(dir string) (*lab, error) {
	data, err := os.ReadFile(filepath.Join(dir, stateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s %w", dir, errNoLab)
	}
	if err != nil {
		return nil, err
	}
	var l lab
	if err := json.Unmarshal(data, &l); err != nil {
		return nil, fmt.Errorf("read %s: %w", filepath.Join(dir, stateFile), err)
	}
	if l.Dir != dir {
		return nil, fmt.Errorf("%s is a copy of the lab in %q, or was moved\nhint: use that path", dir, l.Dir)
	}
	return &l, nil
}

// loadRunning loads a lab whose network is still there.
func loadRunning(dir string) (*lab, error) {
	dir, err := resolve(dir)
	if err != nil {
		return nil, err
	}
	l, err := load(dir)
	if err != nil {
		return nil, err
	}
	if !inCgroup(l.Keeper, cgroupName(dir)) {
		return nil, fmt.Errorf("the lab in %s is not running\nhint: yurtfleet-lab down, then up", dir)
	}
	return l, nil
}

func (l *lab) save() error {
	data, err := json.MarshalIndent(l, "", "  ")
	if err != nil {
		return err
	}
	return maybe.WriteFile(filepath.Join(l.Dir, stateFile), data, 0o644)
}

func loadHost(dir, name string) (*lab, host, error) {
	l, err := loadRunning(dir)
	if err != nil {
		return nil, host{}, err
	}
	var names []string
	for _, h := range l.Hosts {
		if h.Name() == name {
			return l, h, nil
		}
		names = append(names, h.Name())
	}
	return nil, host{}, fmt.Errorf("the lab has no host %q\nhint: it has %s", name, strings.Join(names, ", "))
}

// withHost runs change on the named host of a running lab, one change at a time.
func withHost(ctx context.Context, dir, name string, change func(*lab, host) error) error {
	l, h, err := loadHost(dir, name)
	if err != nil {
		return err
	}
	return withLock(ctx, l.hostPath(h), func() error { return change(l, h) })
}
