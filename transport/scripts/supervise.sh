#!/bin/sh
# Runs a job at most once, and keeps its status and the end of its output.
# Arguments: its files' path less the extension, the output cap.
# Its records are symbolic links: each is made atomically, and even on a full disk.

files=$1 cap=$2 job=${1%/*}

# keep NAME
keep() { tail -c "$cap" >"$job/$1" || ln -sf "$1" "$job/lost"; }

exec 4<"$files.in"
rm -f "$files.in"
ln -s $$ "$job/pid" || exit 0

{
	{
		# In a session of its own, which a stop can kill while we stay to record that.
		# shellcheck disable=SC2016 # for the inner shell
		setsid sh -c 'ln -s $$ "$1" && exec sh "$2"' sh "$job/session" "$files.sh" <&4 3>&- 4<&-
		ln -s $? "$job/exited"
	} 2>&1 >&3 | keep err 3>&-
} 3>&1 | keep out
rm -f "$files.sh"
mv "$job/exited" "$job/status"
exit 0
