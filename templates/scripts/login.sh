# shellcheck shell=sh
# What the login in use depends on, which a reset must not take away. USER is the account that we log in to.

# home_of USER. BusyBox has no getent.
home_of() {
	account=$(getent passwd "$1" 2>/dev/null || grep "^$1:" /etc/passwd) || die "cannot look up the user $1"
	printf '%s\n' "$account" | cut -d : -f 6
}

# login_files USER lists those of the inventory's files that the login may depend on.
login_files() {
	files=$(marked_files)
	[ -n "$files" ] || return 0
	home=$(home_of "$1")
	printf '%s\n' "$files" | while IFS= read -r path; do
		if carries_login "$1" "$home" "$path"; then printf '%s\n' "$path"; fi
	done
}

# carries_login USER HOME PATH. No trial could tell: sshd and the network read their files only when they next start.
carries_login() {
	case $3 in
	"$2"/.ssh/authorized_keys*) true ;;
	*/.ssh/* | /etc/ssh/ssh_config* | /etc/ssh/ssh_known_hosts) false ;;
	/etc/ssh/* | /etc/dropbear/* | /etc/default/dropbear | /etc/pam.d/* | /etc/sssd/* | /etc/nsswitch.conf) true ;;
	/etc/passwd | /etc/shadow | /etc/group) true ;;
	/etc/netplan/* | /etc/network/* | /etc/systemd/network/* | /etc/NetworkManager/* | /etc/wireguard/* | /etc/openvpn/*) true ;;
	/etc/sudoers | /etc/sudoers.d/* | /etc/doas.conf) [ -n "$(login_lines "$1" "$3")" ] ;;
	# sshd's settings may name any file for keys.
	*) read_file "$3" | grep -Eq '(^|[[:space:]])(ssh-(ed25519|rsa)|ecdsa-sha2-[a-z0-9]+|sk-[^ ]+) AAAA' ;;
	esac
}

# login_lines USER PATH prints all of a file of keys; of sudo's or doas's, the lines that name the user or a group of theirs.
login_lines() {
	[ -f "$2" ] || return 0
	case $2 in
	*authorized_keys*) cat "$2" ;;
	*) [ "$1" = root ] || grep -v '^[[:space:]]*#' "$2" | grep -wF "$(echo "$1" && id -Gn "$1" | tr ' ' '\n')" || true ;;
	esac
}

# keep_login_files USER ends our claim to them, so that they stay as they are.
keep_login_files() {
	kept=$(login_files "$1")
	[ -n "$kept" ] || return 0
	entries=$(KEPT=$kept awk -F '\t' '
		BEGIN { count = split(ENVIRON["KEPT"], paths, "\n"); while (count) kept[paths[count--]] }
		NR > 1 && !($1 == "path" && $2 in kept)' "$JOURNAL")
	replace_journal "$entries"
}

# copy_login USER FOLDER
copy_login() {
	[ ! -d "$2" ] || return 0 # from an attempt that was cut short
	home=$(home_of "$1")
	set_aside "$2" "$home"/.ssh/authorized_keys* /etc/ssh/*authorized_keys* /etc/ssh/*authorized_keys*/"$1" /etc/sudoers /etc/sudoers.d/* /etc/doas.conf
}

# put_login_back USER FOLDER
put_login_back() {
	find "$2" -type f | while IFS= read -r copy; do
		path=${copy#"$2"}
		[ "$(login_lines "$1" "$copy")" != "$(login_lines "$1" "$path")" ] || continue
		mkdir -p "${path%/*}"
		cp -p "$copy" "$path.yurtfleet-new"
		fsync "$path.yurtfleet-new"
		mv -f "$path.yurtfleet-new" "$path"
	done
}

# check_sshd fails for settings with which sshd would not start again. The one that runs has not read them yet, so a new login shows nothing.
check_sshd() {
	sshd=$(PATH=$PATH:/usr/sbin:/sbin && command -v sshd) || return 0
	complaint=$("$sshd" -t 2>&1) || die "sshd would not start with these files: $complaint"
}
