#!/bin/sh
# Starts a job that outlives this session, or finds it again, and reports how it ended.
# Arguments: "start" or "stop"; the folder, and the boot id at which it was made; the job's number; the numbers of jobs
# whose files may go; bytes of stdout and stderr that the client has; the output cap; the supervisor; the script; its
# stdin, for printf's %b.
#
# Whoever makes the file that has the job's number as its name has claimed the job. That file stays as long as the folder.
#
# It prints "gone WHY" if the folder is, "unknown WHY" or "unstarted". Or else any "full FOLDER" and "truncated", and then
# "exit STATUS", followed by the output that the client lacks. Stderr carries only the job's own.

action=$1 folder=$2 first_boot=$3 job=$2/$4 collected=$5 have_out=$6 have_err=$7 cap=$8 supervisor=$9 script=${10} input=${11}
exec 3>&2 2>&1

fail() {
	printf '%s\n' "$*"
	exit 1
}

report() {
	echo "$*"
	exit 0
}

pause() { sleep 0.2 2>/dev/null || sleep 1; }

is_claimed() { [ -e "$job" ]; }

# look_up NAME sets value to what the supervisor has recorded under it.
look_up() {
	set -- "$job.$1".*
	value=${1##*.}
	[ -e "$1" ]
}

# is_running goes through all supervisors, since one that loses the claim lives for a moment too.
is_running() {
	for pid in "$job".pid.*; do
		if [ ! -e "$job.done" ] && kill -0 "${pid##*.}" 2>/dev/null; then return 0; fi
	done
	return 1
}

start() {
	command -v setsid >/dev/null || fail "setsid is not installed"
	# An earlier session may still be at work, so each brings its own files.
	files=$job.$$
	if ! { printf %b "$input" >"$files.in" && printf '%s\n' "$script" >"$files.sh" && printf '%s\n' "$supervisor" >"$files.run"; }; then
		rm -f "$files".*
		fail "the job could not be written to $folder"
	fi
	# A scope of its own keeps logind from killing the job with the session.
	if [ -w /run ] && [ -d /run/systemd/system ]; then
		supervise systemd-run --quiet --scope --collect --unit "${folder##*/}-${job##*/}"
	fi
	is_claimed || supervise
	is_claimed || fail "the job could not be started in $folder"
}

# supervise [LAUNCHER...] returns when the supervisor does.
supervise() { setsid "$@" sh "$files.run" "$files" "$((cap + 1))"; } </dev/null >/dev/null 2>&1 3>&-

# signal NAME reaches the job's whole session, since a program such as timeout leaves its process group.
signal() {
	look_up session || return
	name=$1 session=$value
	for process in /proc/[0-9]*; do
		read -r stat <"$process/stat" || continue
		# shellcheck disable=SC2086 # state, parent, group, session
		set -- ${stat##*') '}
		[ "$4" != "$session" ] || kill "-$name" "${process#/proc/}"
	done
} 2>/dev/null

# linger TENTHS waits that long for the job to end.
linger() {
	for _ in $(seq $(($1 / 2))); do
		if is_running; then pause; fi
	done
}

stop() {
	# Taking the claim keeps a session that lags from starting the job after all.
	if (set -C && true >"$job") 2>/dev/null; then report unstarted; fi
	is_running || return 0
	look_up session || pause
	signal TERM
	linger 30
	signal KILL
	linger 20
	# A daemon that has left the session still holds the output open.
	if is_running; then kill -KILL "-${pid##*.}"; fi
}

# overflows FILE succeeds if it has the one byte beyond the cap, which shows that there was more.
overflows() { [ -s "$1" ] && [ "$(wc -c <"$1")" -gt "$cap" ] && echo truncated; }

read -r boot </proc/sys/kernel/random/boot_id
[ "$boot" = "$first_boot" ] || report "gone the host has rebooted"
# shellcheck disable=SC3067 # every sh has -O. Anyone could have made another folder of that name.
{ [ -O "$folder" ] && [ ! -L "$folder" ]; } || report "gone its record on the host is gone"
for number in $collected; do rm -f "$folder/$number".*; done
case $action in
stop) stop ;;
start) is_claimed || start ;;
esac

while is_running; do pause; done
{ [ -e "$job.done" ] && look_up status; } || report "unknown it was killed"
[ ! -e "$job.lost" ] || echo "full ${folder%/*}"

if overflows "$job.out"; then have_out=$((have_out + 1)); fi
if overflows "$job.err"; then have_err=$((have_err + 1)); fi
echo "exit $value"
exec 2>/dev/null
[ ! -s "$job.out" ] || tail -c "+$((have_out + 1))" "$job.out" || exit
[ ! -s "$job.err" ] || tail -c "+$((have_err + 1))" "$job.err" >&3
