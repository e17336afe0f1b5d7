// The container runtime, and a node's way to the API: runtime.sh and convert.sh.

package script

import (
	"time"
)

// CRI runs crictl.
func CRI(socket string, args ...string) Line { return call("cri", prepend(socket, args)...) }

// AwaitImages waits for a busy runtime to list its images.
func AwaitImages(socket string, limit time.Duration) Line {
	return call("await_images", socket, seconds(limit))
}

// ImportImage starts to import and pin an upload, unless the runtime has the image. AwaitImports must follow.
func ImportImage(socket, name, sum string) Line { return call("import_image", socket, name, sum) }

// AwaitImports waits for the imports that the script has started.
func AwaitImports() Line { return call("await_imports") }

// UnpinImages leaves images to the kubelet's garbage collection.
func UnpinImages(socket string, names ...string) Line {
	return call("unpin_images", prepend(socket, names)...)
}

// AliasImage gives an image a second name.
func AliasImage(socket, name, alias string) Line { return call("alias_image", socket, name, alias) }

// AwaitRuntime waits for the CRI to answer.
func AwaitRuntime(socket string) Line { return call("await_runtime", socket) }

// SandboxImage prints the pause image of containerd 2.
func SandboxImage() Line { return call("sandbox_image") }

// KubeletKeys prints the kubelet's credentials.
func KubeletKeys() Line { return call("kubelet_keys") }

// InstallPrivateTool installs an uploaded program in our own folder.
func InstallPrivateTool(name, sum string) Line { return call("lend_tool", name, sum) }

// PackagedFiles prints "PACKAGE<tab>PATH" for a node's files that dpkg or rpm owns.
func PackagedFiles() Line { return call("packaged_files") }

// A Route is how a kubelet or a container reaches the API.
type Route string

// The routes.
const (
	ThroughHub Route = "hub"
	Direct     Route = "direct"
)

// KubeletUses waits for the kubelet, and fails unless it takes that route.
func KubeletUses(limit time.Duration, route Route) Line {
	return call("kubelet_uses", seconds(limit), string(route))
}

// ContainersUsing prints "POD-UID ID" for each container that takes that route.
func ContainersUsing(socket string, route Route, podUIDs ...string) Line {
	return call("containers_using", append([]string{socket, string(route)}, podUIDs...)...)
}

// DirectContainers prints the id of each running container that does not go through the hub.
func DirectContainers(socket string) Line { return call("direct_containers", socket) }

// A Stop is a container to stop, and its grace period.
type Stop struct {
	ID    string
	Grace time.Duration
}

// StopContainers stops them side by side.
func StopContainers(socket string, stops ...Stop) Line {
	args := []string{socket}
	for _, stop := range stops {
		args = append(args, stop.ID+":"+seconds(stop.Grace))
	}
	return call("stop_containers", args...)
}

// ReleaseHub undoes the journal's entries of the steps that set up the hub.
func ReleaseHub(steps ...string) Line { return call("release_hub", steps...) }

// RemoveForeignHub removes a hub that yurtadm or yurt-manager installed.
func RemoveForeignHub() Line { return call("remove_foreign_hub") }
