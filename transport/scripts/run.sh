#!/bin/sh
# Runs a script between markers, which part its output from the login's noise.
# Arguments: marker, "root" or "user", script.

if [ "$2" = root ]; then
	export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C
	umask 022
	unset http_proxy https_proxy ftp_proxy all_proxy no_proxy
	unset HTTP_PROXY HTTPS_PROXY FTP_PROXY ALL_PROXY NO_PROXY
fi

printf %s "$1"
printf %s "$1" >&2
# eval has no limit on length, and keeps the script out of the process list.
(eval "set --; $3")
printf '%s%d\n' "$1" "$?"
printf '%s\n' "$1" >&2
