# shellcheck shell=sh
# The container runtime. ENDPOINT is a CRI socket as a unix:// address.

# cri ENDPOINT ARGUMENTS...
cri() {
	CONTAINER_RUNTIME_ENDPOINT=$1 IMAGE_SERVICE_ENDPOINT=$1 _crictl "$@"
}

_crictl() {
	shift
	/usr/local/bin/crictl --config /dev/null --timeout 30s "$@"
}

# images ENDPOINT ARGUMENTS...: the images that containerd keeps for Kubernetes.
images() { (address=${1#unix://} && shift && ctr --address "$address" --namespace k8s.io images "$@"); }

# import_image ENDPOINT NAME SHA256, pinned against the kubelet's garbage collection,
# since an edge host may have no way to pull it again.
import_image() {
	record image "$2" "$1"
	images "$1" import "$STATE/artifacts/$3" >/dev/null
	images "$1" label "$2" io.cri-containerd.pinned=pinned >/dev/null
}

# alias_image ENDPOINT NAME ALIAS, unless the runtime has ALIAS.
alias_image() {
	if images "$1" list -q | grep -qxF "$3"; then return 0; fi
	record image "$3" "$1"
	images "$1" tag "$2" "$3" >/dev/null
}

# wake_runtime ENDPOINT fails if it will not answer. That is fatal unless the runtime
# is ours, when all its containers and images are about to be deleted with it.
wake_runtime() {
	if cri "$1" version >/dev/null 2>&1; then return 0; fi
	if [ "$1" = unix:///run/containerd/containerd.sock ] && timeout 60 systemctl start containerd.service 2>/dev/null; then return 0; fi
	claimed path | grep -qxF /usr/local/bin/containerd || die "the runtime at $1 does not answer, so its pods and images cannot be removed
hint: start it, and run this again"
	stop_unit kubepods.slice
	systemctl kill --signal KILL containerd.service 2>/dev/null # its shims
	return 1
}

# undo_image NAME ENDPOINT. The CRI has given the image its id as a second name,
# which goes too unless the image has yet another.
undo_image() {
	wake_runtime "$2" || return 0
	images "$2" list | awk -v name="$1" '
		$1 == name { digest = $3; next }
		$1 ~ /^sha256:/ { id[$3] = $1; next }
		{ named[$3] }
		END { if (digest != "") print name, (digest in named ? "" : id[digest]) }' | {
		read -r tag id || exit 0
		images "$2" remove "$tag" ${id:+"$id"} >/dev/null
	}
}

# sandbox_image prints the pause image of containerd 2, which does not tell it through the CRI.
sandbox_image() {
	containerd config dump 2>/dev/null | sed -n "s/^ *sandbox = ['\"]\(.*\)['\"]\$/\1/p"
}

# undo_pods ENDPOINT PRIOR removes every pod that PRIOR does not list.
undo_pods() {
	stop_unit kubelet.service
	wake_runtime "$1" || return 0
	pods=$(cri "$1" pods -q)
	for pod in $pods; do
		# A network that cannot be torn down any more must not block a reset.
		grep -qxF "$pod" "$2" || cri "$1" rmp --force "$pod" >/dev/null 2>&1 &
	done
	wait
	for pod in $pods; do
		grep -qxF "$pod" "$2" || [ -z "$(cri "$1" ps -q --pod "$pod")" ] || die "the runtime would not stop pod $pod"
	done
	stop_unit kubepods.slice
}
