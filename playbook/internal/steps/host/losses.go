package host

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/custom"
)

// setAsideFolder holds the user's edited files after a reset, in a folder for each reset that is named by its time.
const setAsideFolder = "/var/lib/yurtfleet-set-aside"

// DescribeLosses lists what a reset would delete of the user's own on the host, and which files it would leave.
// A check that fails is reported too.
func DescribeLosses(ctx context.Context, n *node.Node) (notes []string) {
	note := func(text string, items []string) {
		if len(items) > 0 {
			notes = append(notes, text+": "+strings.Join(items, ", "))
		}
	}
	if n.Facts.Journal.Damage != "" {
		notes = append(notes, "its journal is damaged, so it is wiped like a foreign host, and some of yurtfleet's programs and settings may stay")
	}
	if runtime, err := n.FindRuntime(); err == nil && runtime.Ours && n.Facts.Units[node.ContainerdUnit].Installed {
		containers, err := linesOf(ctx, n, script.UsersContainers(runtime.Socket))
		if err != nil {
			notes = append(notes, "containerd goes with all that it holds, and did not tell whether any container is your own")
		}
		note("containerd goes, and with it your own containers", containers)
	}
	if len(n.Facts.Journal.FilesOf(custom.FilesSet)) == 0 {
		return notes
	}
	kept, err := linesOf(ctx, n, script.LoginFiles(n.LoginUser()))
	if err != nil {
		notes = append(notes, "which files the login depends on is unknown: "+err.Error())
	}
	note("these files stay as they are, since the login may depend on them", kept)
	edited := slices.DeleteFunc(custom.EditedFiles(n), func(path string) bool { return slices.Contains(kept, path) })
	note("these files were edited on the host, and are set aside in "+setAsideFolder, edited)
	return notes
}

func linesOf(ctx context.Context, n *node.Node, line script.Line) ([]string, error) {
	output, err := n.Query(ctx, line)
	return strings.FieldsFunc(string(output), func(r rune) bool { return r == '\n' }), err
}

// preserveUserFiles returns the lines that save the login's files, and the user's edits, from a reset.
func preserveUserFiles(n *node.Node) []script.Line {
	lines := []script.Line{script.KeepLoginFiles(n.LoginUser())}
	if edited := custom.EditedFiles(n); len(edited) > 0 {
		folder := setAsideFolder + "/" + time.Now().UTC().Format("20060102-150405")
		lines = append(lines, script.SetAside(folder, edited...))
	}
	return lines
}
