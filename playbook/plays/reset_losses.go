package plays

import (
	"context"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/playbook"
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
	notes := r.notesOn(ctx, r.selected())
	if r.Preview != nil {
		r.Preview(r.preview(ctx, notes))
	} else {
		r.warnOf(notes)
	}
	if err := context.Cause(ctx); err != nil || r.Confirm == nil {
		return err
	}
	if err := r.Confirm(append(names(r.selected()), r.Nodes...)); err != nil {
		return UsageError{err}
	}
	return nil
}

func (r *reset) preview(ctx context.Context, notes []HostNote) ResetPreview {
	preview := ResetPreview{Cluster: r.Inventory.Cluster.Name, Notes: notes}
	for _, h := range slices.Concat(where(r.hosts, isMember), where(r.selected(), answers)) {
		if preview.Cluster == "" {
			preview.Cluster = h.ClusterName()
		}
	}
	for _, h := range where(r.selected(), func(h *machine) bool { return !h.surveyed }) {
		preview.Notes = append(preview.Notes, HostNote{h.String(), "it has not answered yet, so what it holds is unknown"})
	}
	withEtcd := where(r.selected(), func(h *machine) bool { return isMember(h) || (answers(h) && mayBeInEtcd(h)) })
	if preview.LosesEtcd = r.teardown && len(withEtcd) > 0; preview.LosesEtcd {
		preview.Stranded, preview.StrandedUnknown = r.stranded(ctx, withEtcd[0])
	}
	return preview
}

// stranded asks the master itself, since a teardown does not connect to the API.
func (r *reset) stranded(ctx context.Context, master *machine) (nodes []string, unknown bool) {
	objects, err := kubeadm.APIObjects(ctx, master.Node, "nodes")
	for _, object := range objects {
		nodes = append(nodes, strings.TrimPrefix(object, "node/"))
	}
	if err != nil {
		nodes = names(r.hosts)
	}
	going := append(names(where(r.selected(), answers)), r.Nodes...)
	return slices.DeleteFunc(nodes, func(name string) bool { return slices.Contains(going, name) }), err != nil
}

// notesOn asks the hosts that answer what a reset would take of the user's own.
func (f *fleet) notesOn(ctx context.Context, hosts []*machine) []HostNote {
	hosts = where(hosts, func(h *machine) bool { return answers(h) && h.Facts.Journal.Exists && !h.Facts.Resetting })
	texts := make(map[*machine]*[]string, len(hosts))
	for _, h := range hosts {
		texts[h] = new([]string)
	}
	f.connectEach(ctx, hosts, func(h *machine, _ error) { *texts[h] = host.DescribeLosses(ctx, h.Node) })
	var notes []HostNote
	for _, h := range hosts {
		for _, text := range *texts[h] {
			notes = append(notes, HostNote{h.String(), f.cluster.Secrets.Guess(text)})
		}
	}
	return notes
}

func (f *fleet) warnOf(notes []HostNote) {
	for _, note := range notes {
		f.emit(playbook.Event{Kind: playbook.Warning, Target: note.Host, Message: note.Text})
	}
}
