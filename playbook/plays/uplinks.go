package plays

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/decide"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/transport"
)

// What a run sends a host besides its files, on average. TestSite holds these against a real run, and logs what arrives.
const (
	bytesPerLogin = 35_000
	bytesPerStep  = 24_000
)

// An Uplink is what Apply would send to the selected hosts of one site, or to one host that has no site.
type Uplink struct {
	Site  string
	Hosts []string
	// Bytes is an estimate. It counts each file compressed, and once unless it is the user's own, and not at all if a neighbour has it.
	Bytes int64
	// Uncompressed is the same before compression. A host without a site gets up to that much over a fast local link.
	Uncompressed int64
	// Unknown are the hosts that Bytes leaves out: they did not answer, failed a check, or must first finish an earlier run's work.
	Unknown []string

	// These two are what crosses it.
	files       []playbook.Upload
	scriptBytes int
}

// A hostUploads has the files of a host's plan, each once. It is nil while the plan is unknown.
type hostUploads map[string]playbook.Upload

func uploadsOf(h *fleet.Host, plan []playbook.Planned) hostUploads {
	if decide.NeedsRecovery(h) {
		return nil
	}
	uploads := hostUploads{}
	for _, step := range plan {
		for _, upload := range step.Uploads {
			uploads[upload.SHA256] = upload
		}
	}
	return uploads
}

// planUplinks lists them in the order of their first hosts.
func (r *run) planUplinks(ctx context.Context) ([]Uplink, error) {
	var uplinks []Uplink
	bySite, routeBytes := map[string]int{}, node.RouteBytes()
	for _, h := range r.Hosts.Selected() {
		site := h.Host.Site
		if _, known := bySite[site]; !known || site == "" {
			bySite[site] = len(uplinks)
			uplinks = append(uplinks, Uplink{Site: site})
		}
		uplinks[bySite[site]].add(h, r.details[h], routeBytes)
	}
	compressed, err := compressedSizes(ctx, uplinks)
	if err != nil {
		return nil, err
	}
	for i, uplink := range uplinks {
		uplinks[i].Bytes, uplinks[i].Uncompressed = int64(uplink.scriptBytes), int64(uplink.scriptBytes)
		for _, file := range uplink.files {
			uplinks[i].Bytes += compressed[file.SHA256]
			uplinks[i].Uncompressed += file.Size
		}
	}
	return uplinks, nil
}

func (u *Uplink) add(h *fleet.Host, details *HostSummary, routeBytes map[node.Route]int) {
	u.Hosts = append(u.Hosts, h.String())
	if details.uploads == nil {
		u.Unknown = append(u.Unknown, h.String())
		return
	}
	u.scriptBytes += bytesPerLogin
	for _, step := range details.Plan {
		if !step.Passive {
			u.scriptBytes += bytesPerStep + step.textBytes
		}
	}
	for _, file := range details.uploads {
		route := h.PlanTransfer(file)
		if u.scriptBytes += routeBytes[route]; route == node.OverUplink {
			u.files = append(u.files, file)
		}
	}
}

// compressedSizes estimates that of each file once, and returns them by their digests.
func compressedSizes(ctx context.Context, uplinks []Uplink) (map[string]int64, error) {
	distinct := map[string]playbook.Upload{}
	for _, uplink := range uplinks {
		for _, file := range uplink.files {
			distinct[file.SHA256] = file
		}
	}
	files := slices.Collect(maps.Values(distinct))
	sizes := make([]int64, len(files))
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(runtime.GOMAXPROCS(0))
	for i, file := range files {
		all.Go(func() (err error) {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			sizes[i], err = transport.CompressedSize(transport.Upload{Source: file.Path, Section: &transport.Section{Offset: file.Offset, Size: file.Size}})
			return err
		})
	}
	if err := all.Wait(); err != nil {
		return nil, fmt.Errorf("estimate the uploads: %w", err)
	}
	byDigest := map[string]int64{}
	for i, file := range files {
		byDigest[file.SHA256] = sizes[i]
	}
	return byDigest, nil
}
