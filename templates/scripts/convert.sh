# shellcheck shell=sh
# Putting a running node behind a hub, and taking it out again.

KUBELET_KEYS=/var/lib/kubelet/pki/kubelet-client-current.pem

# node_facts describe a node, whoever set it up.
node_facts() {
	if [ -f /etc/kubernetes/kubelet.conf ]; then
		sure_fact kubelet-certificate pick $KUBELET_KEYS '/BEGIN CERTIFICATE/,/END CERTIFICATE/p'
		sure_fact kubelet-server pick /etc/kubernetes/kubelet.conf '/^ *server:/ { s/^ *server: *"\{0,1\}\([^" ]*\).*/\1/p; q; }'
	fi
	sure_fact live-kubelet-flags read_file /var/lib/kubelet/kubeadm-flags.env
	sure_fact api-server api_server_address
	[ ! -f /etc/systemd/system/yurthub.service ] || echo unit | fact hub
	[ ! -f /etc/kubernetes/manifests/yurthub.yaml ] || echo pod | fact hub
	(PATH=$PATH:$STATE/tools && command -v crictl >/dev/null) || echo crictl | fact lacks
}

# pick PATH SED-SCRIPT prints nothing for a file that is missing, and fails for one that cannot be read.
pick() { [ ! -f "$1" ] || sed -n "$2" "$1"; }

kubelet_keys() { cat $KUBELET_KEYS; }

# lend_tool NAME SHA256 keeps a program in our own folder, on a host whose programs are someone else's.
lend_tool() {
	mkdir -p "$STATE/tools"
	put "$STATE/tools/$1" 700 <"$STATE/artifacts/$2"
}

# kubelet_uses SECONDS hub|direct waits for the kubelet, and makes sure that it has heeded our edit of its flags.
kubelet_uses() {
	await_kubelet "$1" 1
	pid=$(systemctl show --property MainPID --value kubelet.service)
	case $(tr '\0' '\n' <"/proc/$pid/cmdline" | grep '^--kubeconfig=' | tail -n 1) in
	*=/var/lib/openyurt/kubelet.conf) [ "$2" != hub ] || return 0 ;;
	*) [ "$2" != direct ] || return 0 ;;
	esac
	die "the kubelet does not take its --kubeconfig from /var/lib/kubelet/kubeadm-flags.env
hint: see what overrides it with: systemctl cat kubelet"
}

# containers_using ENDPOINT hub|direct POD-UID... prints "POD-UID ID" for each running container that reaches the API that way.
containers_using() {
	endpoint=$1 wanted=$2
	shift 2
	for pod; do
		containers=$(cri "$endpoint" ps -q --label "io.kubernetes.pod.uid=$pod")
		for container in $containers; do
			[ "$(route_of "$endpoint" "$container")" != "$wanted" ] || echo "$pod $container"
		done
	done
}

# direct_containers ENDPOINT prints the id of each running container that does not go through the hub.
direct_containers() {
	containers=$(cri "$1" ps -q)
	for container in $containers; do
		[ "$(route_of "$1" "$container")" != direct ] || echo "$container"
	done
}

# route_of ENDPOINT CONTAINER prints hub or direct, or nothing if the container has just gone.
route_of() {
	details=$(cri "$1" inspect "$2" 2>/dev/null) || return 0
	case $details in *KUBERNETES_SERVICE_HOST=169.254.2.1*) echo hub ;; *) echo direct ;; esac
}

# stop_containers ENDPOINT ID:SECONDS... stops them side by side, each with its grace period. The kubelet starts them anew.
stop_containers() {
	endpoint=$1 stoppers=
	shift
	drop_emptied_chains "$endpoint"
	for container; do
		cri "$endpoint" stop --timeout "${container#*:}" "${container%:*}" >/dev/null &
		stoppers="$stoppers $!"
	done
	for stopper in $stoppers; do wait "$stopper"; done
}

# drop_emptied_chains ENDPOINT. In nftables mode, kube-proxy empties the chain of an endpoint that has gone, and deletes it at some
# later change. Since 1.33, a new kube-proxy takes any chain that it finds for whole, and would send the API's traffic into an empty one.
drop_emptied_chains() {
	proxies=$(cri "$1" ps -q --name '^kube-proxy$')
	for proxy in $proxies; do
		cri "$1" exec "$proxy" nft list table ip kube-proxy 2>/dev/null | awk '
			$1 == "}" && opened { print opened }
			{ opened = $1 == "chain" && $2 ~ /^endpoint-/ ? $2 : "" }' | while read -r chain; do
			cri "$1" exec "$proxy" nft delete chain ip kube-proxy "$chain" </dev/null || true # it may have gone by now
		done
	done
}

# release_hub STEP... undoes the entries of the hub's steps, by making them the open transaction: if this is cut short, any run finishes it.
# The kubelet has been taken off the hub already, so its own entries only go.
release_hub() {
	[ -f "$JOURNAL" ] || return 0
	entries=$(awk -F '\t' -v steps="$*" '
		BEGIN { split(steps, names, " "); for (i in names) hubs[names[i]] }
		NR == 1 { next }
		!($4 in hubs) { print; next }
		$2 != "kubelet.service" && $2 !~ /\/kubeadm-flags\.env$/ { reopened = reopened $0 "\n" }
		END { printf "%s", reopened }' "$JOURNAL")
	replace_journal "$entries"
	undo open
}

# remove_foreign_hub takes away what yurtadm or yurt-manager installed. The unit goes last, as it shows that there is more to do.
remove_foreign_hub() {
	[ -f /etc/systemd/system/yurthub.service ] || return 0
	systemctl disable --quiet yurthub.service 2>/dev/null || true
	stop_unit yurthub.service
	if has_link hub-dummy0; then ip link delete hub-dummy0; fi
	for path in /var/lib/yurthub /etc/kubernetes/cache /var/lib/openyurt /usr/local/bin/yurthub \
		/etc/systemd/system/yurthub.service.d /etc/systemd/system/yurthub.service; do
		remove "$path"
	done
	systemctl daemon-reload
	systemctl reset-failed yurthub.service 2>/dev/null || true
}

# packaged_files prints "PACKAGE<tab>PATH" for each of a node's programs and units that dpkg or rpm owns.
packaged_files() {
	{
		for program in kubelet kubeadm kubectl crictl containerd runc crio; do command -v $program || true; done
		for unit in kubelet containerd crio; do systemctl show --property FragmentPath --property DropInPaths --value $unit.service; done | tr ' ' '\n'
		printf '%s\n' /etc/containerd/config.toml /etc/default/kubelet /etc/sysconfig/kubelet /opt/cni/bin/loopback
	} | while read -r path; do
		[ -f "$path" ] || continue
		# dpkg knows a file by the name in its package, which may be from before /lib became a link into /usr.
		package=$(dpkg-query --search "$path" "${path#/usr}" 2>/dev/null | sed -n '/^diversion/d; s/: .*//p' | head -n 1)
		[ -n "$package" ] || package=$(rpm --query --file --queryformat '%{NAME}' "$path" 2>/dev/null) || continue
		printf '%s\t%s\n' "$package" "$path"
	done
}
