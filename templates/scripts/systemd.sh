# shellcheck shell=sh
# Asking systemd about a unit. systemctl fails both for "no" and for no answer, so these go by what it prints.

systemd_is_silent() {
	die "systemd did not tell the state of $1
hint: run this again once the host answers: systemctl status $1"
}

# read_activity UNIT sets $activity to active, inactive, failed or the like.
read_activity() {
	activity=$(systemctl is-active "$1" 2>/dev/null) || [ -n "$activity" ] || systemd_is_silent "$1"
}

# unit_runs UNIT
unit_runs() {
	read_activity "$1"
	[ "$activity" = active ] || [ "$activity" = reloading ]
}

# unit_state UNIT prints ACTIVE,ENABLED.
unit_state() {
	read_activity "$1"
	enablement=$(systemctl is-enabled "$1" 2>/dev/null) || [ -n "$enablement" ] || unit_file_is_missing "$1" || systemd_is_silent "$1"
	printf '%s,%s\n' "$activity" "$enablement"
}

# unit_file_is_missing UNIT reads systemctl's error, as systemd before 253 reports that nowhere else.
unit_file_is_missing() {
	case $(systemctl is-enabled "$1" 2>&1) in
	*'unit file state'*'No such file or directory') return 0 ;;
	*) return 1 ;;
	esac
}

# forget_starts UNIT resets its count of starts. systemd refuses a unit that was started too often, by default five times in ten seconds.
forget_starts() { systemctl reset-failed "$1" 2>/dev/null || true; }

# has_unit UNIT
has_unit() {
	load_state=$(systemctl show --property LoadState --value "$1" 2>/dev/null) || systemd_is_silent "$1"
	[ "$load_state" != not-found ]
}
