// Looks at a host, and waits: facts.sh, inspect.sh, health.sh, verify.sh and others.

package script

import (
	"strconv"
	"time"
)

// Facts prints the host's facts.
func Facts(socket string) Line { return call("facts", socket) }

// AdminFacts prints a master's kubeconfig as a fact.
func AdminFacts() Line { return call("admin_facts") }

// ReadFile prints enough of a file to show a diff.
func ReadFile(path string) Line { return call("read_file", path) }

// ReadPublic is ReadFile, unless the file is private.
func ReadPublic(path string) Line { return call("read_public", path) }

// ReadOriginal is ReadPublic for the file as we first found it.
func ReadOriginal(path string) Line { return call("read_original", path) }

// ReadBlock prints our lines in a shared file.
func ReadBlock(path string) Line { return call("read_block", path) }

// Encoded prints a line's output as one line of base64.
func Encoded(line Line) Line { return Line{text: call("encoded").text + " " + line.text} }

// UnitLog prints the end of a unit's log.
func UnitLog(unit string) Line { return call("unit_log", unit) }

// Diagnostics prints "NAME BASE64" for each item.
func Diagnostics(socket string) Line { return call("diagnostics", socket) }

// Inspect prints what preflight checks.
func Inspect(socket string, folders ...string) Line {
	return call("inspect", prepend(socket, folders)...)
}

// SocketOwners prints "INODE PID NAME" for each that some process holds.
func SocketOwners(inodes ...string) Line { return call("socket_owners", inodes...) }

// TryConnect prints why it cannot connect.
func TryConnect(host, port string, limit time.Duration) Line {
	return call("try_connect", host, port, seconds(limit))
}

// HubState prints how the hub is doing.
func HubState() Line { return call("hub_state") }

// HastenHub shortens a new hub's wait for its certificate.
func HastenHub() Line { return call("hasten_hub") }

// AwaitHub waits until the hub is ready.
func AwaitHub(limit time.Duration) Line { return call("await_hub", seconds(limit)) }

// AwaitKubelet waits for that many good health checks in a row.
func AwaitKubelet(limit time.Duration, streak int) Line {
	return call("await_kubelet", seconds(limit), strconv.Itoa(streak))
}

// CachedObjects lists what the hub has cached.
func CachedObjects() Line { return call("cached_objects") }

// FollowsEndpoints fails while the keeper holds the node's endpoints.
func FollowsEndpoints() Line { return call("follows_endpoints") }
