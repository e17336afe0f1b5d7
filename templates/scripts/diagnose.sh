# shellcheck shell=sh
# What a person needs in order to find a fault. No key, kubeconfig or file of the user's own is read.

# diagnostics ENDPOINT prints "NAME BASE64" for each item.
diagnostics() {
	item facts.txt facts "$1"
	item system.txt describe_system
	item network.txt describe_network
	item runtime.txt describe_runtime "$1"
	for unit in kubelet containerd yurthub yurtfleet-keeper yurtfleet-tunnel yurtfleet-relay; do
		[ -n "$(systemctl cat $unit.service 2>/dev/null)" ] || continue
		item "units/$unit.service" describe_unit $unit.service
		item "logs/$unit.log" journalctl --unit $unit.service --lines 2000 --no-pager --output short-iso
	done
	item logs/kernel.log journalctl --dmesg --lines 500 --no-pager --output short-iso
	for file in /etc/hosts /etc/resolv.conf /etc/containerd/config.toml /etc/cni/net.d/*.conf /etc/cni/net.d/*.conflist /etc/kubernetes/manifests/*.yaml \
		/etc/kubernetes/kubelet.conf.d/* /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env; do
		[ ! -f "$file" ] || item "files$file" cat_unless_users "$file"
	done
	for log in /var/log/pods/kube-system_*/*/*.log /var/log/pods/kube-flannel_*/*/*.log; do
		[ ! -f "$log" ] || printf '%s\n' "$log"
	done | head -n 40 | while read -r log; do item "logs/${log#/var/log/}" tail -n 300 "$log"; done
}

# cat_unless_users PATH leaves out one of the inventory's files, which may be a drop-in or a static pod with a secret.
cat_unless_users() {
	if marked_files | grep -qxF -- "$1"; then echo "(not shown, as it is one of the inventory's files)"; else cat "$1"; fi
}

# describe_unit UNIT is systemctl cat, less the inventory's files.
describe_unit() {
	for path in $(systemctl show --property FragmentPath --property DropInPaths "$1" | cut -d = -f 2-); do
		printf '\n# %s\n' "$path"
		cat_unless_users "$path"
	done
}

# item NAME COMMAND... keeps the last 160 KiB, so that all items fit in one answer.
item() (
	printf '%s ' "$(printf '%s' "$1" | tr -c 'A-Za-z0-9._/-' _)"
	shift
	{ "$@" 2>&1 </dev/null || true; } | encoded tail -c 163840
)

# shown COMMAND... prints it as a heading, and then its output.
shown() {
	printf '\n$ %s\n' "$*"
	"$@" || true
}

describe_system() {
	shown date -u
	shown uname -a
	shown cat /etc/os-release /proc/uptime /proc/loadavg /proc/meminfo /proc/swaps
	shown timeout 10 df -k
	shown systemctl list-units --failed --no-pager
}

describe_network() {
	shown ip address
	shown ip route show table all
	shown ip neighbour
	shown iptables-save
	shown nft list ruleset
}

describe_runtime() {
	runtime_answers "$1" || die "the runtime at $1 does not answer"
	shown cri "$1" version
	shown cri "$1" pods
	shown cri "$1" ps --all
	shown cri "$1" images
}
