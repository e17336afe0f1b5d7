#!/usr/bin/env bash
# demo.sh up | down: a real cluster in the lab, and an edge pod that outlives its node's link and power.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/machine.sh

if ! is_root; then
	echo "The lab needs root, so this goes through sudo." >&2
	as_root scripts/demo.sh "$@"
	exit
fi

dir=${YURTFLEET_DEMO_DIR:-/var/lib/yurtfleet-demo}
bin=$PWD/bin
edge='edge-1'
patience=240 # seconds for each wait

say() { printf '\n==> %s\n' "$*"; }

lab() { "$bin/yurtfleet-lab" "$1" --dir "$dir" "${@:2}"; }

yurtfleet() { lab run -- "$bin/yurtfleet" --inventory "$dir/inventory.yaml" "$@"; }

# on HOST COMMAND... goes over the lab's network.
on() {
	lab run -- timeout --foreground 30 ssh -F "$dir/ssh_config" -o BatchMode=yes -o ConnectTimeout=5 "$1" "$(printf '%q ' "${@:2}")"
}

kubectl() { on master-1 kubectl --kubeconfig /etc/kubernetes/admin.conf "$@"; }

# crictl goes through the edge host's console, which needs no network.
crictl() {
	lab console "$edge" -- timeout 30 /usr/local/bin/crictl --config /dev/null \
		--runtime-endpoint unix:///run/containerd/containerd.sock "$@"
}

# await WHAT COMMAND... repeats the command until it succeeds, and prints what it said then.
await() {
	local output deadline=$((SECONDS + patience))
	until output=$("${@:2}" 2>&1 </dev/null); do
		[ "$SECONDS" -lt "$deadline" ] || die "expected $1 within $patience s; the last look gave: $output"
		sleep 1
	done
	[ -z "$output" ] || printf '%s\n' "$output"
}

await_ready() { await "$1 to be Ready" kubectl wait --for=condition=Ready --timeout=20s "$1"; }

running_container() { crictl ps --quiet --state running --name '^web$' 2>/dev/null | grep -m 1 .; }

# ask_pod [OLD] prints the pod's page, unless it is still the container OLD that runs.
ask_pod() {
	local container
	container=$(running_container) && [ "$container" != "${1:-}" ] &&
		crictl exec "$container" wget -q -O - http://127.0.0.1:8080/
}

# reported_anew OLD: a Ready from before the cut proves nothing, so wait for news from the node.
reported_anew() {
	local reported
	reported=$(kubectl get pod web -o 'jsonpath={.status.containerStatuses[0].containerID}') &&
		[[ -n $reported && $reported != *"$1" ]]
}

start_pod() {
	say "Running a web server on $edge"
	await "the default ServiceAccount" kubectl get serviceaccount default >/dev/null
	kubectl apply -f - <<EOF_POD
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  nodeSelector: {kubernetes.io/hostname: $edge}
  containers:
    - name: web
      image: lab.invalid/busybox:1
      imagePullPolicy: Never
      command: [sh, -c, 'echo "Hello from the pod on $edge." >/index.html && exec httpd -f -p 8080 -h /']
EOF_POD
	await_ready pod/web
	kubectl get pod web -o wide
	await "the pod to answer" ask_pod
}

go_offline() {
	local before
	before=$(running_container)
	say "Pulling the network cable of $edge, and then its power"
	lab cut "$edge"
	lab reboot "$edge"

	say "$edge has booted without a network. Waiting at its console for the pod"
	await "the pod to run again offline" ask_pod "$before"
	crictl ps --name '^web$'
	if on "$edge" true 2>/dev/null; then die "$edge answers over the network, so it was not offline"; fi
	echo "The pod runs again, from yurthub's cache, and $edge still cannot be reached."

	say "Plugging the cable back in"
	lab heal "$edge"
	await "$edge to report the pod's new container" reported_anew "$before"
	await_ready "node/$edge"
	await_ready pod/web
}

advise() {
	local run
	run="${SUDO_USER:+sudo }$(printf '%q run --dir %q --' "$bin/yurtfleet-lab" "$dir")"
	cat <<EOF_ADVICE

To look around:
  $run $(printf '%q status -i %q' "$bin/yurtfleet" "$dir/inventory.yaml")
  $run ssh -F $(printf %q "$dir/ssh_config") master-1 kubectl --kubeconfig /etc/kubernetes/admin.conf get pods -A -o wide
  $run ssh -F $(printf %q "$dir/ssh_config") $edge
To clean up:
  make demo-down${YURTFLEET_DEMO_DIR:+ YURTFLEET_DEMO_DIR=$(printf %q "$dir")}
EOF_ADVICE
}

up() {
	need_lab
	say "Booting four bare hosts in $dir"
	lab down
	lab up --upstream --masters 1 --cloud 1 --edge 2
	trap 'echo "The demo failed, and the lab is still up."; advise' EXIT

	say "yurtfleet apply"
	yurtfleet apply --timeout 20m
	start_pod
	local verdict="This is an OpenYurt cluster, and its edge pod came back from a power cut while offline."
	if grep -Eq '^ *openyurt: *none' "$dir/inventory.yaml"; then
		verdict="This is plain Kubernetes, NOT OpenYurt, whose files could not be had. The offline part was left out.
    To see it, set YURTFLEET_OPENYURT_DIR as docs/lab.md describes."
	else
		go_offline
	fi
	say "yurtfleet status"
	await "a healthy fleet" yurtfleet status --timeout 30s

	trap - EXIT
	say "$verdict"
	advise
}

case ${1:-} in
up) up ;;
down) lab down ;;
*) die "usage: $0 up | down" ;;
esac
