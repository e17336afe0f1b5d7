#!/bin/sh
# This CoreDNS predates the cache's "disable" option, which kubeadm's Corefile uses.
set -eu
if [ "${1-}" = -conf ]; then
	sed '/^[[:space:]]*disable /d' "$2" >/dev/shm/Corefile
	shift 2
	set -- -conf /dev/shm/Corefile "$@"
fi
exec /usr/local/bin/coredns "$@"
