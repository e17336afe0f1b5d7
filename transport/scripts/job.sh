#!/bin/sh
# Starts a job that outlives this session, or finds it again, and reports how it ended.
# Arguments: id, action, the boot id at the first contact, bytes of stdin, bytes of
# stdout and stderr that the client has, the output cap, the supervisor, the script.
#
# The action is "start" until the client has seen the job run, then "attach";
# "stop" ends the job first, and "forget" removes its traces.
#
# What it prints: "boot ID", and to start, waits for "go" and the job's stdin;
# "running"; then "unknown WHY", "unstarted", or any "full FOLDER" and then "exit STATUS
# OUT ERR", followed by the output that the client lacks. The client's "bye" removes the job's folder.

id=$1 action=$2 first_boot=$3 input_size=$4 have_out=$5 have_err=$6 cap=$7 supervisor=$8 script=$9

# In memory where we may, since stdin can hold secrets.
job=/tmp/yurtfleet-job-$id
[ ! -w /run ] || job=/run/yurtfleet-job-$id

fail() {
	printf '%s\n' "$*" >&2
	exit 1
}

report() {
	echo "$*"
	exit 0
}

size() { echo $(($(wc -c <"$1"))); }

pause() { sleep 0.2 2>/dev/null || sleep 1; }

is_claimed() { [ -L "$job/pid" ]; }

is_running() { [ ! -L "$job/status" ] && kill -0 "$(readlink "$job/pid")" 2>/dev/null; }

start() {
	command -v setsid >/dev/null || fail "setsid is not installed"
	# Made before the go, and never after: a session that lags cannot bring back a job that was removed.
	[ -d "$job" ] || mkdir -m 700 "$job" || exit
	echo "boot $boot"
	read -r _ || exit
	# An earlier session may still be at work, so each brings its own files.
	files=$job/$$
	head -c "$input_size" >"$files.in"
	if [ "$(size "$files.in")" != "$input_size" ]; then
		rm -f "$files.in"
		fail "the job's input did not arrive whole in $job"
	fi
	{ printf '%s\n' "$script" >"$files.sh" && printf '%s\n' "$supervisor" >"$files.run"; } || exit
	# A scope of its own keeps logind from killing the job with the session.
	# Should both run, the supervisor's claim lets only one through.
	scope=false
	if [ -w /run ] && [ -d /run/systemd/system ]; then scope="systemd-run --quiet --scope --collect --unit yurtfleet-job-$id"; fi
	setsid sh -c "$scope \"\$@\" || exec \"\$@\"" sh sh "$files.run" "$files" "$cap" </dev/null >/dev/null 2>&1 &
	launcher=$!
	# The job's claim, or its end, whichever is first, is only a moment away.
	until is_claimed || ! kill -0 $launcher 2>/dev/null; do sleep 0.01 2>/dev/null || sleep 1; done
	is_claimed || fail "the job could not be started in $job"
}

# signal NAME reaches the job's whole session, since a program such as timeout leaves its process group.
signal() {
	name=$1 session=$(readlink "$job/session") || return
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
	if [ ! -d "$job" ] || ln -s none "$job/pid" 2>/dev/null; then
		rm -rf "$job"
		report unstarted
	fi
	is_running || return 0
	[ -L "$job/session" ] || pause
	signal TERM
	linger 30
	signal KILL
	linger 20
	# A daemon that has left the session still holds the output open.
	if is_running; then kill -KILL "-$(readlink "$job/pid")"; fi
}

boot=$(cat /proc/sys/kernel/random/boot_id)
launcher=
if [ "${first_boot:-$boot}" != "$boot" ]; then
	rm -rf "$job"
	report "unknown the host has rebooted"
fi
case $action in
forget) exec rm -rf "$job" ;;
stop) stop ;;
start) is_claimed || start ;;
esac
is_claimed || report "unknown its record on the host is gone"
echo running

[ -z "$launcher" ] || wait "$launcher"
while is_running; do pause; done
# The folder stays until the client knows: without it, a new session would start the job again.
status=$(readlink "$job/status") || report "unknown it was killed"
[ ! -L "$job/lost" ] || echo "full ${job%/*}"

echo "exit $status $(size "$job/out") $(size "$job/err")"
tail -c "+$((have_out + 1))" "$job/out"
tail -c "+$((have_err + 1))" "$job/err" >&2
if read -r _; then rm -rf "$job"; fi
