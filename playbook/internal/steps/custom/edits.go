package custom

import (
	"slices"

	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
)

// EditedFiles lists those of the inventory's files that are no longer as we put them on the host.
func EditedFiles(n *node.Node) []string {
	// A journal of format 1 has no digests, so the inventory stands in. A file that it cannot tell of counts as edited.
	wanted, _ := filesOf(n)
	return slices.DeleteFunc(n.Facts.Journal.FilesOf(FilesSet), func(path string) bool {
		found, exists := n.Facts.Files[path]
		put := n.Facts.Journal.Marks.Get(facts.DigestMark(path))
		if i := slices.IndexFunc(wanted.Files, func(f resource.SetFile) bool { return f.Path == path }); put == "" && i >= 0 {
			put = wanted.Files[i].Digest()
		}
		return !exists || found.SHA256 == put
	})
}
