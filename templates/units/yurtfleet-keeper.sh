#!/bin/sh
# Written by yurtfleet. Usage: once | watch | stop | close-hub | clear-sandboxes CRI-SOCKET
#
# Keeps a node working through what happens to it between two runs of yurtfleet.
# Its unit sets the variables, and each duty is skipped while its own is empty.
# A duty with nothing to do starts no process: it uses neither a program, nor $(...), nor a pipe.
# shellcheck disable=SC2154 # text, newline and uptime are set by yurtfleet-idle.sh
: "${API_HOSTS=}" "${INTERFACE=}" "${JOINED_IP=}" "${CLUSTER_DNS=}" "${RAVEN_DNS=}" "${RESOLV_CONF=}" "${HUB_CACHE=}" "${SERVICE_CIDR=}"
run=/run/yurtfleet-keeper
address_file=/var/lib/kubelet/yurtfleet-address.env

has_hub() { [ -f /etc/systemd/system/yurthub.service ]; }

# rewrite PATH TEXT writes in place, as a container may have the file mounted. It fails if there was nothing to change.
rewrite() {
	read_file "$1"
	[ "$text" != "$2$newline" ] || return 1
	printf '%s\n' "$2" >"$1"
}

# contains PATH TEXT
contains() {
	read_file "$1"
	case $newline$text$newline in *"$2"*) ;; *) return 1 ;; esac
}

# The next parts are yurtfleet-idle.sh and yurtfleet-filter.sh.
#{{.Library}}

# Without a token, a request to this port goes out in the node's name. No rule in the filter table can overrule ours.
close_hub() {
	put_rules mangle INPUT YURTFLEET-KEEP-HUB 'iif != lo tcp dport 10261 drop' '! -i lo -p tcp --dport 10261 -j DROP'
}

# Every six minutes the hub would download all Services and EndpointSlices again, only to log whether its own are the same.
# It has no flag for that, but asks itself in plain HTTP, and for nothing else by an exact version.
refuse_recheck() {
	put_rules filter OUTPUT YURTFLEET-KEEP-RECHECK "$(nft_recheck_rules)" "$(iptables_refusal resourceVersionMatch=Exact)"
}

# Where the text lies depends on the kind, on the version's digits and on the TCP header.
nft_recheck_rules() {
	printf 'oif != lo accept; ip protocol != tcp accept; tcp dport != 10261 accept'
	exact=$(hex 'Match=Exact HTTP')
	for offset in $(seq 86 140); do printf '; @th,%d,128 0x%s reject with tcp reset' $((offset * 8)) "$exact"; done
}

# These ports lead to every kubelet, and ask for no login.
close_raven() {
	put_rules mangle INPUT YURTFLEET-KEEP-RAVEN 'iif != lo tcp dport 10263-10264 drop' '! -i lo -p tcp --dport 10263:10264 -j DROP'
}

# route_services replace|delete. The kernel wants a route to a Service's address before kube-proxy gets to translate it.
# The last table is asked only when no other has one, as on a host without a default route.
route_services() { [ -z "$SERVICE_CIDR" ] || ip route "$1" "$SERVICE_CIDR" dev lo table 253 proto 167; }

# cloud-init writes /etc/hosts anew at each boot.
restore_hosts() {
	if [ ! -s "$API_HOSTS" ] || contains /etc/hosts "$newline# BEGIN yurtfleet$newline"; then return; fi
	[ -z "$(tail -c 1 /etc/hosts)" ] || echo >>/etc/hosts
	printf '# BEGIN yurtfleet\n%s\n# END yurtfleet\n' "$(cat "$API_HOSTS")" >>/etc/hosts
	echo 'put the masters back in /etc/hosts'
}

# find_address sets the address that the node should have, and whether the host has it.
find_address() {
	address=$JOINED_IP has_address=false
	[ -z "$INTERFACE" ] || address=$(ip -o -4 address show dev "$INTERFACE" scope global 2>/dev/null | awk -v joined="$JOINED_IP" '
		{ sub("/.*", "", $4); rank = $4 == joined ? 3 : / dynamic / ? 2 : 1 }
		rank > best { best = rank; address = $4 }
		END { print address }')
	if [ -n "$address" ] && [ -n "$(ip -o -4 address show to "$address")" ]; then has_address=true; fi
}

# follow_address succeeds if the node has a new one. Without a lease, it keeps the last.
follow_address() {
	[ -f /var/lib/kubelet/kubeadm-flags.env ] || return 1
	case $address in
	'') return 1 ;;
	"$JOINED_IP") [ -e $address_file ] && rm $address_file ;;
	*) rewrite $address_file "NODE_IP_ARGS=--node-ip=$address" && sync -d $address_file ;;
	esac && echo "the node's address is now $address"
}

# Flannel does not start without the node's address, which a boot with no cable or no DHCP server does not bring.
# Pods need only the file that it writes, so they get the last one.
stand_in_for_flannel() {
	[ -n "$HUB_CACHE" ] && [ -n "$JOINED_IP" ] && [ -f /var/lib/kubelet/kubeadm-flags.env ] || return 0
	live=/run/flannel/subnet.env last=/var/lib/kubelet/yurtfleet-flannel.env
	if [ -e /sys/class/net/flannel.1 ]; then
		if [ -s $live ] && { [ ! -e $last ] || touched $live $last; }; then
			cp -p $live $last.new && sync -d $last.new && mv $last.new $last
		fi
	elif [ ! -s $last ]; then
		:
	elif ! $has_address; then
		[ -e $live ] || { mkdir -p ${live%/*} && cp -p $last $live && echo 'the node has no address: pods start without Flannel'; }
		: >$run/no-address
	elif [ -e $run/no-address ] && rm $run/no-address; then
		# Or the kubelet, which has seen it fail, would wait for up to five minutes.
		for pod in $(cri pods -q --name '^kube-flannel-ds-'); do cri rmp --force "$pod"; done
	fi
}

# Timers that were set by a wrong clock, such as that for renewing a certificate, would be decades late.
clock_has_leapt() {
	[ -n "$JOINED_IP" ] || return 1
	earlier=${booted-}
	while read -r field booted _ && [ "$field" != btime ]; do :; done </proc/stat # the time of the boot moves with the clock
	[ -n "$earlier" ] && [ $((booted - earlier)) -gt 3600 ] && echo 'the clock has been set'
}

# After a boot with the clock in the past, the kubelet would take a dead sandbox for its pod's latest, and never start that pod again.
clear_sandboxes() {
	newest=$(stat -c %Y /var/log/pods/*/*/*.log 2>/dev/null | sort -n | tail -n 1)
	[ "${newest:-0}" -gt $(($(date +%s) + 10)) ] || return 0
	echo 'the clock has gone back'
	for pod in $(cri pods -q --state notready); do cri rmp --force "$pod"; done
}

restart_node() {
	if has_hub; then systemctl try-restart yurthub.service; fi
	systemctl try-restart kubelet.service
	stop_containers kube-flannel # it looks at the address only when it starts
}

# Raven's client has mounted the one file that was current when it started.
follow_certificate() {
	has_hub && [ -n "$JOINED_IP" ] || return 0
	current=/var/lib/kubelet/pki/kubelet-client-current.pem mounted=${certificate-}
	# shellcheck disable=SC3013 # every sh has it
	if [ ! -e $current ] || [ $current -ef "$mounted" ]; then return; fi
	certificate=$(readlink -f $current)
	[ -z "$mounted" ] || stop_containers raven-agent
}

stop_containers() { for container in $(cri ps -q --name "^$1\$"); do cri stop "$container"; done; }

cri() { /usr/local/bin/crictl --config /dev/null --runtime-endpoint "$CRI_SOCKET" "$@" 2>/dev/null; }

# The DNS pods and the API server learn from these files of name servers that came with a later lease.
share_name_servers() {
	read_file "$RESOLV_CONF"
	[ "$text" != "${resolver-unread}" ] || return 0
	resolver=$text
	servers=$(awk '$1 == "nameserver" && $2 ~ /^[0-9a-fA-F.:]+$/ && $2 != own && n++ < 3 { printf " %s", $2 }' own="$CLUSTER_DNS" "$RESOLV_CONF" 2>/dev/null)
	[ -z "$CLUSTER_DNS" ] || rewrite $run/forward.conf "${servers:+forward .}$servers"
	[ -z "$RAVEN_DNS" ] || rewrite $run/api-resolv.conf "$(echo "nameserver $RAVEN_DNS" && cat "$RESOLV_CONF" && printf '\noptions ndots:0')"
}

dns_is_listening() {
	: "${dns_socket=$(echo "$CLUSTER_DNS" | awk -F . '{ printf " %02X%02X%02X%02X:0035 00000000:0000 ", $4, $3, $2, $1 }')}"
	contains /proc/net/udp "$dns_socket"
}

# Traffic that is not tracked escapes kube-proxy, so the cluster's DNS address can be the node's own.
take_dns() {
	set -- "ip daddr $CLUSTER_DNS notrack; ip saddr $CLUSTER_DNS notrack" "-d $CLUSTER_DNS -j NOTRACK" "-s $CLUSTER_DNS -j NOTRACK"
	ip route replace local "$CLUSTER_DNS" dev lo proto 167 &&
		put_rules raw OUTPUT YURTFLEET-KEEP-DNS-OUT "$@" && put_rules raw PREROUTING YURTFLEET-KEEP-DNS-IN "$@"
}

release_dns() {
	drop_rules raw PREROUTING YURTFLEET-KEEP-DNS-IN
	drop_rules raw OUTPUT YURTFLEET-KEEP-DNS-OUT
	ip route delete local "$CLUSTER_DNS" dev lo proto 167 2>/dev/null || true
}

# keep_rules DNS also puts back what a reload of the firewall took away.
keep_rules() {
	begin_finding
	routes_are_intact=true hub_is_closed=false
	route_services replace || routes_are_intact=false
	if has_hub && close_hub; then hub_is_closed=true; fi
	if has_hub && [ -n "$HUB_CACHE" ]; then refuse_recheck; fi
	[ -z "$RAVEN_DNS" ] || close_raven
	if [ -n "$HUB_CACHE" ] && is_holding; then refuse_watch; fi
	if [ "$1" = local ]; then take_dns || routes_are_intact=false; elif [ "$dns" = local ]; then release_dns; fi
	dns=$1
}

all_is_intact() { $routes_are_intact && { $hub_is_closed || ! has_hub; } && rules_are_intact; }

# The next part is yurtfleet-keeper-hold.sh. On a host they are one file, so that no undo can part them.
#{{.Hold}}

dns=cluster
case $1 in
once)
	mkdir -p $run
	restore_hosts
	find_address
	follow_address
	share_name_servers
	keep_rules cluster
	[ -z "$HUB_CACHE" ] || prepare_hold
	exit 0
	;;
watch)
	begin_idling "$@"
	round=0 network_changed=true
	clock_has_leapt # only to learn the time, which is often set within seconds
	while pause 2; do
		round=$((round + 1)) wanted=cluster
		if $network_changed; then
			network_changed=false routes_are_intact=false
			find_address
		fi
		if [ -n "$CLUSTER_DNS" ] && dns_is_listening; then wanted=local; fi
		if [ $wanted != "$dns" ] || { [ $((round % 15)) = 0 ] && ! all_is_intact; }; then keep_rules $wanted; fi
		[ -z "$HUB_CACHE" ] || follow_cloud "$uptime"
		[ $((round % 2)) = 0 ] || continue
		restore_hosts
		share_name_servers
		if follow_address || clock_has_leapt; then restart_node; fi
		stand_in_for_flannel
		follow_certificate
	done
	;;
close-hub) close_hub ;;
clear-sandboxes) CRI_SOCKET=$2 && clear_sandboxes ;;
stop)
	[ -z "$HUB_CACHE" ] || release_endpoints
	[ -z "$CLUSTER_DNS" ] || release_dns
	route_services delete
	;;
esac
