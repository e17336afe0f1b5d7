#!/bin/sh
# Starts a root shell that runs the next line of stdin.
# Arguments: that shell's command, then sudo's options.

next=$1
shift
[ "$(id -u)" = 0 ] && exec sh -c "$next"
PATH=$PATH:/usr/local/bin:/usr/bin:/bin
if ! command -v sudo >/dev/null; then
	echo "sudo is not installed" >&2
	exit 1
fi
LC_ALL=C exec sudo "$@" -- /bin/sh -c "$next"
