# The steps of cluster.sh, on all hosts at once. Run it as that script is run, with the folder in the variable stage.
- hosts: all
  become: true
  tasks:
    - name: Copy programs, images and settings
      copy: {src: "{{ stage }}/{{ inventory_hostname }}/", dest: /, mode: "0755"}
    - name: Set the sysctls
      command: sysctl --load /etc/sysctl.d/k8s.conf
    - name: Enable the kubelet
      systemd: {name: kubelet, enabled: true, daemon_reload: true}
    - name: Start the runtime and the bridge
      systemd: {name: "{{ item }}", enabled: true, state: started}
      loop: [containerd, yurtfleet-bridge]
    - name: Import the images
      shell: set -e; for image in /var/tmp/images/*; do ctr -n k8s.io images import $image; done

- hosts: master-*
  become: true
  tasks:
    - name: Start the control plane
      command: kubeadm init --config /var/tmp/kubeadm.yaml
    - name: Fetch the kubeconfig
      fetch: {src: /etc/kubernetes/admin.conf, dest: "{{ lookup('env', 'KUBECONFIG') }}", flat: true}
    - name: Wait for the master's kube-proxy
      command: kubectl --namespace kube-system rollout status daemonset kube-proxy --timeout 4m
      <<: &here {delegate_to: localhost, become: false}
    - name: Install yurt-manager
      command: helm install yurt-manager {{ stage }}/yurt-manager --namespace kube-system --values {{ stage }}/values.yaml
      <<: *here
    - &find_range
      name: Wait for the pod range
      shell: >
        kubectl wait node/{{ inventory_hostname }} --for create --timeout 4m >&2 &&
        kubectl wait node/{{ inventory_hostname }} --for jsonpath={.spec.podCIDR} --timeout 4m -o jsonpath={.spec.podCIDR}
      register: pod_range
      <<: *here
    - &give_network
      name: Give it a network
      shell: sed s,POD-RANGE,{{ pod_range.stdout }}, /var/tmp/bridge.conflist >/etc/cni/net.d/10-bridge.conflist
    - name: Wait for yurt-manager
      command: kubectl --namespace kube-system rollout status deployment yurt-manager --timeout 4m
      <<: *here
    - name: Make the pools
      command: kubectl apply --filename {{ stage }}/pools.yaml
      <<: [*here, &insist {register: tried, until: tried.rc == 0, retries: 60, delay: 1}]
    - name: Install the hubs' chart
      command: helm install yurthub {{ stage }}/yurthub --namespace kube-system --values {{ stage }}/values.yaml
      <<: *here
    - name: Make a token
      command: kubeadm token create --ttl 15m --print-join-command
      register: join

- hosts: all:!master-*
  become: true
  tasks:
    - name: Join
      command: "{{ hostvars['master-1'].join.stdout }} --ignore-preflight-errors SystemVerification"
    - *find_range
    - *give_network
    - name: Start the hub
      systemd: {name: yurthub, enabled: true, state: started}
    - name: Route the kubelet through it
      command: sh /var/tmp/route-kubelet.sh
    - name: Restart kube-proxy
      command: kubectl --namespace kube-system delete pod --selector k8s-app=kube-proxy --field-selector spec.nodeName={{ inventory_hostname }}
      <<: *here
    - name: Wait for kube-proxy
      command: kubectl --namespace kube-system wait pod --selector k8s-app=kube-proxy --field-selector spec.nodeName={{ inventory_hostname }} --for condition=Ready
      <<: [*here, *insist]
    - name: Wait for the node
      command: kubectl wait node/{{ inventory_hostname }} --for condition=Ready --timeout 4m
      <<: *here
    - name: Grant autonomy
      command: kubectl annotate nodes --selector openyurt.io/is-edge-worker=true node.openyurt.io/autonomy-duration=0s
      run_once: true
      <<: *here
    - name: Wait for CoreDNS
      command: kubectl --namespace kube-system wait deployment coredns --for condition=Available --timeout 4m
      run_once: true
      <<: *here
