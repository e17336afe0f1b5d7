#!/bin/sh
# Gives a root shell the same environment on every host.

export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LC_ALL=C
umask 022
# kubeadm would copy any variable of such a name into its manifests.
set -f
for word in $(export -p); do
	case ${word%%=*} in
	[0-9]* | *[!A-Za-z0-9_]*) ;;
	*_[Pp][Rr][Oo][Xx][Yy]) unset "${word%%=*}" ;;
	esac
done
set +f
