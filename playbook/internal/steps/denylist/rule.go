// Package denylist has the steps that keep removed and revoked nodes out. The cluster's record has
// the list. An admission policy keeps its nodes from registering, and a rule on each master refuses all else.
package denylist

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/templates"
)

const webhookFile = cluster.DenylistFolder + "webhook.conf"

// A rule is a list as an API server reads it.
type rule struct {
	text, webhook resource.File
	// proof is a name that no node can have, and that only this rule lists. Its refusal shows that the rule is loaded.
	proof string
}

func ruleOf(list cluster.Denylist) rule {
	names := list.Workers()
	proof := fmt.Sprintf("PROOF-%.6x", sha256.Sum256([]byte(strings.Join(names, " "))))
	text := templates.Render("configs/authorization.yaml", struct {
		Chunks  [][]string
		Webhook string
	}{cluster.UserChunks(append(names, proof)), webhookFile})
	return rule{
		text:    resource.File{Path: cluster.RuleFile, Content: text, Private: true},
		webhook: resource.File{Path: webhookFile, Content: templates.Render("configs/denylist-webhook.conf", nil), Private: true},
		proof:   proof,
	}
}

func (r rule) files() resource.Group { return resource.Group{r.text, r.webhook} }

func (r rule) put(ctx context.Context, m Master) error {
	return m.node.RunOnce(ctx, script.PutDenylist(m.apiServer, r.proof, r.text.Content, r.webhook.Content))
}

// revokedFile lists the revoked nodes that can have no watch open on a master.
func revokedFile(list cluster.Denylist) resource.File {
	return resource.File{Path: cluster.DenylistFolder + "revoked", Content: strings.Join(list.Revoked, "\n") + "\n", Private: true}
}

// Files are what a new master must have before its API server starts. Nodes that are
// revoked but not recorded yet may still have pods, with tokens that work, so EndWatches is left to do for them.
func Files(n *node.Node) []resource.File {
	r := ruleOf(n.Cluster.Denylist().Without(n.Name))
	if n.Cluster.Found.Spec.Name == "" { // a new cluster has no such pods
		return []resource.File{r.text, r.webhook, revokedFile(n.Cluster.Denylist())}
	}
	return []resource.File{r.text, r.webhook, revokedFile(n.Cluster.RecordedDenylist())}
}

// MissingRule is for a master whose API server cannot start without it. The record is out of reach, so it lists only the inventory's names.
func MissingRule(n *node.Node) (missing resource.Group) {
	r := ruleOf(n.Cluster.Denylist())
	for _, file := range []resource.File{r.text, r.webhook} {
		if _, exists := n.Facts.Files[file.Path]; !exists && cluster.ReadsDenylist(apiServerArgs(n)) {
			missing = append(missing, resource.Prepared{By: script.MakeFolder(cluster.DenylistFolder), Resource: file})
		}
	}
	return missing
}

// listedUser matches a name in a rule. The proof has capitals, and so does not match.
var listedUser = regexp.MustCompile(`system:node:([a-z0-9][a-z0-9.-]*)`)

// On reads the workers' part of the list from a master's files, for a run without the API. It is nil if the master has none.
func On(ctx context.Context, n *node.Node) (*cluster.Denylist, error) {
	text, err := n.Query(ctx, script.DenylistFile("authorization.yaml"))
	if err != nil || len(text) == 0 {
		return nil, err
	}
	var list cluster.Denylist
	for _, match := range listedUser.FindAllStringSubmatch(string(text), -1) {
		list.Removed = append(list.Removed, match[1])
	}
	revoked, err := n.Query(ctx, script.DenylistFile("revoked"))
	return new(list.With(cluster.Denylist{Revoked: strings.Fields(string(revoked))})), err
}

// Write gives a master the rule for the present list. It is proved there, and taken back if it does not work.
func Write() node.Step {
	return node.Step{
		Name:  "write-denylist",
		Check: checkRule,
		Apply: func(ctx context.Context, n *node.Node) error {
			c := n.Cluster
			return c.RollOut(ctx, n.Name, func() error {
				if err := record(ctx, c, unchanged); err != nil {
					return err
				}
				return ruleOf(c.Denylist()).put(ctx, MasterOf(n))
			})
		},
	}
}

func checkRule(n *node.Node) playbook.Change {
	return n.ChangeFor(ruleOf(n.Cluster.Denylist()).files())
}

// EndWatches deletes the revoked Nodes with their pods, and then restarts the master's API server. Nothing else ends a watch.
func EndWatches() node.Step {
	return node.Step{
		Name: "end-watches",
		Check: func(n *node.Node) playbook.Change {
			change := playbook.ChangeIf(LacksRevocations(n), "those of revoked nodes")
			change.Restarts = []string{apiServerName}
			return change
		},
		Apply: func(ctx context.Context, n *node.Node) error {
			c := n.Cluster
			return c.RollOut(ctx, n.Name, func() error {
				if err := settle(ctx, c); err != nil {
					return err
				}
				list := c.Denylist()
				return n.RunOnce(ctx, script.EndWatches(MasterOf(n).apiServer, ruleOf(list).proof, c.ReadyTimeout, revokedFile(list).Content))
			})
		},
	}
}

// LacksRevocations reports whether some revoked node may still have a watch open on the master, if not more.
func LacksRevocations(n *node.Node) bool {
	list := n.Cluster.Denylist()
	return len(list.Revoked) > 0 && cluster.ReadsDenylist(n.Cluster.ControlPlane().APIServer) && n.ChangeFor(revokedFile(list)).Summary != ""
}

// CheckEnforced fails for a master that lets in a node which it could refuse.
func CheckEnforced(n *node.Node) error {
	c := n.Cluster
	if !n.IsMaster() || !n.HasJoined() || len(c.Denylist().Workers()) == 0 || cluster.HasOwnAuthorization(apiServerArgs(n)) {
		return nil
	}
	if checkRule(n).Summary != "" || LacksRevocations(n) || !cluster.ReadsDenylist(apiServerArgs(n)) {
		return hint.Add(errors.New("it does not enforce the denylist, so a removed or revoked node's key works there"), "yurtfleet apply --group master")
	}
	return nil
}
