# shellcheck shell=sh
# Putting one thing back as the journal says that it was.

undo_path() {
	remove "$1.yurtfleet-new"
	# A folder where we put a file is someone else's work.
	if [ -d "$1" ] && [ ! -L "$1" ] && [ ! -d "$SAVED/$2/content" ]; then
		[ "$2" = - ] || die "$1 is now a folder, so the file that was there cannot come back
hint: move the folder away, and run this again"
		return 0
	fi
	if [ "$2" = - ]; then
		remove "$1"
		return
	fi
	mkdir -p "$(dirname "$1")"
	cp -a "$SAVED/$2/content" "$1.yurtfleet-new"
	flush "$1.yurtfleet-new"
	if [ -d "$1" ] || [ -d "$1.yurtfleet-new" ]; then remove "$1"; fi
	mv -f "$1.yurtfleet-new" "$1"
	flush_folder "$(dirname "$1")"
}

undo_mode() {
	[ "$(stat -L -c %a,%u:%g "$1" 2>/dev/null)" != "$2" ] || return 0
	mkdir -p "$1"
	chown "${2#*,}" "$1"
	chmod "${2%,*}" "$1"
	flush "$1"
}

# undo_sysctl writes only a value that differs: some writes have side effects, and some settings are read-only.
undo_sysctl() {
	[ ! -e "/proc/sys/$1" ] || [ "$(cat "/proc/sys/$1")" = "$2" ] || printf '%s\n' "$2" >"/proc/sys/$1"
}

# read_saved_list FILE sets $saved_list to its lines, each between two newlines.
read_saved_list() {
	saved_list=$(echo && cat "$1" && echo .) || die "cannot read $1, which lists what was on the host before yurtfleet
hint: put it back, or write it anew with a line for each thing that must stay; then run this again"
}

# was_there NAME succeeds if the list that read_saved_list has read has NAME.
was_there() {
	case $saved_list in
	*"
$1
"*) return 0 ;;
	*) return 1 ;;
	esac
}

undo_tree() {
	if [ "$2" = - ]; then
		remove "$1"
		return
	fi
	read_saved_list "$SAVED/$2"
	for child in "$1"/* "$1"/.[!.]* "$1"/..?*; do
		was_there "${child##*/}" || remove "$child"
	done
}

# undo_length leaves a file that someone else has added to.
undo_length() {
	if [ "$2" = - ]; then
		[ -s "$1" ] || rm -f "$1"
	elif [ "$(wc -c <"$1")" = $(($2 + 1)) ]; then
		truncate -s "$2" "$1"
	fi
	flush "$1"
}

# undo_start UNIT ACTIVE,ENABLED. An older journal has an empty field where systemd did not
# answer. That part of the state is unknown, and stays as it is unless the unit is our own.
undo_start() {
	case $2 in
	,* | *,) will_undo path "/etc/systemd/system/$1" - || set -- "$1" "$(assume_running "$2")" ;;
	esac
	if [ "${2#*,}" != enabled ]; then
		systemctl disable --quiet "$1" 2>/dev/null || true
		rm -f "/etc/systemd/system/multi-user.target.wants/$1" # systemctl leaves a masked unit's
	fi
	case $2 in active,*) ;; *) stop_unit "$1" ;; esac
	for folder in /etc/systemd/system /etc/systemd/system/*.wants; do flush_folder "$folder"; done
}

# assume_running ACTIVE,ENABLED fills in the empty fields.
assume_running() (
	active=${1%,*} enabled=${1#*,}
	echo "${active:-active},${enabled:-enabled}"
)

undo_unit() {
	systemctl daemon-reload
	forget_starts "$1"
	case $2 in
	,*) systemctl try-restart "$1" || true ;; # an older journal does not know whether it ran
	active,*) systemctl restart "$1" || true ;; # its files are back, and the rest of the undo must go on
	esac
}

stop_unit() {
	systemctl stop "$1" 2>/dev/null || ! unit_runs "$1" || die "$1 would not stop"
}

# mounts_under PATH lists the mount points at or below it, deepest first.
mounts_under() {
	points=$(awk '{ gsub(/\\/, "&0", $5); print $5 }' /proc/self/mountinfo) || return
	points=$(printf '%s\n' "$points" | sort -r) || return
	printf '%s\n' "$points" | while read -r escaped; do
		case $escaped in *\\*) escaped=$(printf '%b' "$escaped") ;; esac
		case $escaped in "$1" | "$1"/*) printf '%s\n' "$escaped" ;; esac
	done
}

# read_mounts FOLDER sets $mounts to those at or below it.
read_mounts() {
	mounts=$(real=$(cd "$1" && pwd -P) && mounts_under "$real") || die "cannot tell what is mounted under $1, so will not remove it"
}

unmount_under() {
	read_mounts "$1"
	[ -n "$mounts" ] || return 0
	printf '%s\n' "$mounts" | while read -r mount; do
		umount "$mount" 2>/dev/null || umount -l "$mount" || true
	done
	read_mounts "$1"
	[ -z "$mounts" ] || die "cannot unmount, so will not remove: $mounts"
}

# remove PATH never deletes across a mount: a volume's data is not ours.
remove() {
	exists "$1" || return 0
	if [ -d "$1" ] && [ ! -L "$1" ]; then unmount_under "$1"; fi
	rm -rf "$1"
	flush "$1"
}
