#!/bin/sh
# Written by yurtfleet. Usage: run | try
#
# Keeps a connection to each relay, through which that reaches this host's sshd and kubelet.
# shellcheck disable=SC2154 # the capitals are set by the file "settings", and by "sshd"
set -u
folder=/var/lib/yurtfleet-tunnel
key=$folder/key
cd "${0%/*}" || exit
# shellcheck disable=SC1091
. ./settings && . ./sshd

# call RELAY USER KEY [OPTION]...
call() {
	relay=$1 user=$NAME+$2 identity=$3 && shift 3
	ssh -F /dev/null -T -p "$PORT" -l "$user" -i "$identity" -o IdentitiesOnly=yes -o BatchMode=yes -o LogLevel=ERROR \
		-o HostKeyAlias=relay -o UserKnownHostsFile=known_hosts -o GlobalKnownHostsFile=/dev/null -o StrictHostKeyChecking=yes \
		-o ConnectTimeout=15 -o TCPKeepAlive=no -o ServerAliveInterval="$PING" -o ServerAliveCountMax="$PINGS" "$@" -- "$relay" 2>&1
}

# is_let_in RELAY goes by a local command, which ssh runs after its login. The relay itself runs none.
is_let_in() {
	said=$(call "$1" box $key -n -o PermitLocalCommand=yes -o LocalCommand='echo let-in')
	case $said in *let-in*) ;; *) return 1 ;; esac
}

was_refused() { case $said in *'Permission denied'* | *'Host key verification failed'*) ;; *) return 1 ;; esac; }

# claim RELAY hands it this host's public keys, in exchange for the invitation.
claim() {
	[ -f invitation ] || return
	public=$(ssh-keygen -y -f $key | cut -d ' ' -f 2)
	said=$(echo "$public $HOST_KEY" | call "$1" enroll invitation) && : >$folder/claimed
}

# find_sshd notes its port and host key. The port that is noted so far is only the first guess.
find_sshd() {
	for guess in $SSHD_PORT $(sshd -T 2>/dev/null | sed -n 's/^port //p') 22; do
		for type in ed25519 ecdsa rsa; do
			HOST_KEY=$(ssh-keyscan -t $type -p "$guess" 127.0.0.1 2>/dev/null </dev/null | awk '!/^#/ { print $3; exit }')
			[ -n "$HOST_KEY" ] || continue
			SSHD_PORT=$guess
			echo "SSHD_PORT=$guess HOST_KEY=$HOST_KEY" >sshd.new && sync -d sshd.new && mv sshd.new sshd
			return
		done
	done
	return 1
}

# await_sshd is for a first boot, at which it may come late.
await_sshd() {
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		if find_sshd; then return; fi
		sleep 2
	done
	return 1
}

# follow_sshd reads ssh's complaints, and prints the last. If sshd has moved to another port, it has systemd start all tunnels anew.
follow_sshd() {
	last='' dialled=$SSHD_PORT
	while read -r line; do
		last=$line
		case $line in *"connect_to 127.0.0.1 port $dialled:"*) if find_sshd && [ "$SSHD_PORT" != "$dialled" ]; then kill -USR1 $$; fi ;; esac
	done
	echo "$last"
}

# try exits with 0 if some relay lets this host in, else with 1 if some refuses it, else with 2. Without an sshd, it exits with 3.
try() {
	await_sshd || exit 3
	outcome=2 all_done=true
	for each in $RELAYS; do
		if is_let_in "$each" || { was_refused && claim "$each"; }; then
			outcome=0
			continue
		fi
		all_done=false
		echo "$each: $said" | tail -n 1 >&2
		if was_refused && [ $outcome = 2 ]; then outcome=1; fi
	done
	if $all_done; then rm -f invitation; fi
	exit $outcome
}

uptime_seconds() { IFS=. read -r since_boot _ </proc/uptime && echo "$since_boot"; }

# keep_calling RELAY ends once this host's files are gone.
keep_calling() {
	failures=0 told=''
	while [ -f settings ]; do
		began=$(uptime_seconds)
		said=$(call "$1" box $key -N -o ExitOnForwardFailure=yes \
			-R "$ADDRESS:10022:127.0.0.1:$SSHD_PORT" -R "$ADDRESS:10250:127.0.0.1:10250" | follow_sshd)
		[ -f settings ] || break
		if was_refused && claim "$1"; then continue; fi
		if [ $(($(uptime_seconds) - began)) -gt 40 ]; then failures=0 told=''; else failures=$((failures + 1)); fi
		[ "$said" = "$told" ] || echo "$1: $said"
		told=$said
		pause
	done
}

# pause is random, so that boxes that were cut off together do not call together.
# It stays short for as long as a relay may hold on to a dead connection. After that, a refusal costs the most bytes.
pause() {
	if [ $failures -lt 30 ]; then longest=6; elif was_refused; then longest=600; else longest=30; fi
	sleep $(($(od -A n -N 2 -t u2 /dev/urandom) % longest + 1))
}

case $1 in
try) try ;;
run)
	for each in $RELAYS; do keep_calling "$each" & done
	wait
	[ ! -f settings ]
	;;
esac
