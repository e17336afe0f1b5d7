package plays

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/kubeadm"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/network"
)

// A Login is where SSH would go, after ssh_config.
type Login struct {
	Host, User string
	Port       int
	Jump       string
}

// Validate checks, without any connection, what loading the inventory could not, and resolves each host's login.
func Validate(ctx context.Context, options Options) (Summary, error) {
	return run(options, func(f *fleet) error {
		err := f.validate(ctx)
		for _, h := range f.selected() {
			h.summary.Result = playbook.OK
		}
		return err
	})
}

// Preflight is Validate, and then logs in to each selected host and runs Apply's checks there. It changes nothing.
// An inventory that describes no cluster has only its logins tried.
func Preflight(ctx context.Context, options Options) (Summary, error) {
	return run(options, func(f *fleet) error {
		if err := f.validate(ctx); err != nil {
			return err
		}
		if len(f.masters()) == 0 && f.Inventory.Cluster.Kubeconfig == "" {
			f.onEach(ctx, playbook.ObserveStep, func(h *machine, _ node.Conn) { h.summary.Result = playbook.OK })
			return nil
		}
		// First all logins, which a master that does not answer would cut short.
		if err := f.survey(ctx, f.selected()); err != nil {
			return err
		}
		f.cluster.Applies = true
		c := convergence{fleet: f, build: mayBuild, onlyLook: true}
		outcome := playbook.Outcome{Result: playbook.Skipped, Err: errors.New("its login works, and preflight did not run")}
		err := c.lookAround(ctx)
		if err == nil {
			if err = c.admitHosts(ctx, c.checkSteps); ctx.Err() == nil {
				outcome = playbook.Outcome{Result: playbook.OK}
			}
		}
		for _, h := range f.going() {
			h.summary.Outcome = outcome
		}
		return err
	})
}

func (f *fleet) validate(ctx context.Context) error {
	if err := Check(f.Inventory); err != nil {
		return err
	}
	spec, err := newSpec(f.Inventory.Cluster)
	if err != nil {
		return err
	}
	local := slices.DeleteFunc(slices.Clone(f.Inventory.Addons), func(a inventory.Addon) bool { return a.ChartURL != "" })
	if _, err := loadAddons(ctx, local, nil, spec.Kubernetes); err != nil {
		return UsageError{err}
	}
	for _, warning := range network.Doubts(f.Inventory) {
		f.warn(f.cluster, "%s", warning)
	}
	for _, h := range f.selected() {
		route, err := f.dialer.Resolve(node.Target(h.Host))
		if err != nil {
			return UsageError{fmt.Errorf("%s: %w", h, err)}
		}
		h.summary.Login = &Login{Host: route.Host, User: route.User, Port: route.Port, Jump: route.Jump}
	}
	return nil
}

// Check refuses, as every play does, versions and settings that are not supported, and names that are no image's.
func Check(inv *inventory.Inventory) error {
	_, err := cluster.NewSpec(inv.Cluster)
	err = errors.Join(err, kubeadm.RefusePinnedSettings(inv.Hosts), kubeadm.RefuseWrongTypes(inv))
	for _, name := range inv.Cluster.Images.Extra {
		_, imageErr := artifact.ParseImage(name, "amd64")
		err = errors.Join(err, imageErr)
	}
	if err != nil {
		return UsageError{err}
	}
	return nil
}
