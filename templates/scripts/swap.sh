# shellcheck shell=sh
# Swap. An area goes by its name in /proc/swaps, where a space is \040.

# active_swaps prints "AREA USED-KIB PRIORITY", lowest priority first.
active_swaps() { [ ! -r /proc/swaps ] || awk 'NR > 1 { print $1, $4, $5 }' /proc/swaps | sort -n -k 3; }

swap_is_on() { active_swaps | cut -d ' ' -f 1 | grep -qxF "$1"; }

swap_path() { printf '%b' "$(printf '%s' "$1" | sed 's/\\/\\0/g')"; }

# swap_unit PATH prints the unit that is configured to turn it on, if there is one.
swap_unit() {
	units=$(systemctl list-units --all --full --plain --no-legend --type swap --state active) || return
	[ -z "$units" ] || printf '%s\n' "$units" | while read -r unit _; do
		unit_file=$(systemctl show --property FragmentPath --value -- "$unit") || exit
		[ -n "$unit_file" ] || continue
		device=$(systemctl show --property What --value -- "$unit") || exit
		if [ "$(readlink -f "$device")" = "$1" ]; then printf '%s\n' "$unit" && break; fi
	done
}

# turn_swap_off goes in an order whose undo gives the areas their automatic priorities back.
turn_swap_off() {
	areas=$(active_swaps)
	[ -n "$areas" ] || return 0
	printf '%s\n' "$areas" | while read -r area _ priority; do
		unit=$(swap_unit "$(swap_path "$area")") || systemd_is_silent '*.swap'
		record swap "$area" "$priority,$unit"
	done
	printf '%s\n' "$areas" | while read -r area _; do
		swapoff "$(swap_path "$area")" || die "the swap on $area cannot be turned off
hint: set swap: keep for this host"
	done
}

# undo_swap AREA PRIORITY,UNIT prefers the unit, which knows the options and
# sets a zram device up anew. An area that is gone since must not block a reset.
undo_swap() {
	if swap_is_on "$1"; then return 0; fi
	if [ -n "${2#*,}" ] && timeout 60 systemctl start -- "${2#*,}" 2>/dev/null && systemctl is-active --quiet -- "${2#*,}"; then return 0; fi
	case $2 in
	-*) swapon "$(swap_path "$1")" ;;
	*) swapon -p "${2%%,*}" "$(swap_path "$1")" ;;
	esac || true
}

# allow_swap PATH... removes the files that keep swap off, and turns on what we turned off.
allow_swap() {
	for path; do
		claim_path "$path"
		rm -f "$path"
	done
	systemctl daemon-reload
	awk -F '\t' '$1 == "swap" { lines = $2 " " $3 "\n" lines } END { printf "%s", lines }' "$JOURNAL" |
		while read -r area prior; do undo_swap "$area" "$prior"; done
}
