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

undo_tree() {
	if [ "$2" = - ]; then
		remove "$1"
		return
	fi
	for child in "$1"/* "$1"/.[!.]* "$1"/..?*; do
		grep -qxF -- "${child##*/}" "$SAVED/$2" || remove "$child"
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

undo_start() {
	if [ "${2#*,}" != enabled ]; then
		systemctl disable --quiet "$1" 2>/dev/null || true
		rm -f "/etc/systemd/system/multi-user.target.wants/$1" # systemctl leaves a masked unit's
	fi
	case $2 in active,*) ;; *) stop_unit "$1" ;; esac
	for folder in /etc/systemd/system /etc/systemd/system/*.wants; do flush_folder "$folder"; done
}

undo_unit() {
	systemctl daemon-reload
	case $2 in
	active,*) systemctl restart "$1" || true ;; # its files are back, and the rest of the undo must go on
	*) systemctl reset-failed "$1" 2>/dev/null || true ;;
	esac
}

stop_unit() {
	systemctl stop "$1" 2>/dev/null || ! systemctl is-active --quiet "$1" || die "$1 would not stop"
}

# mounts_under PATH lists the mount points at or below it, deepest first.
mounts_under() {
	awk '{ gsub(/\\/, "&0", $5); print $5 }' /proc/self/mountinfo | sort -r | while read -r escaped; do
		case $escaped in *\\*) escaped=$(printf '%b' "$escaped") ;; esac
		case $escaped in "$1" | "$1"/*) printf '%s\n' "$escaped" ;; esac
	done
}

# remove PATH never deletes across a mount: a volume's data is not ours.
remove() {
	exists "$1" || return 0
	if [ -d "$1" ] && [ ! -L "$1" ]; then
		real=$(cd "$1" && pwd -P)
		mounts_under "$real" | while read -r mount; do
			umount "$mount" 2>/dev/null || umount -l "$mount" || true
		done
		[ -z "$(mounts_under "$real")" ] || die "cannot unmount, so will not remove: $(mounts_under "$real")"
	fi
	rm -rf "$1"
	flush "$1"
}
