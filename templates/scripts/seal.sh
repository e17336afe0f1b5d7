# shellcheck shell=sh
# The journal's copy, by which damage to the journal is recognised and repaired.
# Its last line is the digest of the lines before.

# replace_journal ENTRIES writes the copy and then the journal, each whole or not at all.
# It checks each command itself, as a caller that tolerates its failure turns set -e off.
replace_journal() {
	set -- 'format	2' ${1:+"$1"}
	printf '%s\n' "$@" >"$JOURNAL.new" &&
		printf '%s\n' "$@" >"$JOURNAL.copy.new" &&
		sha256sum <"$JOURNAL.new" >>"$JOURNAL.copy.new" &&
		fsync "$JOURNAL.new" "$JOURNAL.copy.new" &&
		mv -f "$JOURNAL.copy.new" "$JOURNAL.copy" &&
		mv -f "$JOURNAL.new" "$JOURNAL" || return
	[ ! -L "$JOURNAL.undoing" ] || rm "$JOURNAL.undoing" || return
	fsync "$STATE"
}

# journal_state prints "sound", "repairable" if only the copy is, or "unverified" if there is no copy to tell by.
journal_state() {
	if [ ! -s "$JOURNAL.copy" ] || ! seal=$(tail -n 1 "$JOURNAL.copy") || [ -z "$seal" ]; then
		echo unverified
	elif [ -f "$JOURNAL" ] && [ "$(sha256sum <"$JOURNAL")" = "$seal" ]; then
		echo sound
	elif [ "$(sed '$d' "$JOURNAL.copy" | sha256sum)" != "$seal" ]; then
		echo unverified
	elif is_partly_undone; then
		echo sound
	else
		echo repairable
	fi
}

# is_partly_undone: an undo shortens only the journal, and its link says down to how many lines.
is_partly_undone() {
	[ -f "$JOURNAL" ] && floor=$(readlink "$JOURNAL.undoing") && lines=$(wc -l <"$JOURNAL") && [ "$lines" -ge "$floor" ] &&
		[ "$(head -n "$lines" "$JOURNAL.copy" | sha256sum)" = "$(sha256sum <"$JOURNAL")" ]
}

repair_journal() {
	[ "$(journal_state)" = repairable ] || return 0
	entries=$(sed '1d;$d' "$JOURNAL.copy")
	replace_journal "$entries"
}

# journal_facts prints the journal and its state. It runs before the facts that use the journal, which then read the copy if it is damaged.
# The saved files are listed before it and after, as another run may be adding or removing both.
journal_facts() {
	for _ in 1 2 3 4 5 6 7 8; do
		found=$(journal_state)
		if [ "$found" = sound ] || [ -z "$(has_job)" ]; then break; fi
		sleep 0.1 # another run may have been between the two files
	done
	echo "$found" | fact journal-state
	[ "$found" != repairable ] || JOURNAL=$JOURNAL.copy
	[ "$found" != unverified ] || [ ! -f "$JOURNAL" ] || wc -c <"$JOURNAL" | fact journal-size
	children "$SAVED" | fact saved
	[ ! -f "$JOURNAL" ] || fact journal <"$JOURNAL"
	children "$SAVED" | fact saved
}
