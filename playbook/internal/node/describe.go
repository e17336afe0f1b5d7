package node

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// An edit is a text on the host that a resource would replace.
type edit struct {
	name string
	// old prints the present text. The new one is text, or what source prints.
	old, source script.Line
	text        string
	secret      bool
}

// ChangeFor is what Converge would do.
func (n *Node) ChangeFor(resource Resource) playbook.Change {
	p := planOf(&n.Facts, resource)
	change := playbook.Change{Summary: strings.Join(p.changes, ", "), Upload: n.BytesToUpload(p.uploads...), Restarts: p.restarts}
	if len(p.edits) > 0 {
		change.Diffs = func(ctx context.Context) ([]playbook.Diff, error) { return n.diffs(ctx, p.edits) }
	}
	return change
}

// BytesToUpload counts the files that the host's store lacks.
func (n *Node) BytesToUpload(files ...artifact.File) (total int64) {
	for _, file := range files {
		if !n.Facts.Stored[file.SHA256] {
			total += file.Size
		}
	}
	return total
}

func (n *Node) diffs(ctx context.Context, edits []edit) ([]playbook.Diff, error) {
	diffs := make([]playbook.Diff, len(edits))
	var lines []script.Line
	var texts []*string
	read := func(line script.Line, into *string) {
		if !line.IsZero() {
			lines, texts = append(lines, script.Encoded(line)), append(texts, into)
		}
	}
	for i, e := range edits {
		diffs[i] = playbook.Diff{Name: e.name, New: e.text, Secret: e.secret}
		if !e.secret {
			read(e.old, &diffs[i].Old)
			read(e.source, &diffs[i].New)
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
