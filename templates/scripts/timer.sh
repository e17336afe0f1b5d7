# shellcheck shell=sh
# The timer by which a host rolls its open transaction back alone, once its run is out of touch.
# It is armed for the transaction that the journal's mark "transaction" names, for as long as that mark is not committed.

UNITS=/etc/systemd/system
TIMER=yurtfleet-undo.service

# open_transaction ID starts a transaction, before its first change.
open_transaction() {
	disarm_timer
	step=$STEP STEP=- # so that the mark stays when a step is tried again
	[ "$(armed_transaction)" = "$1" ] || mark transaction "$1"
	STEP=$step
}

# arm_timer UNIT SCRIPT enables the unit too, for after a reboot.
arm_timer() {
	printf '%s' "$2" | put "$STATE/timer.sh" 600
	printf '%s' "$1" | put "$UNITS/$TIMER" 644
	mkdir -p "$UNITS/default.target.wants"
	ln -sfn "$UNITS/$TIMER" "$UNITS/default.target.wants/$TIMER"
	fsync "$STATE" "$UNITS" "$UNITS/default.target.wants"
	# systemd may still hold the last transaction's unit. That is the same, so its warning of a changed file is noise.
	said=$(systemctl start "$TIMER" 2>&1) || die "$said"
}

disarm_timer() {
	[ -e "$STATE/timer.sh" ] || return 0
	[ -n "${ALONE-}" ] || systemctl stop "$TIMER" 2>/dev/null || true # it finds its transaction gone
	rm -f "$UNITS/default.target.wants/$TIMER" "$UNITS/$TIMER" "$UNITS/$TIMER.yurtfleet-new" "$STATE/timer.sh" "$RUN/heard"
	rmdir "$UNITS/default.target.wants" 2>/dev/null || true
}

armed_transaction() {
	[ ! -f "$JOURNAL" ] || awk -F '\t' '
		$1 == "commit" { id = "" }
		$1 == "mark" && $2 == "transaction" { id = $3 }
		END { printf "%s", id }' "$JOURNAL"
}

# last_transaction prints the id of the latest that is in the journal, or -.
last_transaction() {
	if [ -f "$JOURNAL" ]; then awk -F '\t' '$2 == "transaction" { id = $3 } END { print id ? id : "-" }' "$JOURNAL"; else echo -; fi
}

# require_transaction ID stops a run that comes back after the timer has gone off.
require_transaction() {
	grep -qsF "mark	transaction	$1	" "$JOURNAL" || die "the host has rolled this run's changes back by itself, as the run was out of touch"
}

# begin_custom notes that the current step is one of the user's files or hooks.
begin_custom() { record custom "$STEP" -; }

# touch_timer is a sign of life from a run, whether or not that has the lock.
touch_timer() {
	[ -e "$STATE/timer.sh" ] || return 0
	make_run
	uptime_seconds >"$RUN/heard"
}

# hold_timer keeps it from going off while a script runs that has no need of begin.
hold_timer() {
	[ -d "$STATE" ] || return 0
	exec 7<"$STATE"
	flock -s 7
}

# signs_of_life includes uploads, behind which a lease's renewal can queue for minutes on a slow link.
signs_of_life() { cat "$RUN/heard" 2>/dev/null || true; ls -lRA "$STATE/artifacts" 2>/dev/null || true; }

# await_silence SECONDS leaves the last signs of life in $signs.
await_silence() {
	signs=$(signs_of_life) since=$(uptime_seconds)
	while [ $(($(uptime_seconds) - since)) -lt "$1" ]; do
		sleep 2
		latest=$(signs_of_life)
		[ "$latest" = "$signs" ] || signs=$latest since=$(uptime_seconds)
	done
}

# run_timer ID SECONDS is the unit's program.
run_timer() {
	ALONE=yes
	while :; do
		await_silence "$2"
		exec 7<"$STATE"
		flock 7
		begin alone
		[ "$(signs_of_life)" != "$signs" ] || break
		exec 7<&- 9>&- # the run came back while its command ran
	done
	case $(armed_transaction) in
	"$1") roll_back_alone ;;
	'') disarm_timer ;;
	esac
	exec 9>&-
	release_lapsed_lease
}

roll_back_alone() {
	[ "$(journal_state)" = sound ] || die "the journal may be damaged, so nothing is undone"
	echo "the run is out of touch, so its changes are rolled back"
	# Only a run can tell whether a quorum needs this master's etcd.
	if [ -z "$(first_prior mark etcd-address)" ]; then
		undo open & # not before ||, which would turn set -e off
		if wait $!; then return 0; fi
	fi
	roll_back_custom
}

# roll_back_custom undoes only the user's files and hooks. One that fails is left for a run, and holds up no other.
roll_back_custom() {
	steps=$(awk -F '\t' '$1 == "custom" && !seen[$2]++ { steps = $2 "\n" steps } END { printf "%s", steps }' "$JOURNAL")
	[ -z "$steps" ] || printf '%s\n' "$steps" | while IFS= read -r step; do
		take_back_step "$step" &
		wait $! || true
	done
	take_back_step - # the transaction's own mark
}

# take_back_step STEP moves its open entries to the end, where they can be undone.
take_back_step() {
	STEP=$1
	entries=$(WANTED=$1 awk -F '\t' '
		NR == FNR { if ($1 == "commit") committed = NR; next }
		FNR > committed && $4 == ENVIRON["WANTED"] { moved = moved $0 "\n"; next }
		FNR > 1 { print }
		END { printf "%s", moved }' "$JOURNAL" "$JOURNAL")
	replace_journal "$entries"
	undo step
}
