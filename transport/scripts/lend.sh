#!/bin/sh
# Lends this session's streams to another session, which has a terminal.
# Arguments: a marker, which goes to stdout with the id of a process.
#
# The other session opens that process's streams in /proc, and kills it. They are
# pipes of our own, because dropbear's belong to root and cannot be opened again.
# The echo must have no redirection, which the other session could catch in force.

exec 3<&0 4>&2 2>/dev/null
cat <&3 4>&- | {
	{ sh -c 'echo "$0 $$"; exec sleep 300' "$1" 2>&5 | cat >&6; } 5>&1 | cat >&4
} 6>&1 &
exec >&- 4>&-
wait
