# shellcheck shell=sh
# A box's tunnels to the relays. They are the way in, so they are in no transaction, and a reset leaves them.

TUNNEL=/var/lib/yurtfleet-tunnel

tunnel_facts() {
	[ -d "$TUNNEL" ] || return 0
	echo yes | fact tunnel
	printf '%s\n' "$TUNNEL/tunnel.sh" "$TUNNEL/settings" "$TUNNEL/known_hosts" "$UNITS/yurtfleet-tunnel.service" | describe_files | fact file
	echo yurtfleet-tunnel.service | unit_facts
}

# install_tunnel NAME now|later SSHD-PORT PROGRAM SETTINGS KNOWN-HOSTS UNIT reads a credential, unless the host is enrolled.
# It tries the new files out first, as the earlier ones may be the only way in. With "later", a host that never got in may find no relay yet.
install_tunnel() {
	[ "$(id -u)" = 0 ] || die "this must run as root"
	for tool in ssh ssh-keygen ssh-keyscan systemctl; do command -v $tool >/dev/null || die "calling home needs $tool, which this host lacks"; done
	if [ -f "$TUNNEL/settings" ] && ! grep -q -x -E "NAME='?$1'?" "$TUNNEL/settings"; then
		die "this host calls home under another name than $1
hint: take that off with: yurtfleet reset --unenroll; or here with: rm -r $TUNNEL"
	fi
	new=$TUNNEL/new
	rm -rf "$new"
	(umask 077 && mkdir -p "$new")
	[ -s "$TUNNEL/key" ] || make_tunnel_key
	printf '%s' "$4" | put "$new/tunnel.sh" 600
	printf '%s' "$5" | put "$new/settings" 600
	printf '%s' "$6" | put "$new/known_hosts" 600
	echo "SSHD_PORT=$3" | put "$new/sshd" 600
	put "$new/invitation" 600
	[ -s "$new/invitation" ] || rm "$new/invitation"

	outcome=0
	sh "$new/tunnel.sh" try </dev/null || outcome=$?
	if [ $outcome = 2 ] && [ "$2" = later ] && [ ! -f "$TUNNEL/claimed" ]; then
		echo "no relay answers yet: $1 goes on trying, and is enrolled if it gets through before its credential expires"
	elif [ $outcome = 0 ]; then
		echo "$1 is enrolled, and calls home"
	else
		rm -rf "$new"
		[ -f "$TUNNEL/settings" ] || rm -rf "${TUNNEL:?}"
		[ $outcome != 3 ] || die "no sshd answers on 127.0.0.1, port $3"
		[ $outcome = 2 ] || die "the relays refuse $1: its credential is used, expired or revoked, or is for other relays"
		die "no relay answers this host
hint: it must be able to dial the relays' port, at the masters' publicAddress if they have one"
	fi
	rm -f "$TUNNEL/invitation"
	mv "$new"/* "$TUNNEL/"
	rmdir "$new"
	sync_file_system "$TUNNEL"
	start_for_good yurtfleet-tunnel.service "$7"
}

# make_tunnel_key syncs it before any relay hears of it.
make_tunnel_key() {
	ssh-keygen -q -t ed25519 -N '' -C '' -f "$TUNNEL/new/key" </dev/null
	rm "$TUNNEL/new/key.pub"
	mv "$TUNNEL/new/key" "$TUNNEL/key"
	sync_file_system "$TUNNEL"
}

# remove_tunnel leaves the connections up, as this script may have come through one. Each ends for good when its relay hangs up.
remove_tunnel() {
	drop_unit yurtfleet-tunnel.service
	rm -rf "${TUNNEL:?}"
	sync_file_system "${TUNNEL%/*}"
	sync_file_system /etc/systemd/system
}
