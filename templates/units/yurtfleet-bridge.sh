#!/bin/sh
# Written by yurtfleet. Usage: INTERFACE POD-RANGE
#
# Every host takes the whole pod range to be on its local network, and answers
# ARP for its own pods. So no host needs to know of any other. The loop puts
# back what a link flap or a firewall reload took away.
interface=$1 pods=$2

# The next parts are yurtfleet-idle.sh and yurtfleet-filter.sh.
#{{.}}

# divert TABLE CHAIN TARGET MATCH...: sends what matches to TARGET, by way of a
# chain whose name shows that the rule is ours.
divert() {
	table=$1 chain=$2 target=$3
	shift 3
	if find_rule "$table" "$chain" "$@" -j "YURTFLEET-$target"; then return; fi
	iptables -w -t "$table" -N "YURTFLEET-$target" 2>/dev/null || iptables -w -t "$table" -F "YURTFLEET-$target"
	iptables -w -t "$table" -A "YURTFLEET-$target" -j "$target"
	iptables -w -t "$table" -A "$chain" "$@" -j "YURTFLEET-$target" || return
	find_rule "$table" "$chain" "$@" -j "YURTFLEET-$target"
}

# shellcheck disable=SC2034 # all_found is the filter's
keep_rules() {
	begin_finding
	if divert nat POSTROUTING MASQUERADE -s "$pods" ! -d "$pods" 2>/dev/null; then
		# Docker and ufw drop forwarded packets by default.
		divert filter FORWARD ACCEPT -s "$pods" || all_found=false
		divert filter FORWARD ACCEPT -d "$pods" || all_found=false
	elif ! find_table YURTFLEET-MASQUERADE; then
		all_found=false
		put_table nat POSTROUTING YURTFLEET-MASQUERADE "ip saddr $pods ip daddr != $pods masquerade"
	fi
}

begin_idling "$@"
network_changed=true
while :; do
	echo 1 >"/proc/sys/net/ipv4/conf/$interface/proxy_arp"
	echo 0 >"/proc/sys/net/ipv4/neigh/$interface/proxy_delay"
	if $network_changed && ip route replace "$pods" dev "$interface" 2>/dev/null; then network_changed=false; fi
	rules_are_intact || keep_rules
	pause 10
done
