package node

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// Ensure makes a step of a description of what should be on the host; nil means nothing.
func Ensure(name string, want func(*Node) resource.Resource) Step {
	return Step{
		Name:  name,
		Check: func(n *Node) playbook.Change { return n.ChangeFor(want(n)) },
		Apply: func(ctx context.Context, n *Node) error { return n.Converge(ctx, want(n)) },
	}
}

// Stage makes a step that only uploads what a later Ensure will install, while the host has time to spare.
func Stage(name string, want func(*Node) resource.Resource) Step {
	return Step{
		Name: name,
		Check: func(n *Node) playbook.Change {
			files := resource.PlanOf(&n.Facts, want(n)).Uploads
			return playbook.ChangeIf(n.BytesToUpload(files...) > 0 || slices.ContainsFunc(files, n.early.isOnItsWay), "upload ahead of time")
		},
		Apply: func(ctx context.Context, n *Node) error {
			return n.Upload(ctx, resource.PlanOf(&n.Facts, want(n)).Uploads...)
		},
	}
}

// Converge changes what differs from the resource, in one script.
func (n *Node) Converge(ctx context.Context, want resource.Resource) error {
	p := resource.PlanOf(&n.Facts, want)
	if p.Err != nil {
		return p.Err
	}
	if err := n.Upload(ctx, p.Uploads...); err != nil {
		return err
	}
	if err := n.Change(ctx, p.Lines...); err != nil {
		return err
	}
	// The host now has these marks, and they are not worth gathering all facts again.
	marks := map[facts.MarkKey]string{}
	for _, mark := range p.Marks {
		marks[mark.Key] = mark.Value
	}
	n.Facts.Journal.Marks = n.Facts.Journal.Marks.With(marks)
	return nil
}

// ChangeFor describes what Converge would do.
func (n *Node) ChangeFor(want resource.Resource) playbook.Change {
	p := resource.PlanOf(&n.Facts, want)
	change := playbook.Change{Summary: strings.Join(p.Changes, ", "), Uploads: n.Uploads(p.Uploads...), Restarts: p.Restarts}
	if len(p.Edits) > 0 {
		change.Diffs = func(ctx context.Context) ([]playbook.Diff, error) { return n.diffs(ctx, p.Edits) }
	}
	return change
}

// BytesToUpload sums the sizes of the files that the host's store lacks.
func (n *Node) BytesToUpload(files ...artifact.File) (total int64) {
	for _, file := range files {
		if !n.Facts.Stored[file.SHA256] {
			total += file.Size
		}
	}
	return total
}

func (n *Node) diffs(ctx context.Context, edits []resource.Edit) ([]playbook.Diff, error) {
	diffs := make([]playbook.Diff, len(edits))
	var lines []script.Line
	var texts []*string
	read := func(line script.Line, into *string) {
		if !line.IsZero() {
			lines, texts = append(lines, script.Encoded(line)), append(texts, into)
		}
	}
	for i, e := range edits {
		diffs[i] = playbook.Diff{Name: e.Name, New: e.Text, Secret: e.Secret}
		if !e.Secret {
			read(e.Old, &diffs[i].Old)
			read(e.Source, &diffs[i].New)
		}
	}
	output, err := n.Query(ctx, lines...)
	if err != nil {
		return nil, fmt.Errorf("read the files that would change: %w", err)
	}
	answers := strings.Split(string(output), "\n")
	if len(answers) != len(texts)+1 {
		return nil, fmt.Errorf("asked the host for %d files, and got %d", len(texts), len(answers)-1)
	}
	for i, into := range texts {
		text, err := base64.StdEncoding.DecodeString(answers[i])
		if err != nil {
			return nil, fmt.Errorf("read the files that would change: %w", err)
		}
		*into = string(text)
	}
	return diffs, nil
}
