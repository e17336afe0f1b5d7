package custom

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

// FilesSet names the inventory's files in the journal.
const FilesSet = "files"

// Files keeps the inventory's files on the host, and gives back those that have left it.
func Files() node.Step {
	return node.Step{
		Name: "put-files",
		Check: func(n *node.Node) playbook.Change {
			set, err := filesOf(n)
			if err != nil {
				return playbook.Change{Summary: "would fail: " + err.Error()}
			}
			return n.ChangeFor(set)
		},
		Apply: putFiles,
	}
}

func putFiles(ctx context.Context, n *node.Node) error {
	set, err := filesOf(n)
	if err != nil {
		return err
	}
	n.BeginCustom()
	if claims := set.UploadClaims(&n.Facts); len(claims) > 0 {
		if err := n.Change(ctx, claims...); err != nil {
			return err
		}
	}
	changesSSHD := slices.ContainsFunc(resource.PlanOf(&n.Facts, set).Changes, func(change string) bool { return strings.Contains(change, "/etc/ssh/sshd_config") })
	if err := n.Converge(ctx, set); err != nil || !changesSSHD {
		return err
	}
	return n.Change(ctx, script.CheckSSHD())
}

func filesOf(n *node.Node) (resource.FileSet, error) {
	set, values := resource.FileSet{Name: FilesSet}, valuesOf(n)
	for _, file := range n.Host.Files {
		filled, err := fill(file, values)
		if err != nil {
			return resource.FileSet{}, err
		}
		set.Files = append(set.Files, filled)
	}
	return set, nil
}

func fill(file inventory.File, values inventory.Values) (resource.SetFile, error) {
	filled := resource.SetFile{Path: file.Path, Mode: file.Mode, Owner: file.Owner, Secret: file.IsSecret()}
	if file.Source == nil {
		var err error
		filled.Content, err = file.Text(values)
		return filled, err
	}
	digest, err := file.Source.SHA256()
	if err != nil {
		return filled, fmt.Errorf("read the source of %s: %w", file.Path, err)
	}
	filled.Upload = &artifact.File{Name: file.Path, Path: file.Source.Path, SHA256: digest, Size: file.Source.Size}
	return filled, nil
}
