package plays

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/decide"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/host"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/kubeadm"
)

// A ResetPreview is what a reset is about to destroy.
type ResetPreview struct {
	// Cluster is its name, or "" if neither the inventory nor a host tells it.
	Cluster string
	// LosesEtcd is true if no master stays, so that all that the cluster stores goes.
	LosesEtcd bool
	// Stranded are the Nodes that will be left without a master. If the API does not answer,
	// StrandedUnknown is true, and they are only the inventory's hosts that this reset leaves.
	Stranded        []string
	StrandedUnknown bool
	// Notes tell of the user's own data, and of the files that stay.
	Notes []HostNote
}

// A HostNote is a sentence about one host.
type HostNote struct{ Host, Text string }

// confirm shows what will be lost, and asks. With no one to show it to, the notes are warnings.
func (r *reset) confirm(ctx context.Context) error {
	notes := r.notesOn(ctx, r.Hosts.Selected())
	if r.how.Preview != nil {
		r.how.Preview(r.preview(ctx, notes))
	} else {
		r.warnOf(notes)
	}
	if err := context.Cause(ctx); err != nil || r.how.Confirm == nil {
		return err
	}
	return fleet.Refuse(r.how.Confirm(append(r.Hosts.Selected().Names(), r.how.Nodes...)))
}

func (r *reset) preview(ctx context.Context, notes []HostNote) ResetPreview {
	preview, selected := ResetPreview{Cluster: r.Inventory.Cluster.Name, Notes: notes}, r.Hosts.Selected()
	for _, h := range slices.Concat(r.Hosts.Where((*fleet.Host).IsMember), selected.Answered()) {
		preview.Cluster = cmp.Or(preview.Cluster, h.ClusterName())
	}
	for _, h := range selected.Late() {
		preview.Notes = append(preview.Notes, HostNote{h.String(), "it has not answered yet, so what it holds is unknown"})
	}
	withEtcd := selected.Answered().Where(func(h *fleet.Host) bool { return h.IsMember() || decide.MayBeInEtcd(h) })
	if r.scope.Teardown && len(withEtcd) > 0 {
		preview.LosesEtcd = true
		preview.Stranded, preview.StrandedUnknown = r.stranded(ctx, withEtcd[0])
	}
	return preview
}

// stranded asks the master itself, since a teardown does not connect to the API.
func (r *reset) stranded(ctx context.Context, master *fleet.Host) (nodes []string, unknown bool) {
	objects, err := kubeadm.APIObjects(ctx, master.Node, "nodes")
	for _, object := range objects {
		nodes = append(nodes, strings.TrimPrefix(object, "node/"))
	}
	if err != nil {
		nodes = r.Hosts.Names()
	}
	going := append(r.Hosts.Selected().Answered().Names(), r.how.Nodes...)
	return slices.DeleteFunc(nodes, func(name string) bool { return slices.Contains(going, name) }), err != nil
}

// notesOn asks the hosts that answer what a reset would take of the user's own.
func (r *run) notesOn(ctx context.Context, hosts fleet.Hosts) (notes []HostNote) {
	hosts = hosts.Answered().Where(func(h *fleet.Host) bool { return h.Facts.Journal.Exists && !h.Facts.Resetting })
	texts := make([][]string, len(hosts))
	r.gather.Each(ctx, hosts, func(h *fleet.Host, _ error) { texts[slices.Index(hosts, h)] = host.DescribeLosses(ctx, h.Node) })
	for i, h := range hosts {
		for _, text := range texts[i] {
			notes = append(notes, HostNote{h.String(), r.Cluster.Secrets.Guess(text)})
		}
	}
	return notes
}

func (r *run) warnOf(notes []HostNote) {
	for _, note := range notes {
		r.emit(playbook.Event{Kind: playbook.Warning, Target: note.Host, Message: note.Text})
	}
}
