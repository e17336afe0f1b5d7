package operator

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

// wanted is the spec resolved against the cluster's nodes.
type wanted struct {
	spec    Spec
	nodes   []*corev1.Node
	cluster inventory.Cluster
	// hosts has the nodes that match, by name.
	hosts map[string]inventory.Host
	// defaultHost has the settings for a node that does not match.
	defaultHost inventory.Host
}

// resolve applies the spec to the nodes. It fails if the spec is invalid, by itself or for these nodes. Masters never
// match.
func resolve(spec Spec, nodes []*corev1.Node) (*wanted, error) {
	isCloud, cloudErr := spec.CloudNodes.compile("cloudNodes")
	isEdge, edgeErr := spec.EdgeNodes.compile("edgeNodes")
	errs := []error{cloudErr, edgeErr}
	inPool := make([]matcher, len(spec.Pools))
	for i, pool := range spec.Pools {
		var err error
		inPool[i], err = pool.Nodes.compile(fmt.Sprintf("pools[%d].nodes", i))
		errs = append(errs, err)
	}
	w := &wanted{spec: spec, nodes: nodes, hosts: map[string]inventory.Host{}}
	hostTemplates := map[string]inventory.Host{}
	for _, role := range []inventory.Role{inventory.Cloud, inventory.Edge} {
		var err error
		w.defaultHost, err = w.hostTemplate(role, Pool{Name: string(role)})
		errs = append(errs, err)
	}
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	for _, node := range nodes {
		role := inventory.Edge
		switch cloud, edge := isCloud(node), isEdge(node); {
		case kube.IsMaster(node) || (!cloud && !edge):
			continue
		case cloud && edge:
			return nil, fmt.Errorf("the node %s is in both cloudNodes and edgeNodes", node.Name)
		case cloud:
			role = inventory.Cloud
		}
		pool := Pool{Name: string(role)}
		if i := slices.IndexFunc(inPool, func(matches matcher) bool { return matches(node) }); i >= 0 {
			pool = spec.Pools[i]
		} else if i := slices.IndexFunc(spec.Pools, func(p Pool) bool { return p.Name == pool.Name }); i >= 0 {
			pool = spec.Pools[i]
		}
		hostTemplate, known := hostTemplates[pool.Name]
		if !known {
			var err error
			if hostTemplate, err = w.hostTemplate(role, pool); err != nil {
				return nil, err
			}
			hostTemplates[pool.Name] = hostTemplate
		}
		if hostTemplate.Role != role {
			return nil, fmt.Errorf("the pool %s has both cloud and edge nodes, and a pool has one type", pool.Name)
		}
		w.hosts[node.Name] = hostFor(node, hostTemplate)
	}
	return w, nil
}

// holdsFor reports whether resolve would give the same again, as after a node has only gone offline or come back.
// That spares such a round a test of every node against every pool. It is false for nil.
func (w *wanted) holdsFor(spec Spec, nodes []*corev1.Node) bool {
	return w != nil && reflect.DeepEqual(w.spec, spec) && slices.EqualFunc(w.nodes, nodes, func(old, now *corev1.Node) bool {
		return old.Name == now.Name && maps.Equal(old.Labels, now.Labels) && kube.InternalIP(old) == kube.InternalIP(now)
	})
}

// errorPosition matches the file position that begins an inventory error, which means nothing to a reader of the spec.
var errorPosition = regexp.MustCompile(`(?m)^spec:\d+(:\d+)?: `)

// hostTemplate returns the settings for one pool's hosts. It writes them as an inventory and parses that, so that they get an
// inventory's defaults and validation.
func (w *wanted) hostTemplate(role inventory.Role, pool Pool) (inventory.Host, error) {
	hub := w.spec.YurtHub.Edge
	if role == inventory.Cloud {
		hub = w.spec.YurtHub.Cloud
	}
	type host struct {
		Address  string `json:"address"`
		Pool     string `json:"pool"`
		Autonomy string `json:"autonomy,omitempty"`
	}
	var file struct {
		Cluster struct {
			OpenYurt          string `json:"openyurt,omitempty"`
			RestartContainers string `json:"restartContainers,omitempty"`
			Images            struct {
				Repository string `json:"openyurtRepository,omitempty"`
			} `json:"images"`
			YurtHub struct {
				Args map[string]string `json:"args,omitempty"`
			} `json:"yurthub"`
		} `json:"cluster"`
		SSH struct {
			User string `json:"user"`
			Port int    `json:"port,omitempty"`
			Jump string `json:"jump,omitempty"`
		} `json:"ssh"`
		Pools []string                  `json:"pools"`
		Hosts map[inventory.Role][]host `json:"hosts"`
	}
	file.Cluster.OpenYurt, file.Cluster.RestartContainers = w.spec.OpenYurtVersion, w.spec.RestartContainers
	file.Cluster.Images.Repository, file.Cluster.YurtHub.Args = w.spec.ImageRepository, hub.Args
	file.SSH.User, file.SSH.Port, file.SSH.Jump = cmp.Or(w.spec.SSH.User, "root"), w.spec.SSH.Port, w.spec.SSH.Jump
	file.Pools = []string{pool.Name}
	file.Hosts = map[inventory.Role][]host{
		role: {{Address: "model.invalid", Pool: pool.Name, Autonomy: cmp.Or(pool.Autonomy, hub.Autonomy)}},
	}
	text, _ := json.Marshal(file) // strings and numbers always marshal

	inv, err := inventory.Parse(bytes.NewReader(text), "spec", "/")
	if err != nil {
		return inventory.Host{}, errors.New(errorPosition.ReplaceAllString(err.Error(), ""))
	}
	if inv.Cluster.OpenYurt == inventory.None {
		return inventory.Host{}, errors.New("openyurtVersion cannot be none; to go back to plain Kubernetes, delete the resource")
	}
	w.cluster = inv.Cluster
	return inv.Hosts[0], plays.Check(inv)
}

// hostFor returns the inventory host for a node. Its host key is checked under the node's name, because a node reports
// its own address and could point us at any other host.
func hostFor(node *corev1.Node, hostTemplate inventory.Host) inventory.Host {
	hostTemplate.Name, hostTemplate.Address = node.Name, cmp.Or(kube.InternalIP(node), node.Name)
	hostTemplate.SSH.HostKeyAlias, hostTemplate.SSH.StrictHostKeys = node.Name, true
	return hostTemplate
}

// hubRevision is raised when a release changes the setup of yurthub or its keeper in a way that converted nodes need
// too.
const hubRevision = 2

// stamp returns a digest of the host's settings, which changes whenever the node needs another run.
func (w *wanted) stamp(h inventory.Host) string {
	settings, _ := json.Marshal([]any{hubRevision, w.cluster.OpenYurt, h.Role, h.Pool, h.HubArgs, h.Autonomy}) // plain values
	return fmt.Sprintf("%.8x", sha256.Sum256(settings))
}

// isUpToDate reports whether the node matches the spec and, as far as its Node shows, has the wanted settings.
func (w *wanted) isUpToDate(node *corev1.Node) bool {
	h, matches := w.hosts[node.Name]
	return matches && node.Annotations[stampAnnotation] == w.stamp(h) && node.Labels[kube.PoolLabel] == h.Pool
}
