// The reset of a host: reset.sh, login.sh and wipe.sh.

package script

import (
	"github.com/yurtfleet/yurtfleet/inventory"
)

// BeginReset records that a reset has passed its point of no return.
func BeginReset(nodeUID string) Line { return call("begin_reset", nodeUID) }

// SetAside copies files that the undo is about to take.
func SetAside(folder string, paths ...string) Line {
	return call("set_aside", prepend(folder, paths)...)
}

// UsersContainers prints NAMESPACE/NAME for each container that is not Kubernetes'.
func UsersContainers(socket string) Line { return call("users_containers", socket) }

// LoginFiles lists the inventory's files that the login may depend on.
func LoginFiles(user string) Line { return call("login_files", user) }

// KeepLoginFiles ends our claim to those files.
func KeepLoginFiles(user string) Line { return call("keep_login_files", user) }

// GuardLogin keeps a hook's undo from locking the user out.
func GuardLogin(user string) Line { return call("guard_login", user) }

// ForgetHost removes yurtfleet's folder.
func ForgetHost() Line { return call("forget_host") }

// KeepOnlyArtifacts is ForgetHost, but for the uploads.
func KeepOnlyArtifacts() Line { return call("keep_only_artifacts") }

// DropArtifacts removes all uploads.
func DropArtifacts() Line { return call("drop_artifacts") }

// DropInstalled removes the uploads that StoreInstalled could bring back.
func DropInstalled() Line { return call("drop_installed") }

// StoreInstalled puts the executables that we installed back in the store.
func StoreInstalled() Line { return call("store_installed") }

// WipeForeign removes a node that something else set up.
func WipeForeign(socket string, role inventory.Role) Line {
	return call("wipe_foreign", socket, string(role))
}
