# shellcheck shell=sh
# Reference copies of the files that a node needs in order to start. They are
# journalled like any other file, so they go back and forth with the originals.

# keep PATH takes the file as it is now for the reference.
keep() {
	make_state
	put_copy "$STATE/kept$1" "$1"
}

restore_kept() {
	refuse_upgraded
	put_copy "$1" "$STATE/kept$1"
}

# put_copy PATH SOURCE
put_copy() {
	mode=$(stat -L -c %a "$2")
	claim_path "$1"
	put "$1" "$mode" <"$2"
}

# with_originals adds to a list of paths the originals of its reference copies, which the journal may not name.
with_originals() {
	while read -r path; do
		printf '%s\n' "$path"
		case $path in "$STATE"/kept/*) printf '%s\n' "${path#"$STATE/kept"}" ;; esac
	done
}

# refuse_upgraded fails if the references would downgrade this master. It needs no API.
refuse_upgraded() {
	ours=$(first_prior mark upgrading)
	[ -z "$ours" ] || [ "v$ours" != "$(image_version "$(manifest_of kube-apiserver)")" ] || return 0
	refuse_other_version "$(manifest_of kube-apiserver)" "$STATE/kept$(manifest_of kube-apiserver)"
}

# refuse_other_version MANIFEST REFERENCE
refuse_other_version() {
	found=$(image_version "$1") || die "cannot tell this master's version from $1"
	ours=$(image_version "$2") || die "cannot tell from $2 which version yurtfleet installed"
	[ -z "$found" ] || [ -z "$ours" ] || [ "$found" = "$ours" ] || die "this master's API server is $found, and yurtfleet installed $ours
hint: yurtfleet does not manage a cluster that was upgraded by hand, as its repairs would downgrade it"
}

image_version() {
	[ ! -f "$1" ] || sed -n 's/^ *image: .*:\(v1\.[0-9][0-9]*\.[0-9][0-9]*\)$/\1/p' "$1"
}
