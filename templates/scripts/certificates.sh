# shellcheck shell=sh
# Reading and renewing a node's certificates.

HUB_CERTIFICATE=/var/lib/yurthub/pki/yurthub-server-current.pem
MASTER_CERTIFICATES='apiserver apiserver-kubelet-client apiserver-etcd-client front-proxy-client etcd/server etcd/peer etcd/healthcheck-client'
MASTER_KUBECONFIGS='admin.conf super-admin.conf controller-manager.conf scheduler.conf'

# certificates prints "NAME PATH BASE64" for each, and no key.
certificates() {
	for name in ca front-proxy-ca etcd/ca $MASTER_CERTIFICATES; do print_certificate "$(echo "$name" | tr / -)" "/etc/kubernetes/pki/$name.crt"; done
	for name in $MASTER_KUBECONFIGS; do
		[ ! -f "/etc/kubernetes/$name" ] || echo "$name /etc/kubernetes/$name $(kubeconfig_field client-certificate-data <"/etc/kubernetes/$name")"
	done
	print_certificate kubelet "$KUBELET_KEYS"
	print_certificate kubelet-server /var/lib/kubelet/pki/kubelet-server-current.pem
	print_certificate yurthub $HUB_CERTIFICATE
	print_certificate yurthub-client /var/lib/yurthub/pki/yurthub-current.pem
}

print_certificate() { [ ! -f "$2" ] || echo "$1 $2 $(encoded sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' "$2")"; }

kubeconfig_field() { sed -n "s/^ *$1: *//p" | head -n 1; }

# renew_master_certificates NODE renews them without the API, and restarts nothing. It needs take_kubeadm_config first.
renew_master_certificates() {
	for name in $MASTER_CERTIFICATES; do
		claim_old "/etc/kubernetes/pki/$name.crt"
		claim_old "/etc/kubernetes/pki/$name.key"
	done
	for name in $MASTER_KUBECONFIGS; do claim_old "/etc/kubernetes/$name"; done
	claim_unit kubelet.service
	call_kubeadm certs renew all
	(umask 077 && /usr/local/bin/kubeadm kubeconfig user --config "$RUN/kubeadm.yaml" --client-name "system:node:$1" --org system:nodes >"$RUN/kubeadm.node")
	for field in client-certificate-data client-key-data; do kubeconfig_field $field <"$RUN/kubeadm.node" | base64 -d; done | put_kubelet_keys
}

# put_kubelet_keys reads a certificate and its key. The kubelet can rotate only a link.
put_kubelet_keys() {
	claim_path "${KUBELET_KEYS%/*}/kubelet-client-yurtfleet.pem"
	claim_path "$KUBELET_KEYS"
	put "${KUBELET_KEYS%/*}/kubelet-client-yurtfleet.pem" 600
	ln -sfn "${KUBELET_KEYS%/*}/kubelet-client-yurtfleet.pem" "$KUBELET_KEYS"
}

# renew_hub_certificate restarts the hub without its certificate, so that it asks for a new one.
renew_hub_certificate() {
	claim_unit yurthub.service
	claim_path $HUB_CERTIFICATE
	rm -f $HUB_CERTIFICATE
	systemctl restart yurthub.service
	hasten_hub
}

# restart_static_pod NAME ENDPOINT. The kubelet starts it anew.
restart_static_pod() {
	containers=$(containers_of "$1" "$2") || containers_are_unknown "$2"
	for container in $containers; do cri "$2" stop --timeout 5 "$container" >/dev/null; done
}
