package node

import (
	"slices"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/internal/shell"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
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

// A Route is how a file would reach a host.
type Route int

// The routes. A neighbour is told to serve a file when the first host asks for it.
const (
	OverUplink Route = iota
	FromNeighbourFirst
	FromNeighbour
)

// PlanTransfer returns the route of a file, and has the site count on its being taken. So it is only for a run that sends nothing.
func (n *Node) PlanTransfer(upload playbook.Upload) Route {
	isUpload := func(file artifact.File) bool { return file.SHA256 == upload.SHA256 }
	if n.site == nil || !slices.ContainsFunc(n.FetchedArtifacts(), func(a artifact.Artifact) bool { return slices.ContainsFunc(a.Files, isUpload) }) {
		return OverUplink
	}
	file := n.site.sharedFile(upload.SHA256)
	switch from := file.supplier.Load(); {
	case from == nil || from.Node == n:
		file.supplier.Store(&supplier{Node: n})
		return OverUplink
	case from.offers.Add(1) == 1:
		return FromNeighbourFirst
	}
	return FromNeighbour
}

// RouteBytes returns how many bytes of scripts a file takes on each route.
func RouteBytes() map[Route]int {
	const upload, renewal = 6000, 2500 // the transport's script, and the lease's before each offer
	size := func(line script.Line) int { return len(shell.Quote(script.Text(line))) }
	fetch := size(script.FetchOffered("", sitePort, "", 0))
	offer := size(script.Offer("", "", "", sitePort, script.OutlastLease(script.Lease{}), script.ServeOffered()))
	return map[Route]int{OverUplink: upload, FromNeighbourFirst: renewal + offer + fetch, FromNeighbour: fetch}
}
