# shellcheck shell=sh
# What a boot without the cloud would have to go on.

# cached_objects prints "CLIENT/RESOURCE.VERSION.GROUP/[NAMESPACE/]NAME" for the kinds that matter.
cached_objects() (
	cd /etc/kubernetes/cache || return
	find . -type f -size +0 \( -path './kubelet/*' -o -path '*/kube-system/yurtfleet-verify-*' \) | cut -c 3-
)

# follows_endpoints fails while the keeper holds the node's endpoints.
follows_endpoints() {
	[ -e /run/yurtfleet-keeper/held ] || return 0
	echo 'it holds the endpoints from before an outage, until its hub has been online for a minute' >&2
	return 1
}
