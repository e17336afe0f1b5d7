#!/bin/sh
# What a shell is sent first. From then on it reads one call of yurtfleet_run at a time.

# yurtfleet_run MARKER SCRIPT ARGUMENT... runs the script between markers, which part its output from the login's noise.
yurtfleet_run() {
	printf %s "$1"
	printf %s "$1" >&2
	# eval has no limit on length, and keeps the script out of the process list.
	(eval "shift 2; $2")
	set -- "$1" "$?"
	printf '%s%d\n' "$1" "$2"
	printf '%s\n' "$1" >&2
	return "$2"
}
