package node

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/transport"
)

const (
	// parallelTransfers fill a long link, as sshd lets each have only 2 MiB on its way. With the steps' own session
	// and the lease's, they stay under sshd's default of 10 a connection.
	parallelTransfers = 5
)

func storePath(sum string) string { return path.Join(facts.StateFolder, "artifacts", sum) }

// Upload puts files in the host's store, under their digests. They stay there through a rollback.
func (n *Node) Upload(ctx context.Context, files ...artifact.File) error {
	return n.UploadAndUse(ctx, files, func(context.Context, []artifact.File) error { return nil })
}

// UploadAndUse calls use with whichever files have arrived since its last call, while the rest are on their way.
func (n *Node) UploadAndUse(ctx context.Context, files []artifact.File, use func(context.Context, []artifact.File) error) error {
	if len(files) == 0 {
		return nil
	}
	if err := n.makeStore(ctx); err != nil {
		return err
	}
	sending, giveUp := context.WithCancel(ctx)
	var sender sync.WaitGroup
	defer sender.Wait()
	defer giveUp()
	var sendErr error
	arrived, transfers := make(chan artifact.File, len(files)), n.transfersOf(files)
	sender.Go(func() {
		defer close(arrived)
		group, ctx := errgroup.WithContext(sending)
		group.SetLimit(parallelTransfers)
		for _, t := range transfers {
			group.Go(func() error {
				err := t.run(ctx)
				if err == nil {
					arrived <- t.File
				}
				return err
			})
		}
		sendErr = group.Wait()
	})
	for file := range arrived {
		batch := []artifact.File{file}
		for len(arrived) > 0 {
			batch = append(batch, <-arrived)
		}
		if err := use(ctx, batch); err != nil {
			return err
		}
	}
	return sendErr
}

func (s *Session) makeStore(ctx context.Context) error {
	if s.hasStore {
		return nil
	}
	return s.Change(ctx, script.MakeState())
}

// A transfer is one file on its way to a host. It has copies of what it needs of the facts, which change meanwhile.
type transfer struct {
	artifact.File
	to *Node
	ip string
	// shared is true of artifacts. The user's own files may be secret.
	shared, stored bool
	progress       func(bytes int64)
	// early is set if the file is on its way already.
	early <-chan error
}

func (n *Node) transfersOf(files []artifact.File) []transfer {
	transfers, meter := make([]transfer, len(files)), n.NewMeter()
	for i, file := range files {
		shared := slices.ContainsFunc(n.FetchedArtifacts(), func(a artifact.Artifact) bool { return slices.Contains(a.Files, file) })
		transfers[i] = transfer{File: file, to: n, ip: n.IP(), shared: shared, stored: n.Facts.Stored[file.SHA256]}
		transfers[i].early = n.early.results[file]
		delete(n.early.results, file) // so that a step that is tried again sends it anew
		if !transfers[i].stored && transfers[i].early == nil {
			transfers[i].progress = meter.Add(file.Size)
		}
	}
	return transfers
}

func (t transfer) run(ctx context.Context) error {
	if t.early != nil {
		select {
		case err := <-t.early:
			return err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if _, done := t.to.verified.Load(t.SHA256); done && t.stored {
		return nil
	}
	send := t.direct
	if t.shared && !t.stored && t.to.site != nil {
		send = t.throughSite
	}
	err := send(ctx)
	if err == nil && t.progress != nil {
		t.progress(t.Size) // also of what came from a neighbour
	}
	if err == nil && t.shared {
		t.to.verified.Store(t.SHA256, true)
	}
	return err
}

// direct sends the file over the host's own connection, unless it finds it there.
func (t transfer) direct(ctx context.Context) error {
	mode := fs.FileMode(0o600)
	if t.shared { // for the site's server; the store itself is root's alone
		mode = 0o644
	}
	_, err := t.to.conn.Upload(ctx, transport.Upload{
		Source: t.Path, Section: &transport.Section{Offset: t.Offset, Size: t.Size}, SHA256: t.SHA256,
		Path: storePath(t.SHA256), Mode: mode, Root: true, Compress: t.to.Host.Site != "", Progress: t.progress,
	})
	return err
}

// A Meter turns the progress of a host's transfers into a few events.
type Meter struct {
	mutex     sync.Mutex
	event     playbook.Event
	lastEvent time.Time
	emit      func(playbook.Event)
}

// NewMeter returns a Meter with no files yet.
func (n *Node) NewMeter() *Meter {
	return &Meter{event: playbook.Event{Kind: playbook.Uploading, Target: n.String()}, emit: n.Cluster.Tell}
}

// Add adds a file to the total, and returns its progress callback.
func (m *Meter) Add(size int64) func(bytes int64) {
	const interval = 200 * time.Millisecond
	m.event.Total += size
	var counted int64
	return func(bytes int64) {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		m.event.Done, counted = m.event.Done+bytes-counted, bytes
		if time.Since(m.lastEvent) >= interval || m.event.Done == m.event.Total {
			m.lastEvent = time.Now()
			m.emit(m.event)
		}
	}
}
