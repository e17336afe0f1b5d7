package plays

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/archive"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/kubeadm"
)

// BackupOptions say what a backup is of.
type BackupOptions struct {
	// Path must not exist.
	Path string
	// BeforeUpgrade fetches the snapshot that the last upgrade began with, in place of a new one. It needs no API.
	BeforeUpgrade bool
	// EncryptTo are public keys of age or SSH, or files of those. With any, the backup is encrypted to them all.
	EncryptTo []string
}

// Backup writes a snapshot of etcd and the cluster's keys to one verified file. The summary has the master that gave them.
func Backup(ctx context.Context, options Options, how BackupOptions) (Summary, error) {
	recipients, err := archive.ParseRecipients(how.EncryptTo)
	if err := errors.Join(err, archive.CheckDestination(how.Path)); err != nil {
		return Summary{}, UsageError{err}
	}
	to := archive.Destination{Path: how.Path, Recipients: recipients}
	options.Selection = inventory.Selection{}
	return play(ctx, options, func(r *run) []stage {
		r.selectOnly(func(*fleet.Host) bool { return false })
		return []stage{r.gather.Masters, func(ctx context.Context) error {
			members, err := r.Members()
			if err == nil && r.Hosts.Masters().Answered().Any(hasRelay) {
				to.Relays, err = r.Relays.Export(ctx)
			}
			switch ours := members.Where((*fleet.Host).HasJoined); {
			case err != nil:
				return err
			case len(ours) == 0:
				return errors.New("no master that yurtfleet has set up runs a cluster")
			case how.BeforeUpgrade:
				return r.fetchEarlier(ctx, ours, to)
			default:
				return r.backUp(ctx, ours, to)
			}
		}}
	})
}

// backUp moves on to the next master if one fails.
func (r *run) backUp(ctx context.Context, masters fleet.Hosts, to archive.Destination) error {
	if err := r.gather.FindThrough(ctx, masters); err != nil {
		return err
	}
	var errs []error
	for _, h := range masters {
		err := r.download(ctx, h, to, kubeadm.BackUp)
		if err == nil || IsLocked(err) || ctx.Err() != nil {
			return err
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func (r *run) fetchEarlier(ctx context.Context, masters fleet.Hosts, to archive.Destination) error {
	var holder *fleet.Host
	var newest time.Time
	for _, h := range masters {
		switch manifest, _, err := kubeadm.BeforeUpgrade.Describe(ctx, h.Node); {
		case errors.Is(err, kubeadm.ErrNoSnapshot):
		case err != nil:
			return fmt.Errorf("%s: %w", h, err)
		case manifest.Created.After(newest):
			holder, newest = h, manifest.Created
		}
	}
	if holder == nil {
		return errors.New("no master that answers has a snapshot from before an upgrade")
	}
	return r.download(ctx, holder, to, kubeadm.BeforeUpgrade.Download)
}

func (r *run) download(ctx context.Context, h *fleet.Host, to archive.Destination, write func(context.Context, *node.Node, archive.Destination) error) error {
	r.emit(playbook.Event{Kind: playbook.StepStarted, Target: h.String(), Step: "back-up", Message: to.Path})
	if err := write(ctx, h.Node, to); err != nil {
		return fmt.Errorf("%s: %w", h, err)
	}
	h.Selected, h.Outcome.Result = true, playbook.OK
	return nil
}
