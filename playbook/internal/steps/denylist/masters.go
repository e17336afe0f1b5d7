package denylist

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/overlay"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

const apiServerName = "kube-apiserver"

// A Master is one that can take the rule. Other hosts' steps may use it while its own run.
type Master struct {
	node      *node.Node
	apiServer script.StaticPod
}

// MasterOf reads the host's facts, so it is for that host's own steps, or for a decision.
func MasterOf(n *node.Node) Master {
	return Master{n, script.StaticPod{Name: apiServerName, Socket: n.Runtime().Socket, Node: n.Name}}
}

// apiServerArgs are the flags of ours and the user's with which a master runs.
func apiServerArgs(n *node.Node) inventory.Args {
	args := inventory.Args{}
	recorded, _ := overlay.At(n.Facts.Journal.Marks.Settings(apiServerName), "args").(map[string]any)
	for name, value := range recorded {
		args[name] = fmt.Sprint(value)
	}
	return args
}

// Masters are the API servers of one run, for a step that changes the list on all of them.
type Masters struct {
	cluster *cluster.Cluster
	all     []Master
	// stale is true while one of them is known to have another rule.
	stale bool
	// lifted has the entries that this run has taken off, by name. The master lock guards it.
	lifted map[string]cluster.Denylist
	// Gaps says which API servers will not enforce the list, and why.
	Gaps error
}

// Among sorts out the master hosts that have answered. Those that are yet to join count too, as they may have by the time of a change.
func Among(c *cluster.Cluster, hosts []*node.Node, nodes []*corev1.Node) *Masters {
	m := &Masters{cluster: c, lifted: map[string]cluster.Denylist{}}
	if c.Spec.Foreign {
		m.Gaps = errors.New("yurtfleet did not build the cluster, and so cannot give its API servers a rule")
		return m
	}
	for _, n := range hosts {
		if kind := n.Kind(); kind == node.KindOurs || kind == node.KindNew {
			m.all = append(m.all, MasterOf(n))
			m.stale = m.stale || (kind == node.KindOurs && checkRule(n).Summary != "")
		}
	}
	for _, object := range nodes {
		if kube.IsMaster(object) {
			i := slices.IndexFunc(hosts, func(n *node.Node) bool { return n.Name == object.Name })
			if i < 0 {
				m.Gaps = errors.Join(m.Gaps, hint.Add(fmt.Errorf("the master %s is not listed, or does not answer", object.Name),
					"when it does, run: yurtfleet apply --group master"))
			} else {
				m.Gaps = errors.Join(m.Gaps, CheckAble(hosts[i]))
			}
		}
	}
	return m
}

// CheckAble fails for a master whose API server does not read the rule.
func CheckAble(n *node.Node) error {
	switch args := apiServerArgs(n); {
	case n.Kind() != node.KindOurs:
		return fmt.Errorf("yurtfleet did not set up the master %s, and so cannot give it a rule", n)
	case cluster.HasOwnAuthorization(args):
		return hint.Addf(fmt.Errorf("the master %s runs with authorization flags of your own", n),
			"have your configuration refuse the nodes as %s does, or leave those flags out", cluster.RuleFile)
	case !cluster.ReadsDenylist(args):
		return hint.Add(fmt.Errorf("the master %s has not been set up to refuse nodes yet", n), "yurtfleet apply --group master")
	}
	return nil
}

// change edits the list, and gives it to one master after the other. The first that does not take it stops the rest.
func (m *Masters) change(ctx context.Context, edit func(cluster.Denylist) cluster.Denylist) error {
	return m.cluster.WithMasterLock(ctx, func() error {
		m.stale = true
		if err := record(ctx, m.cluster, edit); err != nil {
			return err
		}
		r := ruleOf(m.cluster.Denylist())
		for _, master := range m.all {
			if err := r.put(ctx, master); err != nil {
				return fmt.Errorf("%s: %w", master.apiServer.Node, err)
			}
		}
		m.stale = false
		return nil
	})
}
