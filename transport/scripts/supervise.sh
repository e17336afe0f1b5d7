#!/bin/sh
# Runs a job at most once, and keeps its status and the end of its output.
# Arguments: its files' path less the extension, the output cap.

files=$1 cap=$2 job=${1%/*}

# A stop is for the job: we and the tails stay, to record its end.
trap '' HUP TERM
exec 4<"$files.in"
rm -f "$files.in"
cut -d ')' -f 2 /proc/$$/stat | cut -d ' ' -f 4 >"$files.group"
ln -s $$ "$job/pid" || exit 0
mv "$files.group" "$job/group"

{
	{
		(trap - HUP TERM && exec sh "$files.sh" <&4 3>&- 4<&-)
		echo $? >"$job/exited"
	} 2>&1 >&3 | tail -c "$cap" >"$job/err" 3>&-
} 3>&1 | tail -c "$cap" >"$job/out"
rm -f "$files.sh"
mv "$job/exited" "$job/status"
exit 0
