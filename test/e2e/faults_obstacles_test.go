//go:build linux

package e2e

import (
	"cmp"
	"fmt"
	"strings"
)

// An obstacle makes one step fail, from outside the product.
type obstacle struct {
	// trap fails a command of the step's, or stalls it for a kill. killTrap, if set, is the better place for that.
	trap, killTrap trap
	// onHost runs on the host beforehand.
	onHost string
	// set and lift run on the master. On a first master, set runs at setAt, or else once its API is up.
	set, lift string
	setAt     trap
	// fields go into the host's entry in the inventory.
	fields string
	// waits is true if the step fails by running out of time.
	waits bool
	// says is a pattern for the host's error.
	says string
}

// A trap is one call of a program that testdata/shim.sh stands in for.
type trap struct {
	program, arguments, condition string
	// early keeps the program from doing its work first.
	early bool
}

func after(program, arguments string) trap { return trap{program: program, arguments: arguments} }
func before(program, arguments string) trap {
	return trap{program: program, arguments: arguments, early: true}
}

// atEntry is where an entry of the journal has just been written, and its change not yet made.
func atEntry(kind, name string) trap {
	return trap{program: "sync", arguments: "/var/lib/yurtfleet", condition: fmt.Sprintf("grep -qs '^%s\t%s' /var/lib/yurtfleet/journal", kind, name)}
}

func onceJoined() trap       { return atEntry("mark", "cluster\t") } // and not cluster-name
func insideKubeadm() trap    { return after("systemctl", "'restart kubelet'") }
func placed(end string) trap { return after("mv", "*"+end) }

// The actions of a trap.
const (
	failing  = "echo 'a fault' >&2; exit 1"
	stalling = "stall"
)

// script sets the trap.
func (p trap) script(action string) string {
	if !p.early {
		action = "real \"$@\"\n" + action + "\nexit"
	}
	return fmt.Sprintf("mkdir -p /var/tmp/traps; cat >/var/tmp/traps/%s <<'TRAP'\ncase $* in %s) if %s && spring; then\n%s\nfi ;; esac\nTRAP\n",
		p.program, p.arguments, cmp.Or(p.condition, "true"), action)
}

// denial's policy also refuses a ConfigMap of its own name, which shows when it is in force.
const denial = `{"apiVersion": "v1", "kind": "List", "items": [
{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicy", "metadata": {"name": %[1]q}, "spec": {
	"failurePolicy": "Ignore",
	"matchConstraints": {"resourceRules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["configmaps", %[2]q]}]},
	"validations": [{"message": "a fault", "expression": %[3]q}]}},
{"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": %[1]q},
	"spec": {"policyName": %[1]q, "validationActions": ["Deny"]}}]}`

// deny has the API refuse the requests for a resource that meet a condition in CEL. Each host may have one such policy.
func deny(host, resource, condition string) obstacle {
	name := "fault-" + host
	base, _, _ := strings.Cut(resource, "/")
	allowed := fmt.Sprintf("request.name != '%s' && !(request.resource.resource == '%s' && %s)", name, base, condition)
	probe := kubectl + "create configmap --dry-run=server " + name + " 2>&1 | grep -q 'a fault'"
	await := func(loop string) string { return "for _ in $(seq 300); do " + loop + " break; sleep 0.2; done" }
	return obstacle{
		set:  kubectl + "create -f - >/dev/null <<'POLICY'\n" + fmt.Sprintf(denial, name, resource, allowed) + "\nPOLICY\n" + await(probe+" &&"),
		lift: kubectl + "delete --ignore-not-found validatingadmissionpolicy,validatingadmissionpolicybinding " + name + "\n" + await(probe+" ||"),
	}
}

func (o obstacle) waiting() obstacle {
	o.waits = true
	return o
}

// otherPool is of the type that no edge host can join.
const otherPool = `{"apiVersion": "apps.openyurt.io/v1beta2", "kind": "NodePool", "metadata": {"name": "other"}, "spec": {"type": "Cloud"}}`

// refuseRemoval lets etcd answer all else, as check-quorum asks it first.
const refuseRemoval = `cat >/usr/local/sbin/crictl <<'SHIM'
#!/bin/sh
case $* in *'member remove'*) ` + failing + ` ;; esac
exec /usr/local/bin/crictl "$@"
SHIM
chmod +x /usr/local/sbin/crictl`

// obstacles has one for each step, by its name. Where a step makes several changes, it comes after some of them.
func obstacles(host, hubDigest string) map[string]obstacle {
	denyNode := func(resource, condition string) obstacle {
		return deny(host, resource, fmt.Sprintf("request.name == '%s' && %s", host, condition))
	}
	neverReady := func(pod string) obstacle {
		return deny(host, "pods/status", fmt.Sprintf("request.name.startsWith('%s')", pod)).waiting()
	}
	const joining = "(has(%[1]s.spec.taints) && %[1]s.spec.taints.exists(t, t.key == 'yurtfleet.io/joining'))"
	all := map[string]obstacle{
		"preflight":           {fields: "nodeIP: 10.77.99.99"},
		"claim-host":          {trap: atEntry("mark", "role")},
		"start-uploads":       {}, // an upload that fails does so in the step that needs it
		"prepare-kernel":      {trap: placed("/99-yurtfleet.conf")},
		"disable-swap":        {trap: placed("/yurtfleet-swapoff.service")},
		"map-api-name":        {trap: after("sync", "/etc/hosts.yurtfleet-new")},
		"install-cni-plugins": {trap: before("mv", "*/cni/bin/loopback")},
		"install-kubernetes":  {trap: before("mv", "*/bin/crictl")},
		"install-kubelet":     {trap: placed("/kubelet.service")},
		"install-runtime":     {trap: after("systemctl", "*'start containerd.service'")},
		"fit-runtime":         {trap: atEntry("mark", "cgroup-driver")},
		"start-keeper":        {trap: after("systemctl", "'restart yurtfleet-keeper.service'")},
		"import-images":       {trap: atEntry("image", "lab.invalid/busybox")},
		"upload-hub":          {trap: before("mv", "*/artifacts/"+hubDigest), onHost: "rm -f /var/lib/yurtfleet/artifacts/" + hubDigest},
		"check-pool":          {fields: "pool: other", set: kubectl + "apply -f - <<'POOL'\n" + otherPool + "\nPOOL"},
		"kubeadm-init":        {trap: onceJoined(), killTrap: insideKubeadm()},
		"kubeadm-join":        {trap: onceJoined(), killTrap: insideKubeadm()},
		"await-pod-range":     denyNode("nodes", "request.operation == 'UPDATE' && has(object.spec.podCIDR)").waiting(),
		"start-bridge":        {trap: placed("/10-yurtfleet.conflist")},
		"start-hub":           {trap: after("systemctl", "'restart yurthub.service'")},
		"trim-lease":          deny(host, "leases", "request.name == '"+host+"' && !request.userInfo.username.startsWith('system:')"),
		"route-kubelet":       {trap: after("systemctl", "'restart kubelet.service'")},
		"route-system-pods":   {trap: atEntry("mark", "routed")},
		"await-ready":         denyNode("nodes/status", "object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')").waiting(),
		"grant-autonomy":      denyNode("nodes", "'node.openyurt.io/autonomy-duration' in object.metadata.annotations"),
		"await-edge-dns":      {}, // it only warns
		"label-node":          denyNode("nodes", "'yurtfleet.io/owned' in object.metadata.annotations"),
		"open-node":           denyNode("nodes", "request.operation == 'UPDATE' && "+fmt.Sprintf(joining, "oldObject")+" && !"+fmt.Sprintf(joining, "object")),

		"place-coredns":        deny(host, "deployments", "request.name == 'coredns' && request.operation == 'UPDATE'"),
		"confine-nodes":        deny(host, "configmaps", "request.name == 'yurtfleet' && has(object.data) && 'openyurt.json' in object.data"),
		"guard-hubs":           deny(host, "configmaps", "request.name == 'yurtfleet' && has(object.data) && object.data.exists(key, object.data[key].contains('slicePolicy'))"),
		"install-edge-dns":     deny(host, "daemonsets", "request.name == 'edge-dns'"),
		"install-yurt-manager": deny(host, "deployments", "request.name == 'yurt-manager'"),
		"await-yurt-manager":   neverReady("yurt-manager"),
		"configure-kube-proxy": deny(host, "configmaps", "request.name == 'kube-proxy'"),
		"await-dns":            neverReady("coredns"),
		"install-hub-chart":    deny(host, "yurtstaticsets", "request.operation != 'DELETE'"),
		"create-pools":         deny(host, "nodepools", "request.operation == 'CREATE'"),

		"drain-node":   denyNode("nodes", "object.spec.unschedulable"),
		"begin-reset":  {trap: after("ln", "*/resetting")},
		"leave-etcd":   {set: refuseRemoval, lift: "rm /usr/local/sbin/crictl", says: "(?s)remove the etcd member.*a fault"},
		"restore-host": {trap: after("rm", "*/usr/local/bin/kubelet")},
		"delete-node":  denyNode("nodes", "request.operation == 'DELETE'"),
		"forget-host":  {trap: before("rm", "*/yurtfleet/resetting")},
	}
	hub := deny(host, "certificatesigningrequests/approval", fmt.Sprintf("object.spec.username == 'system:node:%s' && object.spec.signerName.endsWith('serving')", host)).waiting()
	hub.says = `(?s)its log ends:.*certificate.*request csr-\w+.* is still pending`
	all["await-hub"] = hub
	if strings.HasPrefix(host, "master") { // it gets its range before any policy could be in force
		const manifest = "/etc/kubernetes/manifests/kube-controller-manager.yaml"
		allocate := func(from, to string) string {
			return fmt.Sprintf("sed 's/cidrs=%s/cidrs=%s/' %[3]s >/etc/kubernetes/edited; chmod 600 /etc/kubernetes/edited; mv /etc/kubernetes/edited %[3]s", from, to, manifest)
		}
		// An edit made while kubeadm runs is taken for kubeadm's own, and so is in the reference copy too.
		lift := allocate("false", "true") + "; cp " + manifest + " /var/lib/yurtfleet/kept" + manifest
		all["await-pod-range"] = obstacle{set: allocate("true", "false"), setAt: insideKubeadm(), lift: lift, waits: true}
	}
	return all
}
