# shellcheck shell=sh
# The rule by which a master's API server refuses the nodes on the denylist. ENDPOINT is the CRI socket.
# These files follow the cluster's record, and no transaction: a rollback must not let a node in again.

DENYLIST=/etc/kubernetes/pki/denylist

denylist_facts() { printf '%s\n' "$DENYLIST/authorization.yaml" "$DENYLIST/webhook.conf" "$DENYLIST/revoked" | describe_files | fact file; }

# put_denylist ENDPOINT NODE PROOF RULE WEBHOOK puts the earlier rule back unless the new one is seen to work.
# PROOF is a name that only the new rule lists.
put_denylist() {
	[ -f /etc/kubernetes/pki/ca.key ] || return 0 # it is no master yet, and gets the rule as it joins
	mkdir -p "$DENYLIST"
	earlier=$(denylist_file authorization.yaml)
	printf '%s' "$5" | put "$DENYLIST/webhook.conf" 600
	printf '%s' "$4" | put "$DENYLIST/authorization.yaml" 600
	flush_folder "$DENYLIST"
	# An API server that does not run with the rule now reads it as it starts. One that misses the change looks again within a minute.
	if ! runs_with_denylist "$1" || await_denylist 75 "$2" "$3" /version; then return 0; fi
	[ -z "$earlier" ] || printf '%s\n' "$earlier" | put "$DENYLIST/authorization.yaml" 600
	die "the new denylist does not work, so the earlier one is back: $trouble"
}

denylist_file() { [ ! -f "$DENYLIST/$1" ] || cat "$DENYLIST/$1"; }

runs_with_denylist() {
	grep -qsF -- "--authorization-config=$DENYLIST/" "$(manifest_of kube-apiserver)" && [ -n "$(containers_of kube-apiserver "$1")" ]
}

# await_denylist SECONDS NODE PROOF PATH waits until this API server refuses PROOF, and gives PATH to its own node. Else $trouble says why not.
await_denylist() {
	deadline=$(($(uptime_seconds) + $1))
	until check_denylist "$2" "$3" "$4"; do
		case $trouble in "it refuses $2 too") return 1 ;; esac
		[ "$(uptime_seconds)" -lt "$deadline" ] || return 1
		sleep 0.5
	done
}

check_denylist() {
	if ! trouble=$(ask_as_node "$1" "$3"); then
		# If the administrator is refused too, it may not pose as a node, and that error does not say why.
		case $trouble$(ask_own_api "$3") in *on-the-denylist*) trouble="it refuses $1 too" ;; esac
		return 1
	fi
	trouble="the API server has not loaded it"
	ask_as_node "$2" "$3" | grep -q on-the-denylist || return 1
	ask_as_node "$1" "$3" >/dev/null # the first answer may have come from the earlier rule
}

# ask_as_node NAME PATH
ask_as_node() { ask_own_api "$2" --as "system:node:$1" --as-group system:nodes; }

# ask_own_api PATH [FLAG]... asks this master's own API server.
ask_own_api() {
	/usr/local/bin/kubectl --kubeconfig /etc/kubernetes/admin.conf --server "https://$(api_server_address)" --request-timeout 5s get --raw "$@" 2>&1
}

# end_watches ENDPOINT NODE PROOF SECONDS REVOKED restarts the API server, which authorises a watch only as it begins.
# The file "revoked" then lists the nodes that can have none open here.
end_watches() {
	containers=$(containers_of kube-apiserver "$1") || containers_are_unknown "$1"
	for container in $containers; do cri "$1" stop --timeout 1 "$container" >/dev/null; done
	# The kubelet takes one that has exited for a crash, and would wait longer at each restart.
	for container in $(containers_of kube-apiserver "$1" --state exited); do
		cri "$1" rm "$container" >/dev/null 2>&1 || true # the kubelet may have been quicker
	done
	await_denylist "$4" "$2" "$3" /readyz || die "the API server does not work after its restart: $trouble"
	printf '%s' "$5" | put "$DENYLIST/revoked" 600
}
