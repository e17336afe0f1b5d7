package plays

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
	"github.com/yurtfleet/yurtfleet/playbook/internal/relay"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/callhome"
)

// DefaultEnrollTime is what zero stands for in EnrollOptions.
const DefaultEnrollTime = 7 * 24 * time.Hour

// EnrollOptions say which host is to call home.
type EnrollOptions struct {
	Name string
	// Expires is how long the script works.
	Expires time.Duration
	// Replace allows a name that is enrolled. The box that has it now is shut out at once.
	Replace bool
}

// Enroll returns a shell script that makes a host call home, when it is run there as root. The script is a secret until it has run.
func Enroll(ctx context.Context, options Options, how EnrollOptions) (text string, err error) {
	if how.Expires < 0 {
		return "", UsageError{errors.New("the time after which the script expires must be positive")}
	}
	err = withCaller(ctx, options, how.Name, func(ctx context.Context, r *run, h *fleet.Host) (err error) {
		if err = r.prepareRelays(ctx); err == nil {
			text, err = r.invite(ctx, h, how)
		}
		return err
	})
	return text, err
}

func (r *run) invite(ctx context.Context, h *fleet.Host, how EnrollOptions) (string, error) {
	expires := time.Now().Add(cmp.Or(how.Expires, DefaultEnrollTime))
	route, err := r.ssh.Resolve(h.Target())
	if err != nil {
		return "", fleet.Refuse(fmt.Errorf("%s: %w", h, err))
	}
	if r.Relays.Box(h.Name).HasKey() && !how.Replace {
		return "", fleet.Refuse(hint.Add(fmt.Errorf("%s is enrolled already", h), "if another box is to take its place, or it was reinstalled, add --replace"))
	}
	credential, err := r.Relays.Invite(h.Name, expires)
	if err != nil {
		return "", fleet.Refuse(err)
	}
	if err := r.Relays.Sync(ctx); errors.As(err, new(relay.PartialError)) {
		h.Warn("%s; the next apply tells the others", err)
	} else if err != nil {
		return "", err
	}
	tunnel := callhome.Tunnel(h.Host, route.Port, r.Relays)
	tunnel.MayWait = true
	return fmt.Sprintf("#!/bin/sh\n# Run this as root, to make the host call home as %s. It works once, and until %s.\n# Until then, keep it secret.\n%s",
		h, expires.UTC().Format(time.RFC3339), script.Text(script.WithInput(string(credential), script.InstallTunnel(tunnel)))), nil
}
