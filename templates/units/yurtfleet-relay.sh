#!/bin/sh
# Written by yurtfleet. Usage: start | keys USER | claim NAME STAMP | put, or what sshd gives its session program.
#
# The relay is an sshd of its own. It listens in the host's network, but each connection then moves to a network
# namespace with no way out, where a box may listen on its own address. Its users exist only for it.
#
# A box's record is "NAME STAMP STATUS ADDRESS TIME KEY HOST-KEY". docs/architecture.md describes it.
set -eu
self=/usr/local/lib/yurtfleet-relay.sh
state=/var/lib/yurtfleet-relay
run=/run/yurtfleet-relay
# Tunnels run under the first id, and what reads and claims records under the second.
tunnel_id=60901 clerk_id=60902

# read_box NAME sets the fields of its record, or of the claim that has used its invitation.
read_box() {
	stamp=0 status='' address='' time=0 key=''
	[ ! -f "$state/boxes/$1" ] || read -r _ stamp status address time key _ <"$state/boxes/$1"
	[ ! -f "$state/claims/$1.$stamp" ] || read -r _ _ status _ time key _ <"$state/claims/$1.$stamp"
}

is_invited() { [ "$status" = invited ] && [ "$(date +%s)" -lt "$time" ]; }

# keys USER prints the one key that may log in as that user, and what it may do.
keys() {
	name=${1%+*}
	read_box "$name"
	case $1:$status in
	operator:*) cat $state/key.pub ;;
	*+box:claimed | *+box:enrolled)
		echo "restrict,port-forwarding,permitlisten=\"$address:10022\",permitlisten=\"$address:10250\" ssh-ed25519 $key"
		;;
	*+enroll:invited) if is_invited; then echo "restrict,command=\"$self claim $name $stamp\" ssh-ed25519 $key"; fi ;;
	esac
}

# claim NAME STAMP is all that an invitation can do. It reads the box's key and host key. Of two claims, ln lets one through.
claim() {
	keys=$(timeout 20 head -c 2048 | head -n 1 | grep -E -x 'AAAAC3NzaC1lZDI1NTE5[A-Za-z0-9+/]{48} AAAA[A-Za-z0-9+/=]+')
	read_box "$1"
	if [ "$stamp" != "$2" ] || ! is_invited; then exit 1; fi
	trap 'rm -f $state/claims/.$$' EXIT
	echo "$1 $stamp claimed $address $(date +%s) $keys" >$state/claims/.$$
	sync -d $state/claims/.$$
	ln $state/claims/.$$ "$state/claims/$1.$stamp"
	sync -d $state/claims
}

# put takes the records on its input that are newer than ours, and ends the connections of keys that have been replaced.
put() {
	exec 8<$state
	flock 8
	rm -rf $state/new $state/replaced
	mkdir $state/new
	while read -r name new_stamp new_status new_address new_time new_key host_key; do
		read_box "$name"
		if [ "$status" = revoked ] || { [ "$new_stamp" -le "$stamp" ] && [ "$new_status" != revoked ]; }; then continue; fi
		echo "$name $new_stamp $new_status $new_address $new_time $new_key $host_key" >"$state/new/$name"
		if [ -n "$key" ] && [ "$key" != "$new_key" ]; then echo ": $name+" >>$state/replaced; fi
	done
	find $state/new -type f -exec sh -ec 'sync -d "$@"; mv "$@" "$0"' $state/boxes {} +
	sync -d $state/boxes
	drop_spent_claims
	write_users
	[ ! -f $state/replaced ] || hang_up $state/replaced
	rm -rf $state/new $state/replaced
}

drop_spent_claims() {
	for file in "$state"/claims/*; do
		name=${file##*/}
		read_box "${name%.*}"
		[ "$stamp" = "${name##*.}" ] || rm -f "$file"
	done
}

# write_users keeps the file's inode, as it is mounted.
write_users() {
	[ -d $run ] || return 0 # the relay does this as it starts
	{
		grep -E '^(root|sshd):' /etc/passwd
		echo "clerk:*:$clerk_id:$clerk_id::/:/bin/false"
		echo "operator:*:$tunnel_id:$tunnel_id::/:/bin/false"
		for file in "$state"/boxes/*; do
			[ -f "$file" ] || continue
			echo "${file##*/}+box:*:$tunnel_id:$tunnel_id::/:/bin/false"
			echo "${file##*/}+enroll:*:$clerk_id:$clerk_id::/:/bin/sh"
		done
	} >$run/passwd.new
	cat $run/passwd.new 1<>$run/passwd # which only ever grows
	rm $run/passwd.new
}

# hang_up PATTERNS goes by the processes' titles, in which sshd names the user from before it checks the key.
hang_up() {
	find /proc -maxdepth 2 -name cmdline -exec grep -l -s -F -f "$1" {} + 2>/dev/null | while read -r file; do
		process=${file%/*}
		# shellcheck disable=SC3013 # every sh has it
		if [ "$process/ns/net" -ef $run/net ]; then kill -KILL "${process##*/}" 2>/dev/null || true; fi
	done
}

# serve runs in the relay's own network and mounts.
serve() {
	if grep -E -q "^[^:]*:[^:]*:($tunnel_id|$clerk_id):" /etc/passwd; then
		echo "the relay needs the user ids $tunnel_id and $clerk_id for itself, and /etc/passwd has one of them" >&2
		exit 1
	fi
	chown 0:$clerk_id $state && chmod 750 $state && chown $clerk_id $state/claims
	flock $state $self write_users
	[ ! -d /run/nscd ] || mount -t tmpfs none /run/nscd # which would answer for the host's users
	ip link set lo up
	ip route add local 248.0.0.0/8 dev lo
	ln -s /proc/$$/ns/net $run/net
	echo $$ >$run/pid
	start_sshd
	while kill -0 "$sshd_pid" 2>/dev/null; do
		note_who_is_connected || true # a full disk must not end the tunnels
		drop_the_dead
		sleep 4
	done
	exit 1
}

start_sshd() {
	sshd=$(command -v sshd)
	prepare_mounts
	set -- -D -e -f $state/sshd_config
	# Many shops share one address. It may hold a part of the logins that are under way, and is never punished for one that fails.
	for option in PerSourceMaxStartups=100 PerSourcePenalties=no; do
		if "$sshd" -t -f $state/sshd_config -o $option 2>/dev/null; then set -- "$@" -o $option; fi
	done
	# For each connection, sshd runs its session program. Before 9.8, that is whatever it was itself called as.
	settings=$("$sshd" -T -f $state/sshd_config)
	port=$(echo "$settings" | sed -n 's/^port //p')
	session=$(echo "$settings" | sed -n 's/^sshdsessionpath //p')
	if [ -n "$session" ]; then
		set -- "$sshd" "$@" -o SshdSessionPath=$self
	else
		# shellcheck disable=SC2016 # for bash to expand
		set -- bash -c 'exec -a "$0" "$@"' $self "$sshd" "$@"
	fi
	RELAY_SESSION=${session:-$sshd} nsenter --net=/proc/1/ns/net "$@" &
	sshd_pid=$!
}

# prepare_mounts is for each connection too: the host takes both away when it changes a user, or stops its own sshd.
prepare_mounts() {
	# shellcheck disable=SC3013 # every sh has it
	[ /etc/passwd -ef $run/passwd ] || mount --bind $run/passwd /etc/passwd
	[ -d /run/sshd ] || mkdir -p /run/sshd
}

# drop_the_dead frees the addresses of boxes that have been silent for a minute. sshd would too, but starts to count anew whenever one is dialled.
drop_the_dead() {
	[ -n "$(silent_connections)" ] || return 0
	# shellcheck disable=SC2046 # one word for each process
	kill -KILL $(silent_connections -p | grep -o 'pid=[0-9]*' | cut -d = -f 2) 2>/dev/null || true
}

# silent_connections [-p] finds their processes only if asked to, which is slow.
silent_connections() {
	nsenter --net=/proc/1/ns/net ss -H -t -n -i "$@" state established "sport = :$port" | awk '
		/^[^ \t]/ { connection = $0 }
		match($0, / lastack:[0-9]+/) && substr($0, RSTART + 9, RLENGTH - 9) + 0 > 60000 { print connection }'
}

# note_who_is_connected keeps lines of "ADDRESS TIME", with the address as /proc/net/tcp writes it. 2726 is port 10022.
note_who_is_connected() {
	[ -f $state/seen ] || touch $state/seen
	awk -v now="$(date +%s)" '
		FILENAME != "/proc/net/tcp" { seen[$1] = $2; next }
		$4 == "0A" && $2 ~ /:2726$/ { seen[substr($2, 1, 8)] = now }
		END { for (address in seen) print address, seen[address] }' $state/seen /proc/net/tcp >$state/seen.new &&
		mv $state/seen.new $state/seen
}

umask 022
case $1 in
start) exec unshare --net --mount --propagation slave $self serve-alone ;;
serve-alone) serve ;;
keys | claim | put | write_users) "$@" ;;
-*)
	: "${RELAY_SESSION:?is set only by the sshd of the relay}"
	prepare_mounts
	exec nsenter --net=$run/net "$RELAY_SESSION" "$@"
	;;
esac
