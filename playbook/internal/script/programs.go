// The host's own programs, where the library has nothing to add.

package script

// Cat prints a whole file.
func Cat(path string) Line { return call("cat", path) }

// MakeFolder makes a folder and its parents, with no entry in the journal.
func MakeFolder(path string) Line { return call("mkdir", "-p", path) }

// StopUnit stops a unit, with no entry in the journal.
func StopUnit(unit string) Line { return call("systemctl", "stop", unit) }

// RestartUnit restarts a unit, with no entry in the journal.
func RestartUnit(unit string) Line { return call("systemctl", "restart", unit) }
