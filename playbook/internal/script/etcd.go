// etcd and its snapshots: etcd.sh.

package script

import (
	"strconv"
)

// Etcdctl runs etcdctl in the master's etcd container.
func Etcdctl(socket string, args ...string) Line { return call("etcdctl", prepend(socket, args)...) }

// RemoveEtcdMember takes a member out of etcd.
func RemoveEtcdMember(socket string, id uint64) Line {
	return call("remove_etcd_member", socket, strconv.FormatUint(id, 16))
}

// EtcdHealth prints JSON, and does not fail for a member that is down.
func EtcdHealth(socket string) Line { return call("etcd_health", socket) }

// SaveSnapshot replaces the snapshot of that name.
func SaveSnapshot(socket, name, manifest string) Line {
	return call("save_snapshot", socket, name, manifest)
}

// DropSnapshot removes a snapshot.
func DropSnapshot(name string) Line { return call("drop_snapshot", name) }

// DescribeSnapshot prints its size and manifest, or nothing if there is none.
func DescribeSnapshot(name string) Line { return call("describe_snapshot", name) }

// ReadSnapshot prints a piece of a snapshot.
func ReadSnapshot(name string, firstMiB, countMiB int64) Line {
	return call("read_snapshot", name, strconv.FormatInt(firstMiB, 10), strconv.FormatInt(countMiB, 10))
}

// RestoreSnapshot makes the data of a cluster of one from an upload.
func RestoreSnapshot(socket, image, sum, member, ip string) Line {
	return call("restore_snapshot", socket, image, sum, member, ip)
}

// APIObjects prints KIND/NAME for each object of the kinds, which commas separate.
func APIObjects(kinds string) Line { return call("api_objects", kinds) }

// SetEtcdAside keeps etcd's data and the keys until a reset.
func SetEtcdAside() Line { return call("set_etcd_aside") }
