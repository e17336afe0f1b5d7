#!/bin/sh
# Builds the lab's cluster from the folder stage, host by host, as a careful administrator would.
# Arguments: the master, then the workers. Run it in the lab's folder, with helm and kubectl on PATH.
set -eu
master=$1
shared="-F ssh_config -o ControlMaster=auto -o ControlPersist=60 -o ControlPath=$ANSIBLE_HOME/%n"

# shellcheck disable=SC2086,SC2029 # several options, and a command for the host
on() { ssh $shared "$1" "sudo sh -ec '$2'"; }

prepare() {
	# shellcheck disable=SC2086 # several options
	tar -C "stage/$1" -chf - . | ssh $shared "$1" sudo tar -C / -xf - --no-overwrite-dir
	# shellcheck disable=SC2016 # the host expands it
	on "$1" 'sysctl --quiet --load /etc/sysctl.d/k8s.conf; systemctl daemon-reload; systemctl enable --quiet kubelet
		systemctl enable --quiet --now containerd yurtfleet-bridge
		for image in /var/tmp/images/*; do ctr -n k8s.io images import $image; done'
}

give_network() {
	kubectl wait "node/$1" --for create --timeout 4m
	range=$(kubectl wait "node/$1" --for 'jsonpath={.spec.podCIDR}' --timeout 4m -o 'jsonpath={.spec.podCIDR}')
	on "$1" "sed s,POD-RANGE,$range, /var/tmp/bridge.conflist >/etc/cni/net.d/10-bridge.conflist"
}

prepare "$master"
on "$master" 'kubeadm init --config /var/tmp/kubeadm.yaml'
on "$master" 'cat /etc/kubernetes/admin.conf' >"$KUBECONFIG"
# A yurt-manager that starts before kube-proxy can stall for two minutes.
kubectl --namespace kube-system rollout status daemonset kube-proxy --timeout 4m
helm install yurt-manager stage/yurt-manager --namespace kube-system --values stage/values.yaml
give_network "$master"
kubectl --namespace kube-system rollout status deployment yurt-manager --timeout 4m
# Its webhook answers a moment after it is ready.
until kubectl apply --filename stage/pools.yaml; do sleep 0.5; done
helm install yurthub stage/yurthub --namespace kube-system --values stage/values.yaml

shift
for worker; do
	prepare "$worker"
	on "$worker" "$(on "$master" 'kubeadm token create --ttl 15m --print-join-command') --ignore-preflight-errors SystemVerification"
	give_network "$worker"
	on "$worker" 'systemctl enable --quiet --now yurthub; sh /var/tmp/route-kubelet.sh'
	kubectl --namespace kube-system delete pod --selector k8s-app=kube-proxy --field-selector "spec.nodeName=$worker"
	until kubectl --namespace kube-system wait pod --selector k8s-app=kube-proxy --field-selector "spec.nodeName=$worker" --for condition=Ready; do sleep 0.5; done
	kubectl wait "node/$worker" --for condition=Ready --timeout 4m
done
kubectl annotate nodes --selector openyurt.io/is-edge-worker=true node.openyurt.io/autonomy-duration=0s
kubectl --namespace kube-system wait deployment coredns --for condition=Available --timeout 4m
