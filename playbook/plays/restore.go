package plays

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/archive"
	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/decide"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/denylist"
)

// RestoreOptions say what to restore.
type RestoreOptions struct {
	Path string
	// Identities are files with private keys of age or SSH, for a backup that is encrypted.
	Identities []string
	// Confirm, if set, is shown the masters before the first change, and stops the restore by returning an error.
	Confirm func(masters []string, taken time.Time) error
}

// Restore wipes all masters, starts the first from a backup, and then does what Apply does.
// It only goes forward: if it fails, run it again.
func Restore(ctx context.Context, options Options, how RestoreOptions) (Summary, error) {
	identities, err := archive.ReadIdentities(how.Identities, options.Prompt)
	if err != nil {
		return Summary{}, UsageError{err}
	}
	backup, err := archive.OpenBackup(how.Path, identities...)
	if err != nil {
		return Summary{}, UsageError{err}
	}
	defer backup.Close()
	options.Selection = inventory.Selection{}
	return play(ctx, options, func(r *run) []stage {
		s := &restore{run: r, RestoreOptions: how, backup: backup}
		r.selectOnly((*fleet.Host).IsMaster)
		return append([]stage{
			r.prepare, s.recall, r.gather.Patiently, s.readDenylists, s.check, s.recallRelays, s.confirm,
			s.startRelays, // first, so that the hosts have called in by the time they are needed
			s.wipeMasters, // which locks them until the run ends
			s.startFirstMaster, s.selectAll,
		}, r.convergence(decide.Apply).stages()...)
	})
}

type restore struct {
	*run
	RestoreOptions
	backup *archive.Backup
	// present is the denylist of the masters that are to be wiped, if they have one. It is newer than the backup's.
	present *cluster.Denylist
}

// recall makes the backup's cluster the wanted one, and refuses an inventory that describes another.
func (s *restore) recall(context.Context) (err error) {
	s.Cluster.Found, s.Cluster.Wanted, err = decide.Recall(s.Cluster, s.backup.Record)
	if s.present != nil {
		s.Cluster.Found.Denylist.Removed = s.present.Removed
	}
	return err
}

// readDenylists refuses to wipe the only note of a revocation: a restore that is cut short would lift it.
func (s *restore) readDenylists(ctx context.Context) error {
	for _, h := range s.Hosts.Masters().Answered().Where(func(h *fleet.Host) bool { return h.ClusterID() == s.backup.Cluster }) {
		list, err := denylist.On(ctx, h.Node)
		if err != nil {
			return fmt.Errorf("%s: read its denylist: %w", h, err)
		}
		if list != nil {
			s.present = new(cmp.Or(s.present, list).With(*list))
		}
	}
	if s.present == nil {
		return nil
	}
	if lost := slices.DeleteFunc(slices.Clone(s.present.Revoked), s.Cluster.Denylist().IsRevoked); len(lost) > 0 {
		return fleet.Refuse(hint.Addf(fmt.Errorf("the backup is older than the revocation of %s", strings.Join(lost, ", ")),
			"add to the inventory, under cluster: revoked: [%s]", strings.Join(slices.Concat(s.Inventory.Cluster.Revoked, lost), ", ")))
	}
	return nil
}

func (s *restore) check(ctx context.Context) error {
	if err := decide.Restorable(s.state(), s.backup); err != nil {
		return err
	}
	for _, h := range s.Hosts.Masters() {
		if _, err := artifact.GetAll(ctx, s.Cluster.Artifacts, h.Release().ForMaster(h.Arch())); err != nil {
			return refuseBadBundle(fmt.Errorf("%s: %w", h, err))
		}
	}
	return nil
}

// recallRelays adds the backup's records to those that the masters have, which may be newer.
func (s *restore) recallRelays(ctx context.Context) error {
	if s.backup.Relays == nil {
		return s.prepareRelays(ctx)
	}
	if err := s.Relays.Import(s.backup.Relays); err != nil {
		return fleet.Refuse(err)
	}
	return s.Relays.Prepare(ctx, s.Cluster.Denylist().Revoked)
}

func (s *restore) startRelays(ctx context.Context) error {
	if s.backup.Relays == nil && !s.UsesRelays() {
		return nil
	}
	return inOrder(ctx, s.gather.Locks, s.decideAndRun(decide.RestoreRelays), s.gather.Masters, s.reopen)
}

func (s *restore) confirm(ctx context.Context) error {
	s.warnOf(s.notesOn(ctx, s.Hosts.Masters()))
	if cluster.HasOwnEncryption(s.Cluster.RecordedControlPlane().APIServer) {
		s.Cluster.Warn("the backup lacks the key of your own encryption-provider-config: the inventory's files must put it on the masters")
	}
	if s.Confirm == nil {
		return nil
	}
	return fleet.Refuse(s.Confirm(s.Hosts.Masters().Names(), s.backup.Created))
}

func (s *restore) wipeMasters(ctx context.Context) error {
	damaged := s.Hosts.Masters().Any(func(h *fleet.Host) bool { return h.CheckJournal() != nil })
	wipe := &reset{run: s.run, request: decide.ResetRequest{All: true, KeepArtifacts: true, WipeForeign: damaged, KnowsCluster: true}}
	return inOrder(ctx, wipe.decideScope, wipe.lock, wipe.decideScope, wipe.takeOut, s.reopen)
}

func (s *restore) startFirstMaster(ctx context.Context) error {
	first := s.Hosts.Masters()[0]
	s.selectOnly(func(h *fleet.Host) bool { return h == first })
	return inOrder(ctx, s.recall, s.gather.Masters, func(ctx context.Context) error { return s.execute.Stage(ctx, decide.Restore(first, s.backup)) }, s.reopen)
}

func (s *restore) selectAll(context.Context) error {
	s.selectOnly(func(*fleet.Host) bool { return true })
	return nil
}

// reopen gives the masters more to do, unless one has failed. Its outcome then says why the run ends.
func (s *restore) reopen(context.Context) error {
	if s.Hosts.Any(func(h *fleet.Host) bool { return h.Outcome.Err != nil }) {
		return errDone
	}
	for _, h := range s.Hosts {
		h.Outcome, h.Ended = playbook.Outcome{Result: playbook.Skipped}, false
	}
	return nil
}
