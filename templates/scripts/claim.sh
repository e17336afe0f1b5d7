# shellcheck shell=sh
# Claims: each looks at one thing on the host, and journals how it is before we change it.
# A look that fails ends the script: journalled as "not there", the user's own would go at the undo.

exists() { [ -e "$1" ] || [ -L "$1" ]; }

# claim_folder PATH: makes it, and its missing parents; while entries are held, that is left to another program.
claim_folder() {
	[ ! -d "$1" ] || return 0
	case ${ENTRIES:-} in *"folder	$1	"* | *"tree	$1	-"*) return 0 ;; esac
	claim_parent "$1"
	record folder "$1" -
	[ -n "${HOLDING:-}" ] || mkdir "$1"
}

claim_parent() { [ -d "${1%/*}" ] || claim_folder "$(dirname "$1")"; }

# claim_mode FOLDER: if it is there, it stays, with its mode and owner.
claim_mode() { [ ! -d "$1" ] || record_output mode "$1" stat -L -c %a,%u:%g "$1"; }

# record_output KIND NAME COMMAND...: the prior state is the line that COMMAND prints.
record_output() {
	prior_state=$(shift 2 && "$@") || exit
	record "$1" "$2" "$prior_state"
}

# claim_path PATH: what is there now comes back exactly.
claim_path() {
	if is_claimed_ahead "$1"; then return 0; fi
	claim_parent "$1"
	if exists "$1"; then
		make_state
		copy=$(mktemp -d "$SAVED/path-XXXXXXXX")
		cp -a "$1" "$copy/content"
		flush "$copy/content"
		flush_folder "$SAVED"
		record path "$1" "${copy##*/}"
	else
		record path "$1" -
	fi
}

# claim_ahead PATH... claims the files that the script is about to put, with one write of the journal.
claim_ahead() {
	make_state
	hold_entries
	for ahead; do claim_file "$ahead"; done
	write_entries
	for ahead; do [ -d "${ahead%/*}" ] || mkdir -p "$(dirname "$ahead")"; done
	CLAIMED_AHEAD=$(printf '\t%s\t' "$@")
}

is_claimed_ahead() {
	case ${CLAIMED_AHEAD-} in
	*"	$1	"*) return 0 ;;
	*) return 1 ;;
	esac
}

# claim_new PATH: a file that another program makes if it is missing.
claim_new() { exists "$1" || claim_path "$1"; }

# claim_old PATH: a file that another program may overwrite, in a tree that is claimed.
claim_old() { [ ! -f "$1" ] || claim_path "$1"; }

# claim_files FOLDER does so for each file in it.
claim_files() {
	for child in "$1"/* "$1"/.[!.]* "$1"/..?*; do claim_old "$child"; done
}

# record_list KIND NAME COMMAND...: the prior state is what COMMAND prints.
record_list() {
	make_state
	copy=$(mktemp "$SAVED/list-XXXXXXXX")
	(shift 2 && "$@") >"$copy"
	fsync "$copy" "$SAVED"
	record "$1" "$2" "${copy##*/}"
}

# claim_tree FOLDER: a folder that another program will fill. What it holds now stays.
claim_tree() {
	claim_parent "$1"
	claim_mode "$1"
	if exists "$1"; then record_list tree "$1" children "$1"; else record tree "$1" -; fi
}

# claim_new_tree FOLDER, which the user has named: one that is there already may be for other things too.
claim_new_tree() { exists "$1" || claim_tree "$1"; }

# children FOLDER lists its entries without ls, which in BusyBox prints ? for all that is not ASCII.
children() {
	for child in "$1"/* "$1"/.[!.]* "$1"/..?*; do
		if exists "$child"; then printf '%s\n' "${child##*/}"; fi
	done
}

# is_content PATH fails for lost+found, which every new disk has.
is_content() { exists "$1" && [ "${1##*/}" != lost+found ]; }

# contents FOLDER is children without lost+found.
contents() {
	for child in "$1"/* "$1"/.[!.]* "$1"/..?*; do
		if is_content "$child"; then printf '%s\n' "${child##*/}"; fi
	done
}

# claim_fresh FOLDER: as claim_tree, but what it holds now is out of the way until the undo.
claim_fresh() {
	claim_tree "$1"
	for child in "$1"/* "$1"/.[!.]* "$1"/..?*; do
		is_content "$child" || continue
		claim_path "$child"
		remove "$child"
	done
}

# has_link NAME searches the list of all links, as ip fails alike for a missing link and for trouble of its own.
has_link() {
	links=$(ip -o link show) || die "ip did not list the host's links"
	case $links in
	*": $1: <"* | *": $1@"*) return 0 ;;
	*) return 1 ;;
	esac
}

has_route() {
	routes=$(ip route show "$1") || die "ip did not list the host's routes"
	[ -n "$routes" ]
}

# claim_link NAME: a network link that another program will make.
claim_link() { has_link "$1" || record link "$1" -; }

claim_route() { has_route "$1" || record route "$1" -; }

claim_sysctl() {
	[ -e "/proc/sys/$1" ] || die "the kernel has no setting $1"
	claim_any_sysctl "$1"
}

# claim_any_sysctl KEY claims a setting, if this kernel has it.
claim_any_sysctl() { [ ! -e "/proc/sys/$1" ] || record_output sysctl "$1" cat "/proc/sys/$1"; }

# claim_unit UNIT records its state. Call it before changes to the unit's files, so that its undo follows theirs.
claim_unit() { record_output unit "$1" unit_state "$1"; }
