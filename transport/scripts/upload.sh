#!/bin/sh
# Puts a file in place, whole or not at all. After the cue, the content comes
# on stdin or over SFTP; either way, the end of stdin says that all was sent.
# Arguments: target, temporary file beside it, SHA-256, bytes, mode, cue.

target=$1 partial=$2 sum=$3 size=$4 mode=$5 cue=$6
folder=${partial%/*}/

fail() {
	printf '%s\n' "$@" >&2
	exit 1
}

has_content() {
	[ -f "$1" ] && [ -r "$1" ] && [ "$(stat -L -c %s "$1")" = "$size" ] &&
		[ "$(sha256sum <"$1" | cut -c 1-64)" = "$sum" ]
}

command -v sha256sum >/dev/null || fail "sha256sum is not installed"
[ -d "$folder" ] || fail "the folder $folder does not exist, or may not be entered"
[ -d "$target" ] && fail "it is a folder"
[ -e "$target" ] && [ ! -f "$target" ] && fail "it is not a regular file"

if [ ! -L "$target" ] && has_content "$target"; then
	[ "$(stat -c %a "$target")" = "$mode" ] || { echo mode && chmod "$mode" "$target"; }
	exit
fi

# Only a power cut or SIGKILL gets past the trap below.
find "$folder" -maxdepth 1 -type f -name '.yurtfleet-upload-*' -mmin +60 -exec rm -f {} + 2>/dev/null

# Counted from the "%", since a file system's name may hold spaces.
free=$(LC_ALL=C df -Pk "$folder" 2>/dev/null | sed -n '2s/.* \([0-9][0-9]*\)  *[0-9][0-9]*% .*/\1/p')
need=$(((size + 1023) / 1024))
if [ "${free:-$need}" -lt "$need" ]; then
	fail "not enough space in $folder: need $need KiB, $free KiB free" "hint: free some space on the host"
fi

trap 'rm -f "$partial"' EXIT
trap 'exit 1' HUP INT PIPE TERM
umask 077
(set -C && : >"$partial") || exit

printf %s "$cue"
cat >>"$partial" || fail "writing failed: need $need KiB, ${free:-an unknown number of} KiB were free"
has_content "$partial" ||
	fail "the $(stat -c %s "$partial") of $size bytes that arrived do not have the SHA-256 $sum"

chmod "$mode" "$partial" || exit
# Without this, a power cut could leave the new name on an empty file.
sync "$partial" 2>/dev/null
mv -f "$partial" "$target" || exit
# A rename keeps the SELinux label of the temporary name.
PATH=$PATH:/usr/sbin:/sbin
if command -v restorecon >/dev/null; then
	restorecon "$target" 2>/dev/null
fi
exit 0
