#!/bin/sh
# Written by yurtfleet. Usage: once | watch | stop
#
# Leads a master's API server to the kubelets. It dials them by name, and finds the names in a file that this keeps:
# a box has its address inside the relay, and any other node its own.
set -u
relay=/var/lib/yurtfleet-relay
hosts=/run/yurtfleet-keeper/hosts nodes=/run/yurtfleet-keeper/nodes
link=yurtfleet-relay boxes=248.0.0.0/8 near=249.0.0.1 far=249.0.0.2

# follow_nodes keeps a file for each. A node writes its own address, so that is quoted, and then checked.
follow_nodes() {
	# shellcheck disable=SC2016 # the backquotes are not the shell's
	template='{{`{{.metadata.name}}{{range .status.addresses}}{{if eq .type "InternalIP"}} {{printf "%q" .address}}{{end}}{{end}}{{"\n"}}`}}'
	while :; do
		/usr/local/bin/kubectl --kubeconfig /etc/kubernetes/admin.conf --cache-dir /run/yurtfleet-keeper/kubectl get nodes --watch -o go-template="$template" 2>/dev/null |
			while read -r name address _; do
				address=${address#\"} address=${address%\"}
				case $address in '' | *[!0-9.]* | 24[89].*) ;; *) note_node "$name" "$address" ;; esac
			done
		sleep 2
	done
}

# note_node NAME ADDRESS touches the folder only for a change.
note_node() {
	if read -r known _ 2>/dev/null <"$nodes/$1" && [ "$known" = "$2" ]; then return; fi
	echo "$2 $1" >$nodes.new && mv $nodes.new "$nodes/$1"
}

# write_hosts writes in place, as the file is mounted. The API server needs the host's own names too.
write_hosts() {
	{
		[ ! -d $relay/boxes ] || find $relay/boxes -type f -exec awk '$3 == "enrolled" { print $4, $1 }' {} + | sort
		find $nodes -type f -exec cat {} + | sort
	} | awk '!seen[$2]++' | cat - /etc/hosts >$hosts.new
	cat $hosts.new >$hosts
}

# lead_to_relay gives a route to the boxes to root alone, and to nothing that this host forwards.
# The link goes when the relay stops. systemd-networkd would delete a rule of any other protocol.
lead_to_relay() {
	read -r pid 2>/dev/null </run/yurtfleet-relay/pid || return 0
	if [ -z "$(ip route show table 248 2>/dev/null)" ]; then
		ip link delete $link 2>/dev/null
		ip link add $link type veth peer name host0 netns "$pid" &&
			open_far_end "$pid" &&
			ip address add $near/32 scope link dev $link &&
			ip link set $link up &&
			ip route add $boxes via $far dev $link onlink src $near table 248
	fi
	[ -n "$(ip rule show table 248)" ] || ip rule add priority 248 to $boxes iif lo uidrange 0-0 table 248 protocol kernel
}

# open_far_end PID keeps the boxes' addresses out of ARP. Else anyone could dial them, from a socket that is bound to the link.
open_far_end() {
	nsenter --target "$1" --net sh -ec "
		echo 1 >/proc/sys/net/ipv4/conf/host0/arp_ignore
		echo 2 >/proc/sys/net/ipv4/conf/host0/arp_announce
		ip address add $far/30 dev host0
		ip link set host0 up"
}

case $1 in
once)
	[ -z "${RAVEN-}" ] || rm -rf $nodes # whose name server has them all
	mkdir -p $nodes && write_hosts
	;;
watch)
	[ -n "${RAVEN-}" ] || follow_nodes &
	while :; do
		lead_to_relay
		changed=$(stat -c %y $relay/boxes $nodes /etc/hosts 2>&1)
		[ "$changed" = "${written-}" ] || write_hosts
		written=$changed
		sleep 2
	done
	;;
stop)
	ip link delete $link 2>/dev/null
	ip rule delete table 248 2>/dev/null
	;;
esac
