#!/bin/sh
# Written by yurtfleet. Usage: INTERFACE POD-RANGE
#
# Every host takes the whole pod range to be on its local network, and answers
# ARP for its own pods. So no host needs to know of any other. The loop puts
# back what a link flap or a firewall reload took away.
interface=$1 pods=$2

nat() { iptables -w -t nat "$@"; }

while :; do
	echo 1 >"/proc/sys/net/ipv4/conf/$interface/proxy_arp"
	echo 0 >"/proc/sys/net/ipv4/neigh/$interface/proxy_delay"
	ip route replace "$pods" dev "$interface" 2>/dev/null
	if ! nat -C POSTROUTING -s "$pods" ! -d "$pods" -j YURTFLEET-MASQUERADE 2>/dev/null; then
		nat -N YURTFLEET-MASQUERADE 2>/dev/null || nat -F YURTFLEET-MASQUERADE
		nat -A YURTFLEET-MASQUERADE -j MASQUERADE
		nat -A POSTROUTING -s "$pods" ! -d "$pods" -j YURTFLEET-MASQUERADE
	fi
	sleep 10
done
