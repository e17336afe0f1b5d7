// Changes to a host: change.sh, custom.sh, kept.sh, kernel.sh, swap.sh and ports.sh.

package script

import (
	"io/fs"
	"strings"
	"time"
)

// PutFile writes a file. The owner is as chown takes it, and may be empty.
func PutFile(path string, mode fs.FileMode, content, owner string) Line {
	if owner == "" {
		return call("put_file", path, octal(mode), content).putting(path)
	}
	return call("put_file", path, octal(mode), content, owner).putting(path)
}

// PutArtifact installs an upload. Its mode and owner are as PutFile's.
func PutArtifact(path, sum string, mode fs.FileMode, owner string) Line {
	if mode == 0o755 && owner == "" { // the shell's default
		return call("put_artifact", path, sum).putting(path)
	}
	return call("put_artifact", path, sum, octal(mode), owner).putting(path)
}

// PutSymlink makes a symbolic link, unless something is at the path.
func PutSymlink(path, target string) Line { return call("put_symlink", path, target) }

// PutBlock replaces our lines in a shared file.
func PutBlock(path string, lines []string) Line {
	return call("put_block", path, strings.Join(lines, "\n"))
}

// SetSysctl sets a kernel setting, whose key has slashes.
func SetSysctl(key, value string) Line { return call("set_sysctl", key, value) }

// A Start is how StartUnit treats a unit that runs already.
type Start string

// The values are systemctl's verbs.
const (
	StartIfStopped Start = "start"
	Restart        Start = "restart"
)

// StartUnit starts a unit now, and at every boot.
func StartUnit(unit string, how Start) Line { return call("start_unit", unit, string(how)) }

// GiveBack restores a file to how we first found it.
func GiveBack(path string) Line { return call("give_back", path) }

// CheckSSHD fails if sshd refuses its settings.
func CheckSSHD() Line { return call("check_sshd") }

// UndoUpload removes an upload from the store.
func UndoUpload(sum string) Line { return call("undo_upload", sum) }

// ReferenceFolder holds the reference copies, each under the path of its original.
const ReferenceFolder = "/var/lib/yurtfleet/kept"

// SaveReference saves the file as its reference copy.
func SaveReference(path string) Line { return call("keep", path).putting(ReferenceFolder + path) }

// RestoreReference restores the file from its reference copy.
func RestoreReference(path string) Line { return call("restore_kept", path) }

// LoadModule loads a kernel module.
func LoadModule(name string) Line { return call("load_module", name) }

// LoadAnyModule loads a kernel module, if the host can.
func LoadAnyModule(name string) Line { return call("load_any_module", name) }

// TurnSwapOff turns off every swap area.
func TurnSwapOff() Line { return call("turn_swap_off") }

// AllowSwap removes the files that keep swap off, and turns it on again.
func AllowSwap(paths ...string) Line { return call("allow_swap", paths...) }

// AddUFW adds a rule to ufw, given as words with no special characters.
func AddUFW(rule string) Line { return call("add_ufw", rule) }

// A Lifetime says which of firewalld's two configurations a rule is for.
type Lifetime string

// The lifetimes: until a reload, or from then on.
const (
	Runtime   Lifetime = "runtime"
	Permanent Lifetime = "permanent"
)

// A ZoneSetting is what a rule adds to a zone of firewalld.
type ZoneSetting string

// The values are those of firewall-cmd's --add options.
const (
	ZonePort      ZoneSetting = "port"
	ZoneSource    ZoneSetting = "source"
	ZoneInterface ZoneSetting = "interface"
)

// AddFirewalld adds a rule to a zone.
func AddFirewalld(lifetime Lifetime, zone string, setting ZoneSetting, value string) Line {
	return call("add_firewalld", string(lifetime), zone, string(setting), value)
}

// A Hook is a user's commands. Variables are NAME=VALUE.
type Hook struct {
	Timeout          time.Duration
	Check, Run, Undo string
	Variables        []string
}

// RunHook runs a hook unless its check passes, and records its undo.
func RunHook(h Hook) Line {
	return call("run_hook", append([]string{seconds(h.Timeout.Round(time.Second)), h.Check, h.Run, h.Undo}, h.Variables...)...)
}
