package kubeadm

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// ConfigureControlPlane gives a master's static pods the inventory's settings, and mends their manifests.
func ConfigureControlPlane() node.Step {
	return node.Step{
		Name:   "configure-control-plane",
		Commit: true, // the next master counts on this one
		Check:  checkControlPlane,
		Apply: func(ctx context.Context, n *node.Node) error {
			return n.Cluster.RollOut(ctx, n.Name, func() error { return configureControlPlane(ctx, n) })
		},
		// The journal has brought the old manifests back, and the rest of a rollback needs the API.
		Undo: func(ctx context.Context, n *node.Node) error { return n.RunOnce(ctx, awaitPods(n, components())...) },
	}
}

// outdated lists the components whose settings on this master are not the inventory's.
func outdated(n *node.Node) []component {
	return slices.DeleteFunc(components(), func(part component) bool {
		return part.mark(n.Cluster.ControlPlane()).IsSet(&n.Facts) && (part.name != apiServerName || !needsNewCertificate(n))
	})
}

// drifted lists the components whose manifest was edited or deleted.
func drifted(n *node.Node) []component {
	return slices.DeleteFunc(components(), func(part component) bool { return !n.Facts.HasDrifted(part.manifest()) })
}

func (c component) on(n *node.Node) script.StaticPod {
	return script.StaticPod{Name: c.name, Socket: criSocket(n), Node: n.Name}
}

func referenceManifests(n *node.Node, parts []component) (manifests resource.Group) {
	for _, part := range parts {
		if _, exists := n.Facts.Files[part.manifest()]; exists && n.IsMidUpgrade() { // it may be the new one
			continue
		}
		manifests = append(manifests, resource.ReferenceCopy{Path: part.manifest(), Restore: script.RestoreStaticPod(part.on(n))})
	}
	return manifests
}

func awaitPods(n *node.Node, parts []component) (lines []script.Line) {
	for _, part := range parts {
		lines = append(lines, script.AwaitStaticPod(part.on(n), n.Cluster.ReadyTimeout))
	}
	return lines
}

func checkControlPlane(n *node.Node) playbook.Change {
	c := n.Cluster
	if !n.HasJoined() { // only in a plan. It will join with what the record has
		return playbook.ChangeIf(c.Found.ID != "" && !c.IsControlPlaneRecorded(), "follow the new settings")
	}
	repair := n.ChangeFor(referenceManifests(n, components()))
	var change playbook.Change
	var diffs []playbook.Diff
	for _, part := range outdated(n) {
		change.Restarts = append(change.Restarts, part.name)
		diffs = append(diffs, playbook.Diff{
			Name: "settings of " + part.name, Old: overlay.YAML(n.Facts.Journal.Marks.Settings(part.name)), New: overlay.YAML(part.settings(c.ControlPlane())),
		})
	}
	switch {
	case diffs != nil:
		change.Summary = strings.TrimSuffix("reconfigure "+strings.Join(change.Restarts, ", ")+", "+repair.Summary, ", ")
	case repair.Summary != "":
		change.Summary = repair.Summary
	default:
		return playbook.ChangeIf(!c.IsControlPlaneRecorded(), "record the settings")
	}
	for _, part := range drifted(n) {
		if !slices.Contains(change.Restarts, part.name) {
			change.Restarts = append(change.Restarts, part.name)
		}
	}
	change.Diffs = func(ctx context.Context) ([]playbook.Diff, error) {
		if repair.Diffs == nil {
			return diffs, nil
		}
		repairs, err := repair.Diffs(ctx)
		return append(repairs, diffs...), err
	}
	return change
}

func configureControlPlane(ctx context.Context, n *node.Node) error {
	// Repairs come first and together, since no pod is seen to be ready until the API works.
	if parts := drifted(n); len(parts) > 0 {
		if err := n.Converge(ctx, referenceManifests(n, parts)); err != nil {
			return err
		}
		if err := n.Change(ctx, awaitPods(n, parts)...); err != nil {
			return err
		}
	}
	if parts := outdated(n); len(parts) > 0 {
		if err := regenerate(ctx, n, parts); err != nil {
			return err
		}
	}
	if n.Cluster.IsControlPlaneRecorded() {
		return nil
	}
	if err := publishConfiguration(ctx, n.Cluster, n.Cluster.ControlPlane(), n.AsMaster()); err != nil {
		return err
	}
	return n.Cluster.RecordControlPlane(ctx)
}

func regenerate(ctx context.Context, n *node.Node, parts []component) error {
	users := n.Cluster.ControlPlane()
	written := users
	lines := []script.Line{script.TakeKubeadmConfig()}
	for _, part := range parts {
		if part.name == etcdName {
			membership, err := referenceMembership(ctx, n)
			if err == nil {
				err = self(n).refuseRestart(ctx)
			}
			if err != nil {
				return err
			}
			written.Etcd = overlay.Args(users.Etcd, membership)
		}
		if part.name == apiServerName && (needsNewCertificate(n) || overlay.JSON(n.Facts.Journal.Marks.Settings(part.name)["certSANs"]) != overlay.JSON(part.settings(users)["certSANs"])) {
			lines = append(lines, script.RenewAPICertificate())
		}
		mark := part.mark(users)
		lines = append(lines,
			script.RegenerateStaticPod(part.on(n), n.Cluster.ReadyTimeout, part.phase...),
			mark.Line())
	}
	c := nodeConfig(n)
	c.Cluster = &clusterConfig{TokenDescription: tokenDescription(n), Configuration: clusterConfiguration(n.Cluster, written, n.AsMaster(), asListed(n))}
	if err := n.ChangeWithSecrets(ctx, c.file(), lines...); err != nil || !HasNewPublicAddress(n) {
		return err
	}
	return n.Converge(ctx, resource.Mark{Key: facts.MarkPublicAddress, Value: n.Host.PublicAddress})
}

// HasNewPublicAddress reports whether the inventory gives a master that has joined a new publicAddress.
func HasNewPublicAddress(n *node.Node) bool {
	return n.IsMaster() && n.HasJoined() && n.Host.PublicAddress != "" && n.Host.PublicAddress != n.AsMaster().PublicAddress
}

func asListed(n *node.Node) cluster.Master {
	return cluster.Master{Name: n.Name, Address: n.APIAddress(), PublicAddress: n.Host.PublicAddress}
}

// needsNewCertificate reports whether the API server's certificate lacks a wanted name.
// It checks the certificate itself, as an upgrade or a renewal carries the old names over whatever the settings.
func needsNewCertificate(n *node.Node) bool {
	certificate := n.Facts.APICertificate
	names, _ := overlay.At(n.Cluster.ControlPlane().Kubeadm, "apiServer", "certSANs").([]any)
	return HasNewPublicAddress(n) || (certificate != nil && slices.ContainsFunc(names, func(name any) bool {
		return !slices.Contains(certificate.DNSNames, fmt.Sprint(name)) && certificate.VerifyHostname(fmt.Sprint(name)) != nil
	}))
}

func referenceMembership(ctx context.Context, n *node.Node) (inventory.Args, error) {
	manifest, err := n.Query(ctx, resource.ReadReference(component{name: etcdName}.manifest()))
	if err != nil {
		return nil, err
	}
	return etcdMembership(manifest)
}

// etcdMembership reads the flags with which a member joined. kubeadm would write those of a
// first member, and this one would then found a cluster of its own if it ever lost its data.
func etcdMembership(manifest []byte) (inventory.Args, error) {
	var pod corev1.Pod
	if err := yaml.Unmarshal(manifest, &pod); err != nil {
		return nil, fmt.Errorf("read the reference copy of etcd's manifest: %w", err)
	}
	args := inventory.Args{}
	for _, container := range pod.Spec.Containers {
		for _, flag := range container.Command {
			if name, value, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "="); name == "initial-cluster" || name == "initial-cluster-state" {
				args[name] = value
			}
		}
	}
	return args, nil
}
