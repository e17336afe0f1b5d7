# shellcheck shell=sh disable=SC3045 # read's -t and -d are used only where they were tried
# How a loop waits and looks without starting a process, which on a small box costs more than all else that it does.

newline='
'
can_idle=false

# begin_idling ARGUMENT... comes first in a script that loops. dash cannot wait without a process, so bash takes over from it.
begin_idling() {
	if echo . | read -r -t 1 -d . _ 2>/dev/null; then
		pipe=$(mktemp -u) && mkfifo -m 600 "$pipe" && exec 3<>"$pipe" && rm "$pipe" && can_idle=true
	elif [ -z "${BASH-}" ] && command -v bash >/dev/null; then
		LC_ALL=C exec bash --posix "$0" "$@"
	fi
	if $can_idle; then report_network >&3 2>&1 & fi
}

# report_network prints a line whenever a link, an address or a route may have changed. BusyBox's ip cannot tell.
report_network() {
	{ sleep 1 && echo; } & # for a change before ip listens
	ip -4 monitor link address route
	while echo; do sleep 2; done
}

read_uptime() { read -r uptime _ </proc/uptime && uptime=${uptime%.*}; }

# pause SECONDS sets network_changed if that may have happened meanwhile. The caller clears it.
# shellcheck disable=SC2034
pause() {
	$can_idle || { sleep "$1" && network_changed=true; }
	read_uptime
	end=$((uptime + $1))
	while $can_idle && [ "$uptime" -lt $end ]; do
		if read -r -t $((end - uptime)) _ <&3; then network_changed=true; fi
		read_uptime
	done
}

# read_file PATH sets text, which is empty if the file cannot be read.
read_file() {
	text=
	if $can_idle; then
		IFS= read -r -d '' text
	else
		line=
		while IFS= read -r line; do text=$text$line$newline; done
		text=$text$line
	fi 2>/dev/null <"$1"
	return 0
}
