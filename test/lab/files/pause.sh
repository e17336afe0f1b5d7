#!/bin/sh
# Holds a pod's namespaces and reaps its orphans. kubeadm upgrade probes it with -v.
if [ "${1-}" = -v ]; then
	echo 'pause, as a busybox script'
	exit 0
fi
trap 'exit 0' INT TERM
while :; do
	sleep 86400 &
	wait
done
