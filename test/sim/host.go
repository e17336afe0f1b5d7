package sim

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"
)

const (
	stateFolder  = "/var/lib/yurtfleet"
	unitFolder   = "/etc/systemd/system/"
	pkiFolder    = "/etc/kubernetes/pki/"
	caFile       = pkiFolder + "ca.crt"
	adminConf    = "/etc/kubernetes/admin.conf"
	kubeletConf  = "/etc/kubernetes/kubelet.conf"
	kubeletFlags = "/var/lib/kubelet/kubeadm-flags.env"
	kubeletKeys  = "/var/lib/kubelet/pki/kubelet-client-current.pem"
	kubeletUnit  = "kubelet.service"
	hubUnit      = "yurthub.service"
	runtimeUnit  = "containerd.service"
)

// A Host is a simulated machine. Its name is its host name.
type Host struct {
	Name, Address string

	world *World
	// On its disk.
	files   map[string]file
	units   map[string]unit
	images  map[string]string // a set
	sysctls map[string]string
	modules map[string]string // those that are loaded
	blocks  map[string]string // our lines in shared files
	// In yurtfleet's folder, beside files.
	hasState  bool
	resetting string
	journal   []entry
	store     map[string]string // content by SHA-256
	timerSet  bool
	// In its memory.
	bootID  string
	lease   lease
	heard   time.Time
	streams []net.Conn

	faults
	logins, sessions int
	uploaded         int64
}

type file struct{ mode, content string }

type unit struct{ active, enabled bool }

// AddHost adds a blank machine that is switched on. Its address is only a name here.
func (w *World) AddHost(name string) *Host {
	defer w.lock()()
	number := len(w.hosts)
	h := &Host{
		Name: name, Address: fmt.Sprintf("127.15.%d.%d", number/250, number%250+1), world: w, bootID: w.newID("boot"),
		files: map[string]file{}, units: map[string]unit{}, images: map[string]string{}, sysctls: map[string]string{},
		modules: map[string]string{}, blocks: map[string]string{}, store: map[string]string{},
	}
	w.hosts = append(w.hosts, h)
	return h
}

func (w *World) hostAt(address string) *Host {
	for _, h := range w.hosts {
		if h.Address == address {
			return h
		}
	}
	return nil
}

// Contents lists all that the host holds, apart from the journal and the store. It is empty for a blank host.
func (h *Host) Contents() []string {
	defer h.world.lock()()
	var lines []string
	for path, f := range h.files {
		lines = append(lines, fmt.Sprintf("file %s %s %.8s", path, f.mode, digest(f.content)))
	}
	for name, u := range h.units {
		if u != (unit{}) {
			lines = append(lines, "unit "+name+" "+h.unitState(name))
		}
	}
	for kind, values := range map[string]map[string]string{"image": h.images, "sysctl": h.sysctls, "module": h.modules, "block": h.blocks} {
		for name, value := range values {
			lines = append(lines, kind+" "+name+" "+value)
		}
	}
	slices.Sort(lines)
	return lines
}

// HasState reports whether yurtfleet's folder is there.
func (h *Host) HasState() bool {
	defer h.world.lock()()
	return h.hasState
}

// File returns a file's content, which is empty if it is missing.
func (h *Host) File(path string) string {
	defer h.world.lock()()
	return h.read(path)
}

// WriteFile changes a file as a person would, without the journal. No content removes it.
func (h *Host) WriteFile(path, content string) {
	defer h.world.lock()()
	if h.write(path, content); content == "" {
		delete(h.files, path)
	}
}

// Runs reports whether a unit is active.
func (h *Host) Runs(name string) bool {
	defer h.world.lock()()
	return h.units[name].active
}

// Stop stops a unit as a person would.
func (h *Host) Stop(name string) {
	defer h.world.lock()()
	h.stop(name)
}

// Logins counts the logins since the last ClearRecords.
func (h *Host) Logins() int {
	defer h.world.lock()()
	return h.logins
}

// Uploaded counts the bytes of the uploads since the last ClearRecords.
func (h *Host) Uploaded() int64 {
	defer h.world.lock()()
	return h.uploaded
}

// Sessions counts the scripts and uploads since the last ClearRecords.
func (h *Host) Sessions() int {
	defer h.world.lock()()
	return h.sessions
}

func (h *Host) has(path string) bool {
	_, found := h.files[path]
	return found
}

func (h *Host) read(path string) string { return h.files[path].content }

func (h *Host) write(path, content string) { h.files[path] = file{"644", content} }

func (h *Host) filesUnder(folder string) []string {
	paths := slices.Sorted(maps.Keys(h.files))
	return slices.DeleteFunc(paths, func(path string) bool { return !strings.HasPrefix(path, folder+"/") })
}

func (h *Host) remove(paths ...string) {
	for _, path := range paths {
		delete(h.files, path)
		for _, child := range h.filesUnder(path) {
			delete(h.files, child)
		}
	}
}

func (h *Host) unitState(name string) string {
	active, enabled := "inactive", "disabled"
	if h.units[name].active {
		active = "active"
	}
	if !h.has(unitFolder + name) {
		enabled = "not-found"
	} else if h.units[name].enabled {
		enabled = "enabled"
	}
	return active + "," + enabled
}

// start starts or restarts a unit.
func (h *Host) start(name string) {
	h.units[name] = unit{active: true, enabled: h.units[name].enabled}
	if name == kubeletUnit {
		h.kubeletStarts()
	}
}

func (h *Host) stop(name string) {
	h.units[name] = unit{enabled: h.units[name].enabled}
	if name == kubeletUnit {
		h.reportStatus()
	}
}

func digest(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }
