package kubeadm

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/templates"
)

const patchFolder = "/run/yurtfleet/kubeadm.patches"

// upgradeConfig is the data of configs/kubeadm-upgrade.yaml.
type upgradeConfig struct {
	Version, Patches, Timeout string
	IgnorePreflightErrors     []string
}

func upgradeFile(n *node.Node, patches string) []byte {
	return secretFile(configPath, []byte(templates.Render("configs/kubeadm-upgrade.yaml", upgradeConfig{
		Version: "v" + n.Cluster.Spec.Kubernetes, Patches: patches, Timeout: n.Cluster.ReadyTimeout.String(),
		// That check's Job may land on any node, also one that is cut off.
		IgnorePreflightErrors: ignoredChecks(n, "CreateJob"),
	})))
}

func needsKubeadm(n *node.Node) bool {
	return n.HasJoined() && artifact.IsOlder(n.Facts.Journal.Marks.Kubeadm, n.Cluster.Spec.Kubernetes)
}

// saveUpgradedReferences returns the lines that save kubeadm's new files as reference copies, and record the version.
func saveUpgradedReferences(n *node.Node) []script.Line {
	return append(script.Each(script.SaveReference, generatedFiles(n)...), script.Mark(string(facts.MarkKubeadm), n.Cluster.Spec.Kubernetes))
}

// restoreKubeletFiles restores the kubelet's generated files, so that an edit by hand does not become the reference.
func restoreKubeletFiles(n *node.Node) resource.Resource {
	return kubeletReferences(slices.DeleteFunc(n.Facts.ReferencePaths(), func(path string) bool { return !slices.Contains(generatedFiles(n), path) }))
}

// socketAnnotation is where kubeadm kept a node's CRI socket before 1.34.
const socketAnnotation = "kubeadm.alpha.kubernetes.io/cri-socket"

// restoreSocketAnnotation puts the annotation back on a Node that was deleted and has registered again. kubeadm's upgrade fails without it.
func restoreSocketAnnotation(ctx context.Context, n *node.Node) error {
	if object := n.Object(); object == nil || object.Annotations[socketAnnotation] != "" || !artifact.IsOlder(n.Facts.Journal.Marks.Kubeadm, "1.34.0") {
		return nil
	}
	return n.Cluster.API().Nodes.Update(ctx, n.Name, func(object *corev1.Node) {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, socketAnnotation, criSocket(n))
	})
}

// UpgradeWorker has kubeadm rewrite the kubelet's files. The kubelet itself is replaced, and restarted, later.
func UpgradeWorker() node.Step {
	return node.Step{
		Name:      "kubeadm-upgrade",
		Reobserve: true,
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(needsKubeadm(n), "Kubernetes %s", n.Cluster.Spec.Kubernetes)
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			if err := restoreSocketAnnotation(ctx, n); err != nil {
				return err
			}
			// First, so that an undo restarts the kubelet once its files are back.
			if err := n.Change(ctx, script.ClaimUnit(node.KubeletUnit)); err != nil {
				return err
			}
			if err := n.Converge(ctx, restoreKubeletFiles(n)); err != nil {
				return err
			}
			// Not instance-config.yaml: it replaces an annotation of the Node that no rollback brings back.
			lines := slices.Concat(preferLiveMaster(n), script.Each(script.ClaimOld, generatedFiles(n)...), []script.Line{script.UpgradeNode()}, saveUpgradedReferences(n))
			return n.ChangeWithSecrets(ctx, upgradeFile(n, ""), lines...)
		},
	}
}

// BeginMasterUpgrade has kubeadm check all that it can, and then passes the point of no return.
func BeginMasterUpgrade() node.Step {
	return node.Step{
		Name:         "begin-upgrade",
		Irreversible: true,
		Check: func(n *node.Node) playbook.Change {
			return playbook.ChangeIf(needsKubeadm(n) && n.Facts.Journal.Marks.Upgrading != n.Cluster.Spec.Kubernetes, "check the cluster, and pass the point of no return")
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			return n.Cluster.WithMasterLock(ctx, func() error { return beginMasterUpgrade(ctx, n) })
		},
		// A master that joins must get the version that the record has.
		Undo: func(ctx context.Context, n *node.Node) error { return publishSpec(ctx, n, n.Cluster.Recorded()) },
	}
}

func publishSpec(ctx context.Context, n *node.Node, spec cluster.Spec) error {
	return n.Cluster.API().WriteConfig(ctx, "kubeadm-config", "ClusterConfiguration", configurationOf(spec, n.Cluster.RecordedControlPlane(), n.Cluster.CertSANs(n.AsMaster())))
}

func beginMasterUpgrade(ctx context.Context, n *node.Node) error {
	if !n.IsMidUpgrade() {
		if err := n.Converge(ctx, resource.Group{restoreKubeletFiles(n), referenceManifests(n, components())}); err != nil {
			return err
		}
	}
	if err := errors.Join(self(n).requireAllHealthy(ctx, "no master is upgraded"), restoreSocketAnnotation(ctx, n)); err != nil {
		return err
	}
	if err := publishSpec(ctx, n, n.Cluster.Spec); err != nil { // kubeadm takes the images' tags from there
		return err
	}
	if err := n.ChangeWithSecrets(ctx, upgradeFile(n, ""), script.RunKubeadm("upgrade", "apply", "phase", "preflight", "--yes")); err != nil {
		return err
	}
	if err := n.Cluster.Record(ctx); err != nil {
		return err
	}
	return n.Converge(ctx, resource.Mark{Key: facts.MarkUpgrading, Value: n.Cluster.Spec.Kubernetes})
}

// UpgradeMaster has kubeadm replace the static pods. Each master runs "upgrade apply", which bears repeating,
// so it does not matter which of them an interrupted run got to. On the last, it upgrades CoreDNS too.
func UpgradeMaster() node.Step {
	return node.Step{
		Name:         "kubeadm-upgrade",
		Reobserve:    true,
		ForwardOnly:  true,
		Irreversible: true,
		Check: func(n *node.Node) playbook.Change {
			change := playbook.ChangeIf(needsKubeadm(n), "Kubernetes %s", n.Cluster.Spec.Kubernetes)
			for _, part := range components() {
				change.Restarts = append(change.Restarts, part.name)
			}
			return change
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			return n.Cluster.WithMasterLock(ctx, func() error { return upgradeMaster(ctx, n) })
		},
	}
}

func upgradeMaster(ctx context.Context, n *node.Node) error {
	patch, err := membershipPatch(ctx, n)
	if err != nil {
		return err
	}
	lines := slices.Concat([]script.Line{script.UpgradeMaster()}, saveUpgradedReferences(n))
	for _, part := range components() {
		mark := part.mark(n.Cluster.RecordedControlPlane())
		lines = append(lines, mark.Line())
	}
	// In the same script, or a later run could roll the references back behind the manifests.
	if err := n.ChangeAndCommit(ctx, append(upgradeFile(n, patchFolder), patch...), lines...); err != nil {
		return err
	}
	return n.RunOnce(ctx, awaitPods(n, components())...)
}

// membershipPatch adds the flags that etcd joined with. Of two flags of one name, the later counts.
func membershipPatch(ctx context.Context, n *node.Node) ([]byte, error) {
	membership, err := referenceMembership(ctx, n)
	if err != nil {
		return nil, err
	}
	operations := []map[string]string{}
	for _, flag := range overlay.Flags(membership) {
		operations = append(operations, map[string]string{"op": "add", "path": "/spec/containers/0/command/-", "value": flag})
	}
	patch, err := json.Marshal(operations)
	return secretFile(path.Join(patchFolder, "etcd+json.json"), patch), err
}
