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
	(umask 077 && mkdir -p "$RUN")
	exec 9>"$RUN/lock"
	flock 9
}

# replace_journal puts $JOURNAL.new in the journal's place, whole or not at all.
replace_journal() {
	sync "$JOURNAL.new"
	mv -f "$JOURNAL.new" "$JOURNAL"
	sync "$STATE"
}

make_state() { (umask 077 && mkdir -p "$SAVED" "$STATE/artifacts"); }

# record KIND NAME PRIOR
record() {
	make_state
	if [ -f "$JOURNAL" ]; then cat "$JOURNAL"; else printf 'format\t1\n'; fi >"$JOURNAL.new"
	printf '%s\t%s\t%s\t%s\n' "$1" "$2" "$3" "$STEP" >>"$JOURNAL.new"
	replace_journal
}

# commit keeps, of each resource, only the state in which we first found it; of a mark, its last value.
commit() {
	[ -f "$JOURNAL" ] || return 0
	sync -f "$STATE" 2>/dev/null || sync
	awk -F '\t' '
		$1 == "commit" { next }
		$1 == "mark" { marks[$2] = $0; next }
		!seen[$1 FS $2]++
		END { for (name in marks) print marks[name]; print "commit" }' "$JOURNAL" >"$JOURNAL.new"
	replace_journal
	for copy in "$SAVED"/*; do
		grep -qF "${copy##*/}" "$JOURNAL" || rm -rf "$copy"
	done
}

exists() { [ -e "$1" ] || [ -L "$1" ]; }

# claim_folder PATH: makes it, and its missing parents.
claim_folder() {
	[ ! -d "$1" ] || return 0
	claim_folder "$(dirname "$1")"
	record folder "$1" -
	mkdir "$1"
}

# claim_path PATH: what is there now comes back exactly.
claim_path() {
	claim_folder "$(dirname "$1")"
	if exists "$1"; then
		make_state
		copy=$(mktemp -d "$SAVED/path-XXXXXXXX")
		cp -a "$1" "$copy/content"
		sync -f "$copy" 2>/dev/null || sync
		record path "$1" "${copy##*/}"
	else
		record path "$1" -
	fi
}

# record_list KIND NAME COMMAND...: the prior state is what COMMAND prints.
record_list() {
	make_state
	copy=$(mktemp "$SAVED/list-XXXXXXXX")
	(shift 2 && "$@") >"$copy"
	sync "$copy"
	record "$1" "$2" "${copy##*/}"
}

# claim_tree FOLDER: a folder that another program will fill. What it holds now stays.
claim_tree() {
	claim_folder "$(dirname "$1")"
	if exists "$1"; then record_list tree "$1" children "$1"; else record tree "$1" -; fi
}

# children FOLDER is not ls, which in BusyBox prints ? for all that is not ASCII.
children() {
	for child in "$1"/* "$1"/.[!.]* "$1"/..?*; do
		if exists "$child"; then printf '%s\n' "${child##*/}"; fi
	done
}

# claim_fresh FOLDER: as claim_tree, but what it holds now is out of the way until the undo.
claim_fresh() {
	claim_tree "$1"
	for child in "$1"/* "$1"/.[!.]* "$1"/..?*; do
		exists "$child" || continue
		claim_path "$child"
		remove "$child"
	done
}

# claim_link NAME: a network link that another program will make.
claim_link() {
	ip link show "$1" >/dev/null 2>&1 || record link "$1" -
}

claim_route() {
	[ -n "$(ip route show "$1")" ] || record route "$1" -
}

claim_sysctl() {
	[ -e "/proc/sys/$1" ] || die "the kernel has no setting $1"
	record sysctl "$1" "$(cat "/proc/sys/$1")"
}

claim_firewall() { record_list firewall - firewall_objects; }

# claim_pods ENDPOINT: the pods that a kubelet will start in this runtime.
claim_pods() { record_list pods "$1" cri "$1" pods -q; }

unit_state() {
	printf '%s,%s\n' "$(systemctl is-active "$1" 2>/dev/null)" "$(systemctl is-enabled "$1" 2>/dev/null)"
}

# claim_unit UNIT comes before changes to the unit's files, so its undo follows theirs.
claim_unit() { record unit "$1" "$(unit_state "$1")"; }

# mark NAME VALUE: something to remember about the host.
mark() { record mark "$1" "$2"; }
