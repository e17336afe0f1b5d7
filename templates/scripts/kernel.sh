# shellcheck shell=sh
# Kernel modules, and the settings that turning on forwarding drags along.

# has_module NAME: loaded or built in. Not all that is built in shows in /sys/module.
has_module() {
	case $1 in
	overlay) grep -qw overlay /proc/filesystems ;;
	br_netfilter) [ -d /proc/sys/net/bridge ] ;;
	*) [ -d "/sys/module/$1" ] ;;
	esac
}

# module_state NAME prints present, loadable, forbidden or missing.
module_state() {
	if has_module "$1"; then echo present && return; fi
	recipe=$(modprobe -D "$1" 2>/dev/null) || recipe=
	case $recipe in
	builtin*) echo present ;;
	*install\ *bin/true* | *install\ *bin/false*) echo forbidden ;;
	*insmod* | *install*) if grep -qsx 1 /proc/sys/kernel/modules_disabled; then echo forbidden; else echo loadable; fi ;;
	*) echo missing ;;
	esac
}

# load_module NAME records what it depends on too, in the order of loading.
load_module() {
	recipe=$(modprobe -D "$1") || die "modprobe did not tell what $1 depends on"
	for module in $(printf '%s\n' "$recipe" | sed -n 's|^insmod [^ ]*/\([^/ ]*\)\.ko.*|\1|p' | tr - _); do
		[ -d "/sys/module/$module" ] || record module "$module" -
	done
	modprobe "$1"
}

# load_any_module NAME loads it, unless it is there or this host cannot load it.
load_any_module() { [ "$(module_state "$1")" != loadable ] || load_module "$1"; }

# undo_module NAME leaves one that is in use. The kernel does not count a
# bridge or a VXLAN link as a use, and would delete it along with its module.
undo_module() {
	grep -qsx "DEVTYPE=$1" /sys/class/net/*/uevent || rmmod "$1" 2>/dev/null || true
}

# claim_forwarding claims the settings that the kernel overwrites when ip_forward changes.
claim_forwarding() {
	hold_entries
	claim_sysctl net/ipv4/conf/all/accept_redirects
	for setting in /proc/sys/net/ipv4/conf/*/forwarding; do
		[ "$(cat "$setting")" = 0 ] || claim_sysctl "${setting#/proc/sys/}"
	done
	write_entries
}

# claim_raven: what its agent changes on a master.
claim_raven() {
	claim_tree /var/lib/raven
	claim_sysctl net/ipv4/conf/all/send_redirects
	claim_sysctl net/ipv4/conf/default/rp_filter
}
