# shellcheck shell=sh
# Standing in for the entries that a damaged journal has lost. Only a node goes, and what bears our name.

# undo_wipe ENDPOINT ROLE
undo_wipe() { wipe_foreign "$@"; }

# undo_leftovers services|runtime. The first comes before the journal's other entries, and the second after them.
undo_leftovers() {
	if [ "$1" = services ]; then
		wipe_own_services
	else
		wipe_own_unit kubelet.service
		wipe_own_unit containerd.service
	fi
	systemctl daemon-reload
}

wipe_own_services() {
	range=$(pick "$UNITS/yurtfleet-bridge.service" 's/^ExecStart=.* "\([0-9./]*\)"$/\1/p')
	for unit in "$UNITS"/yurtfleet-*.service; do
		[ ! -f "$unit" ] || is_way_in "$unit" || stop_unit "${unit##*/}"
	done
	if [ -n "$range" ] && has_route "$range"; then ip route delete "$range"; fi
	wipe_chains YURTFLEET-
	block=$(read_block /etc/hosts)
	[ -z "$block" ] || write_block /etc/hosts /dev/null
	for path in "$UNITS"/*.wants/yurtfleet-*.service "$UNITS"/yurtfleet-*.service "$UNITS/swap.d/yurtfleet.conf" \
		/etc/modules-load.d/yurtfleet.conf /etc/sysctl.d/99-yurtfleet.conf /usr/local/lib/yurtfleet /run/yurtfleet-keeper; do
		is_way_in "$path" || remove "$path"
	done
}

is_way_in() { case $1 in */yurtfleet-relay.service | */yurtfleet-tunnel.service) ;; *) return 1 ;; esac; }

# wipe_own_unit UNIT leaves one that we did not write.
wipe_own_unit() {
	grep -qs '^# Written by yurtfleet' "$UNITS/$1" || return 0
	systemctl disable --quiet "$1" 2>/dev/null || true
	stop_unit "$1"
	remove "$UNITS/$1"
}
