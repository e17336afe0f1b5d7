package node

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
)

const (
	// sitePort is where a host serves artifacts to its neighbours.
	sitePort = 10280
	// maxFetchFailures is how often a host may fail to fetch from a neighbour, before it stops trying.
	maxFetchFailures = 2
	// maxStreams is how many files a host sends at a time, so that each arrives within its deadline on a slow network too.
	maxStreams = 4
)

// A Site is hosts that share an uplink. The first that needs an artifact gets it from the workstation, and the others from that one.
type Site struct {
	files sync.Map // SHA-256 to *sharedFile
}

// A sharedFile is an artifact that the hosts of a site pass to each other.
type sharedFile struct {
	// uploading is held while the file crosses the uplink.
	uploading *semaphore.Weighted
	supplier  atomic.Pointer[supplier]
}

// A supplier has a file at path, and can be reached at ip.
type supplier struct {
	*Node
	ip, path string
	// offers counts the times that it has been told to serve the file.
	offers atomic.Int32
}

// A siteState is a node's state as a sender and receiver within its site. Other nodes' goroutines use it too.
type siteState struct {
	supplies, cannotServe atomic.Bool
	fetchFailures         atomic.Int32
	offering, streams     *semaphore.Weighted
}

// JoinSite adds the node to a site. Call it before the node's steps start.
func (n *Node) JoinSite(site *Site) {
	n.site, n.siteState.offering, n.siteState.streams = site, semaphore.NewWeighted(1), semaphore.NewWeighted(maxStreams)
}

func (s *Site) sharedFile(sum string) *sharedFile {
	p, _ := s.files.LoadOrStore(sum, &sharedFile{uploading: semaphore.NewWeighted(1)})
	return p.(*sharedFile)
}

// ShareWithSite lets the neighbours have the artifacts that the host has from earlier runs. It changes nothing until one asks.
func (n *Node) ShareWithSite() {
	if n.site == nil || !n.IsManaged() {
		return
	}
	// Only artifacts are ever asked for, so it does not matter what else is listed.
	share := func(sum, path string) {
		if n.site.sharedFile(sum).supplier.CompareAndSwap(nil, &supplier{Node: n, ip: n.IP(), path: path}) {
			n.siteState.supplies.Store(true)
		}
	}
	for sum := range n.Facts.Stored {
		share(sum, storePath(sum))
	}
	for path, file := range n.Facts.Files {
		if file.Mode == 0o755 {
			share(file.SHA256, path)
		}
	}
}

// SuppliesSite reports whether a neighbour may still fetch from the host, which then needs its connection and lock.
func (n *Node) SuppliesSite() bool { return n.siteState.supplies.Load() }

func (t transfer) throughSite(ctx context.Context) error {
	p, own := t.to.site.sharedFile(t.SHA256), &t.to.siteState
	for own.fetchFailures.Load() < maxFetchFailures {
		from, err := t.findSupplier(ctx, p)
		if from == nil {
			return err
		}
		err = t.fetchFrom(ctx, from)
		switch {
		case err == nil || ctx.Err() != nil:
			return err
		case from.siteState.cannotServe.Load():
			continue
		case own.fetchFailures.Add(1) == 1:
			t.to.Warn("it cannot fetch artifacts from %s, so they cross the uplink again: %s", from.Host, firstLine(err))
		}
		break
	}
	return t.direct(ctx)
}

// findSupplier returns a neighbour that has the file. With none, it uploads the file to this host, which is then the supplier.
func (t transfer) findSupplier(ctx context.Context, p *sharedFile) (*supplier, error) {
	if err := p.uploading.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer p.uploading.Release(1)
	if from := p.supplier.Load(); from != nil && from.Node != t.to && !from.siteState.cannotServe.Load() {
		return from, nil
	}
	if err := t.direct(ctx); err != nil {
		return nil, err
	}
	t.to.siteState.supplies.Store(true)
	p.supplier.Store(&supplier{Node: t.to, ip: t.ip, path: storePath(t.SHA256)})
	return nil, nil
}

var errCannotServe = errors.New("it cannot serve")

func (t transfer) fetchFrom(ctx context.Context, from *supplier) error {
	if err := from.siteState.streams.Acquire(ctx, 1); err != nil {
		return err
	}
	defer from.siteState.streams.Release(1)
	fetch := func() error {
		_, err := t.to.Query(ctx, script.FetchOffered(from.ip, sitePort, t.SHA256, t.Size))
		return err
	}
	offers := from.offers.Load()
	if offers > 0 && !from.siteState.cannotServe.Load() && fetch() == nil {
		return nil
	}
	// After a failure too, as its server may have ended with a lease that a bad link let lapse.
	if err := from.offer(ctx, t.SHA256, offers); err != nil {
		if ctx.Err() == nil && !errors.Is(err, errCannotServe) {
			t.to.Warn("%s cannot pass artifacts on, so they cross the uplink again: %s", from.Host, firstLine(err))
		}
		return err
	}
	return fetch()
}

// offer makes the host serve the file while this run holds its lock. It does nothing if offers is past count, as another caller has done so.
func (s *supplier) offer(ctx context.Context, sum string, count int32) error {
	if err := s.siteState.offering.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.siteState.offering.Release(1)
	switch {
	case s.siteState.cannotServe.Load():
		return errCannotServe
	case s.offers.Load() != count:
		return nil
	}
	err := s.Lock(ctx)
	if err == nil {
		s.serving.Store(true)
		keeper := script.OutlastLease(s.ownLease())
		_, err = s.Query(ctx, s.fence(), script.Offer(sum, s.path, s.ip, sitePort, keeper, script.ServeOffered()))
	}
	if err == nil {
		s.offers.Add(1)
	} else if ctx.Err() == nil {
		s.siteState.cannotServe.Store(true)
	}
	return err
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
