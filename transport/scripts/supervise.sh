#!/bin/sh
# Runs a job at most once, and keeps its status and the end of its output.
# Arguments: its files' path less the extension, the bytes to keep.
# Its records are the names of empty files: making one takes no process, and works on a full disk.

files=$1 keep=$2 job=${1%.*}

exec 4<"$files.in"
[ ! -s "$files.in" ] || rm -f "$files.in"
true >"$job.pid.$$" || exit 0
set -C
true >"$job" || exec rm -f "$job.pid.$$"
set +C

{
	{
		# In a session of its own, which a stop can kill while we stay to record that.
		setsid sh "$files.sh" <&4 3>&- 4<&- &
		true >"$job.session.$!"
		wait $! 2>/dev/null
		true >"$job.status.$?"
	} 2>&1 >&3 | tail -c "$keep" >"$job.err" 3>&- || true >"$job.lost"
} 3>&1 | tail -c "$keep" >"$job.out" || true >"$job.lost"
true >"$files.sh"
true >"$job.done"
