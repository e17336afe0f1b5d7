#!/bin/sh
# Starts a root shell.
# Arguments: that shell's command, then sudo or doas with its options.

next=$1
shift
[ "$(id -u)" = 0 ] && eval "$next"
PATH=$PATH:/usr/local/bin:/usr/bin:/bin
if ! command -v "$1" >/dev/null; then
	echo "$1 is not installed" >&2
	exit 1
fi
LC_ALL=C exec "$@" -- /bin/sh -c "$next"
