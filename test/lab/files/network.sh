#!/bin/sh
# Sets up the workstation's network namespace: bridge $1 with address $2, and no way out.
set -eu
ip link set lo up
# Unpinned, a bridge's MAC follows its ports, and the hosts' ARP entries go stale.
ip link add "$1" address 02:00:00:00:00:01 type bridge
ip address add "$2" dev "$1"
ip link set "$1" up
# Answer "unreachable" at once, however often: lookups and downloads then fail fast.
echo 1 >/proc/sys/net/ipv4/ip_forward
echo 0 >/proc/sys/net/ipv4/icmp_ratemask
