# shellcheck shell=sh
# The lock between runs: a lease in memory, timed by the host's own uptime.
# Its one line is "EXPIRY ID HOLDER".

# read_lease keeps other scripts off the lease until its subshell ends.
read_lease() {
	exec 8<"${RUN%/*}"
	flock 8
	lease_expiry=0 lease_id='' lease_holder=''
	[ ! -s "$RUN/lease" ] || read -r lease_expiry lease_id lease_holder <"$RUN/lease"
}

# write_lease ID HOLDER SECONDS
write_lease() {
	make_run
	printf '%s %s %s\n' $(($(uptime_seconds) + $3)) "$1" "$2" >"$RUN/lease"
}

boot_id() { read -r this_boot </proc/sys/kernel/random/boot_id && echo "$this_boot"; }

# take_lease ID HOLDER SECONDS DEAD-ID prints the boot id, or else the lease that is in the way.
take_lease() (
	read_lease
	touch_timer
	if [ "$lease_id" = "$1" ] || [ "$lease_id" = "$4" ] || [ "$lease_expiry" -le "$(uptime_seconds)" ]; then
		write_lease "$@"
		boot_id
	else
		cat "$RUN/lease"
	fi
)

# renew_lease ID HOLDER SECONDS BOOT-ID [TRANSACTION] prints as take_lease does, and nothing if another run has come and gone.
# Two things may have taken the lease away, each only if it is given: a reboot since BOOT-ID, and the timer's rollback to TRANSACTION.
renew_lease() (
	read_lease
	touch_timer
	if [ "$lease_id" = "$1" ] || { [ -z "$lease_id" ] && lease_ended_alone "$4" "${5-}"; }; then
		write_lease "$@"
		boot_id
	elif [ -n "$lease_id" ]; then
		printf '%s %s %s\n' "$lease_expiry" "$lease_id" "$lease_holder"
	fi
)

lease_ended_alone() { { [ -n "$1" ] && [ "$(boot_id)" != "$1" ]; } || { [ -n "$2" ] && [ "$(last_transaction)" = "$2" ]; }; }

# fence, with renew_lease's arguments, stops a script of a run that has lost the lock.
fence() { [ "$(renew_lease "$@")" = "$(boot_id)" ] || die "this run has lost its lock on the host"; }

# has_job prints a line while some script is changing the host.
has_job() { [ ! -e "$RUN/lock" ] || flock -n "$RUN/lock" true || echo yes; }

# await_job SECONDS is has_job, after waiting that long for the script to end.
await_job() { timeout "$1" flock "$RUN/lock" true || echo yes; }

# release_lease ID
release_lease() (
	read_lease
	[ "${lease_id:-$1}" = "$1" ] || return 0
	rm -f "$RUN/lease"
	[ -n "$(has_job)" ] || rm -rf "${RUN:?}"
	[ -f "$JOURNAL" ] || drop_ended_jobs
)

# drop_ended_jobs removes the records of detached commands that a killed run never fetched.
drop_ended_jobs() {
	for job in "$RUN"-job-*; do
		for record in "$job"/*pid.*; do
			if [ ! -e "${record%pid.*}done" ] && [ -d "/proc/${record##*.}" ]; then continue 2; fi
		done
		rm -rf "$job"
	done
}

uptime_seconds() { IFS=. read -r since_boot _ </proc/uptime && echo "$since_boot"; }

# release_lapsed_lease clears away what a run that is gone has left in memory.
release_lapsed_lease() (
	read_lease
	[ "$lease_expiry" -le "$(uptime_seconds)" ] || return 0
	exec 8<&-
	release_lease "$lease_id"
)
