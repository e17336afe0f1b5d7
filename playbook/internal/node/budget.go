package node

import (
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
