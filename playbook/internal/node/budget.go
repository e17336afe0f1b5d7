package node

import (
	"slices"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/playbook"
)

// Uploads lists those of the files that the host's store lacks.
func (n *Node) Uploads(files ...artifact.File) (uploads []playbook.Upload) {
	for _, file := range files {
		if !n.Facts.Stored[file.SHA256] {
			uploads = append(uploads, playbook.Upload{Path: file.Path, SHA256: file.SHA256, Offset: file.Offset, Size: file.Size})
		}
	}
	return uploads
}

// PlanTransfer reports whether the host would get a file over its uplink, and not from a neighbour. The site then counts
// on this host to have the file, so it is only for a run that sends nothing.
func (n *Node) PlanTransfer(upload playbook.Upload) (crossesUplink bool) {
	isUpload := func(file artifact.File) bool { return file.SHA256 == upload.SHA256 }
	if n.site == nil || !slices.ContainsFunc(n.FetchedArtifacts(), func(a artifact.Artifact) bool { return slices.ContainsFunc(a.Files, isUpload) }) {
		return true
	}
	file := n.site.sharedFile(upload.SHA256)
	if from := file.supplier.Load(); from != nil && from.Node != n {
		return false
	}
	file.supplier.Store(&supplier{Node: n})
	return true
}
