//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const cgroupRoot = "/sys/fs/cgroup"

// hierarchy is the lab's cgroup in one of the machine's cgroup trees.
type hierarchy struct {
	Mount       string // where the machine mounts the tree
	Controllers string // as /proc/self/cgroup lists them; empty for the unified tree
	Dir         string
}

// cgroups holds every process of a lab, which is how down finds them after any crash.
type cgroups []hierarchy

func (c cgroups) isV2() bool { return len(c) == 1 && c[0].Mount == cgroupRoot }

// planCgroups places the cgroup called name below the caller's own, in every hierarchy.
func planCgroups(name string) (cgroups, error) {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	mounts, err := readMounts()
	if err != nil {
		return nil, err
	}
	c := placeCgroups(string(own), mounts, name)
	if len(c) == 0 {
		return nil, fmt.Errorf("no cgroup hierarchy is mounted under %s", cgroupRoot)
	}
	if c.isV2() {
		c[0].Dir = filepath.Join(parentV2(filepath.Dir(c[0].Dir)), name)
	}
	return c, nil
}

func placeCgroups(own string, mounts []mount, name string) cgroups {
	var c cgroups
	for line := range strings.Lines(own) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, path, _ := strings.Cut(rest, ":")
		first, _, _ := strings.Cut(controllers, ",")
		for _, m := range slices.Backward(mounts) {
			matches := m.fsType == "cgroup2" && first == "" || m.fsType == "cgroup" && slices.Contains(m.options, first)
			if !matches || !within(m.point, cgroupRoot) || !within(path, m.root) {
				continue
			}
			h := hierarchy{m.point, controllers, filepath.Join(m.point, strings.TrimPrefix(path, m.root), name)}
			if m.point == cgroupRoot {
				return cgroups{h}
			}
			c = append(c, h)
			break
		}
	}
	return c
}

// parentV2 finds a parent for the lab under cgroup v2, where the caller's own cgroup cannot
// hand controllers down because it has processes. Where systemd runs, it delegates a scope.
func parentV2(own string) string {
	if hasSystemd() {
		return filepath.Join(cgroupRoot, "system.slice")
	}
	for dir := own; within(dir, cgroupRoot); dir = filepath.Dir(dir) {
		if len(missingControllers(filepath.Join(dir, "cgroup.subtree_control"))) == 0 {
			return dir
		}
	}
	return own
}

func hasSystemd() bool { return exists("/run/systemd/system") }

// missingControllers lists those that the kubelet needs and the file does not name.
func missingControllers(file string) []string {
	have, _ := os.ReadFile(file) // unreadable means none
	return slices.DeleteFunc([]string{"cpu", "cpuset", "memory", "pids"}, func(controller string) bool {
		return slices.Contains(strings.Fields(string(have)), controller)
	})
}

// child is the cgroup called name below c.
func (c cgroups) child(name string) cgroups {
	children := slices.Clone(c)
	for i := range children {
		children[i].Dir = filepath.Join(children[i].Dir, name)
	}
	return children
}

func (c cgroups) create() error {
	for _, h := range c {
		if err := os.Mkdir(h.Dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if !slices.Contains(strings.Split(h.Controllers, ","), "cpuset") {
			continue
		}
		// A new v1 cpuset is empty, and admits no process.
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			value, err := os.ReadFile(filepath.Join(filepath.Dir(h.Dir), file))
			if err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(h.Dir, file), value, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c cgroups) add(pid int) error {
	for _, h := range c {
		if err := os.WriteFile(filepath.Join(h.Dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0); err != nil {
			return err
		}
	}
	return nil
}

// delegate passes every v2 controller on to the children of c, which must have no process itself.
func (c cgroups) delegate() error {
	if !c.isV2() {
		return nil
	}
	available, err := os.ReadFile(filepath.Join(c[0].Dir, "cgroup.controllers"))
	if err != nil {
		return err
	}
	for controller := range strings.FieldsSeq(string(available)) {
		if err := os.WriteFile(filepath.Join(c[0].Dir, "cgroup.subtree_control"), []byte("+"+controller), 0); err != nil {
			return err
		}
	}
	return nil
}

// weigh gives c a multiple of the usual share of a busy CPU.
func (c cgroups) weigh(factor int) error {
	for _, h := range c {
		for file, usual := range map[string]int{"cpu.shares": 1024, "cpu.weight": 100} {
			if path := filepath.Join(h.Dir, file); exists(path) {
				return os.WriteFile(path, []byte(strconv.Itoa(min(factor, 100)*usual)), 0)
			}
		}
	}
	return nil
}

// findCgroups searches all hierarchies, since the caller's cgroup may differ from up's.
func findCgroups(name string) cgroups {
	var found cgroups
	for _, dir := range subtree(cgroupRoot) {
		if filepath.Base(dir) == name {
			found = append(found, hierarchy{Dir: dir})
		}
	}
	return found
}

// subtree lists a cgroup and those below it, parents first. They come and go meanwhile.
func subtree(dir string) []string {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil
	}
	dirs := []string{dir}
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, subtree(filepath.Join(dir, entry.Name()))...)
		}
	}
	return dirs
}

// destroy kills every process in c and below, and removes those cgroups. name is the lab's cgroup.
func (c cgroups) destroy(ctx context.Context, name string) error {
	var busy error
	err := poll(ctx, func() (bool, error) {
		var dirs []string
		for _, h := range c {
			dirs = append(dirs, subtree(h.Dir)...)
		}
		for _, dir := range slices.Backward(dirs) {
			killMembers(dir, name)
			if err := syscall.Rmdir(dir); err != nil {
				busy = fmt.Errorf("remove cgroup %s: %w", dir, err)
			}
		}
		return len(dirs) == 0, nil
	})
	if err != nil {
		return errors.Join(err, busy)
	}
	return nil
}

// killMembers ignores errors: whatever survives keeps its cgroup busy, and that is reported.
func killMembers(dir, name string) {
	pids, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
	for field := range strings.FieldsSeq(string(pids)) {
		pid, _ := strconv.Atoi(field)
		kill(pid, name)
	}
	// A process that cgroup v1 has frozen does not die until it is thawed.
	if state := filepath.Join(dir, "freezer.state"); exists(state) {
		_ = os.WriteFile(state, []byte("THAWED"), 0)
	}
}

// kill ends pid only if it is in the named cgroup: a recorded number may have been reused.
func kill(pid int, name string) {
	// FindProcess holds a pidfd, so the process that is checked is the one that is signalled.
	process, err := os.FindProcess(pid)
	if err != nil {
		return
	}
	if inCgroup(pid, name) {
		_ = process.Kill() // it may have ended by itself
	}
	_ = process.Release()
}

// inCgroup reports whether pid lives, in or below a cgroup whose path ends in name.
func inCgroup(pid int, name string) bool {
	paths, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	if err != nil {
		return false
	}
	member := strings.Contains(strings.ReplaceAll(string(paths), "\n", "/"), "/"+name+"/")
	return member && !isZombie(pid)
}

// isZombie is true once all of a process's threads have ended.
func isZombie(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return err != nil || strings.Contains(string(status), "State:\tZ") && strings.Contains(string(status), "Threads:\t1\n")
}
