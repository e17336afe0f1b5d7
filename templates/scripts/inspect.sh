# shellcheck shell=sh
# What preflight asks of a host that has not joined, as facts.sh prints it. Nothing here changes the host.

# inspect ENDPOINT RESOLV-CONF FOLDER...
inspect() {
	listeners | fact listener
	if command -v ip >/dev/null; then sure_fact route ip -4 route show; fi
	sure_fact network addresses
	grep -c '^processor' /proc/cpuinfo | fact cpus
	awk '$1 == "MemTotal:" { print $2 }' /proc/meminfo | fact memory
	cgroup_facts
	cri_state "${1#unix://}" | fact cri
	if grep -qsx 1 /sys/fs/selinux/enforce && labels_containers "$1"; then echo yes | fact confined; fi
	if [ -f "$2" ]; then awk '$1 == "nameserver" { print $2 }' "$2"; else echo absent; fi | fact nameserver
	shift 2
	for folder; do file_system "$folder"; done | fact file-system
	date +%s | fact clock
}

# listeners prints "PROTOCOL HEX-PORT INODE" for each socket that waits for others.
listeners() {
	for table in tcp tcp6 udp udp6; do
		[ ! -r /proc/net/$table ] || awk -v protocol="${table%6}" '
			$4 == (protocol == "tcp" ? "0A" : "07") { sub(/.*:/, "", $2); print protocol, $2, $10 }' /proc/net/$table
	done
}

# socket_owners INODE... prints "INODE PID NAME" for each that some process holds.
socket_owners() {
	# shellcheck disable=SC2012 # one process for all links, where readlink would take one each
	ls -l /proc/[0-9]*/fd /proc/self/fd 2>/dev/null | awk -v wanted=" $* " '
		/^\/proc\// { split($0, parts, "/"); pid = parts[3] }
		$NF ~ /^socket:/ { gsub(/[^0-9]/, "", $NF); if (index(wanted, " " $NF " ")) owner[$NF] = pid == 1 && owner[$NF] ? owner[$NF] : pid }
		END { for (inode in owner) print inode, owner[inode] }' |
		while read -r inode pid; do echo "$inode $pid $(cat "/proc/$pid/comm" 2>/dev/null)"; done
}

cgroup_facts() {
	if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
		echo yes | fact cgroup-v2
		tr ' ' '\n' </sys/fs/cgroup/cgroup.controllers | fact controller
	else
		awk '$3 == "cgroup" { print $4 }' /proc/mounts | tr , '\n' | fact controller
	fi
	# Where both exist, the second only says that the file has moved.
	for path in /boot/firmware/cmdline.txt /boot/cmdline.txt; do
		if [ -f $path ]; then echo $path | fact boot-line && break; fi
	done
}

# cri_state SOCKET prints ok, disabled or error for a containerd, or nothing if it cannot tell.
# One that runs is asked, since its file may have been edited since it started.
cri_state() {
	if [ -S "$1" ] && plugins=$(timeout 20 ctr --address "$1" plugins list 2>/dev/null); then
		printf '%s\n' "$plugins" | awk '
			$1 ~ /^io\.containerd\.cri\./ && $NF == "error" { state = "error" }
			$1 == "io.containerd.grpc.v1" && $2 == "cri" && !state { state = $NF == "skip" ? "disabled" : $NF }
			END { print state ? state : "disabled" }'
	elif [ "$1" = /run/containerd/containerd.sock ] && containerd config dump 2>/dev/null | grep -Eq "^disabled_plugins *=.*[\"'.]cri[\"']"; then
		echo disabled
	fi
}

# labels_containers ENDPOINT: whether the runtime has SELinux confine its containers.
labels_containers() {
	case $1 in
	*crio*) true ;;
	*) containerd config dump 2>/dev/null | grep -q '^ *enable_selinux = true' ;;
	esac
}

# file_system FOLDER prints "DEVICE SIZE-KIB FREE-KIB OPTIONS MOUNT-POINT" of where it is, or would be made.
file_system() {
	existing=$1
	until [ -e "$existing" ]; do existing=$(dirname "$existing"); done
	df -Pk "$existing" | awk '
		NR == 2 {
			while ((getline line <"/proc/mounts") > 0) { split(line, mount, " "); if (mount[2] == $NF) options = mount[4] }
			print $1, $2, $4, (options ? options : "-"), $NF
		}
		END { if (NR < 2) print "unknown" }'
}

# try_connect HOST PORT SECONDS prints why it cannot. Without bash it can only look for a route.
try_connect() {
	if command -v bash >/dev/null; then
		# shellcheck disable=SC2016 # for bash to expand
		timeout "$3" bash -c 'exec 3<>"/dev/tcp/$0/$1"' "$1" "$2" 2>&1 || echo 'timed out'
	else
		ip route get "$1" 2>&1 | grep -i unreachable || true
	fi | sed -n '1 { s/.*: //; p; }'
}
