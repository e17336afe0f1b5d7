# shellcheck shell=sh
# The journal: what was there before each change, written before the change.
# docs/architecture.md describes its format.

STATE=/var/lib/yurtfleet
JOURNAL=$STATE/journal
SAVED=$STATE/saved
RUN=/run/yurtfleet

die() {
	printf '%s\n' "$*" >&2
	exit 1
}

# begin STEP: waits out any script whose connection was lost while it was changing the host.
begin() {
	STEP=$1
	[ -d "$RUN" ] || (umask 077 && mkdir -p "$RUN")
	exec 9>"$RUN/lock"
	flock 9
}

# replace_journal puts $JOURNAL.new in the journal's place, whole or not at all.
replace_journal() {
	sync "$JOURNAL.new"
	mv -f "$JOURNAL.new" "$JOURNAL"
	sync "$STATE"
}

make_state() { { [ -d "$SAVED" ] && [ -d "$STATE/artifacts" ]; } || (umask 077 && mkdir -p "$SAVED" "$STATE/artifacts" && flush_folder "${STATE%/*}"); }

# record KIND NAME PRIOR
record() {
	ENTRIES=${ENTRIES:-}$1'	'$2'	'$3'	'$STEP'
'
	[ -n "${HOLDING:-}" ] || write_entries
}

# hold_entries lets the claims up to write_entries share one write. Nothing may change in between.
hold_entries() { HOLDING=yes; }

write_entries() {
	make_state
	if [ -f "$JOURNAL" ]; then cat "$JOURNAL"; else printf 'format\t1\n'; fi >"$JOURNAL.new"
	printf '%s' "${ENTRIES:-}" >>"$JOURNAL.new"
	replace_journal
	ENTRIES='' HOLDING=''
}

# flush PATH: what is there, or that nothing is, survives a power cut.
flush() {
	if [ -L "$1" ]; then
		:
	elif [ -f "$1" ]; then
		sync "$1"
	elif [ -d "$1" ]; then
		sync_file_system "$1"
	fi
	flush_folder "$(dirname "$1")"
}

# flush_folder FOLDER does so for the names in it. Not every file system can sync a folder.
flush_folder() { [ ! -d "$1" ] || sync "$1" 2>/dev/null || sync_file_system "$1"; }

sync_file_system() { sync -f "$1" 2>/dev/null || sync; }

# sync_claimed syncs, once each, the file systems that the journal's entries lie on.
sync_claimed() {
	awk -F '\t' -v state="$STATE" '
		BEGIN { print state; print "/etc" }
		$1 ~ /^(path|tree|block)$/ { if ($1 != "tree") sub(/[^\/]*$/, ".", $2); if (!seen[$2]++) print $2 }' "$JOURNAL" | {
		while IFS= read -r folder; do set -- "$@" "$folder"; done
		stat -L -c '%d %n' -- "$@" 2>/dev/null || true # some are yet to be made
	} | awk '!seen[$1]++' | while read -r _ folder; do sync_file_system "$folder"; done
}

# commit keeps, of each resource, only the state in which we first found it; of a mark, its last value.
commit() {
	[ -f "$JOURNAL" ] || return 0
	sync_claimed
	awk -F '\t' '
		$1 == "commit" { next }
		$1 == "mark" { marks[$2] = $0; next }
		!seen[$1 FS $2]++
		END { for (name in marks) print marks[name]; print "commit" }' "$JOURNAL" >"$JOURNAL.new"
	replace_journal
	forget_given_back
	entries=$(cat "$JOURNAL")
	for copy in "$SAVED"/*; do
		case $entries in *"${copy##*/}"*) ;; *) rm -rf "$copy" ;; esac
	done
}

# mark NAME VALUE: something to remember about the host.
mark() { record mark "$1" "$2"; }
