// Package preflight finds what would keep a host from becoming a node, before anything is changed.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/denylist"
)

// Step reports at once all that would keep the host from becoming a node,
// and fetches its artifacts. It changes nothing on the host.
func Step() node.Step {
	return node.Step{
		Name:    "preflight",
		Passive: true,
		Retry:   playbook.Policy{Attempts: 1}, // downloads retry by themselves
		Check: func(*node.Node) playbook.Change {
			return playbook.Change{Summary: "check the host and fetch its artifacts"}
		},
		Apply: run,
	}
}

func run(ctx context.Context, n *node.Node) error {
	if err := n.CheckJournal(); err != nil { // the other checks go by it
		return err
	}
	_, runtimeErr := n.FindRuntime()
	errs := []error{n.CheckUnique(), checkOwner(n), checkName(n), denylist.CheckName(n), checkInherited(n)}
	if !n.IsOursToChange() {
		return errors.Join(errs...)
	}
	errs = append(errs, checkUnchanged(n), checkArch(n), checkAddress(n), checkUnknownFacts(n), runtimeErr)
	if n.Arch() != "" && runtimeErr == nil { // their sizes are part of a check
		errs = append(errs, n.FetchArtifacts(ctx), checkVersionChanges(n))
	}
	found := checkTools(n)
	// A node has shown that it can be one, and a finding would only block its repair.
	if !n.IsNode() || n.IsConverting() {
		check := checkNewHost
		if n.IsNode() {
			check = checkConvertible
		}
		more, err := check(ctx, n)
		if node.IsUnreachable(err) {
			return err
		}
		found, errs = append(found, more...), append(errs, err)
	}
	if err := errors.Join(append(errs, found.except(n.Host.IgnorePreflightErrors))...); err != nil {
		return err
	}
	n.ShareWithSite()
	return nil
}

func checkNewHost(ctx context.Context, n *node.Node) (findings, error) {
	found := slices.Concat(checkMachineID(n), checkModules(n), checkSwap(n), checkFirewall(n), checkUnknownFirewalls(n), checkStoppedRuntime(n))
	needs := spaceNeeds(n)
	seen, err := inspect(ctx, n, needs)
	if err != nil {
		return found, err
	}
	found = slices.Concat(found, checkClock(seen), checkSize(n, seen), checkCgroups(seen), checkSpace(needs, seen), checkRuntime(n, seen),
		checkResolver(n), checkKernel(n, seen), checkFilterWorks(n, seen), checkCloudSetup(seen))
	// A Kubernetes that is there, or half there, has ports and routes that go with it.
	if _, foreign := n.ForeignInstall(); !foreign && !n.Facts.Journal.Open {
		ports, err := checkPorts(ctx, n, seen, n.Ports())
		if err != nil {
			return found, err
		}
		address, _ := n.Address() // with none, another check says so
		found = slices.Concat(found, ports, checkRanges(n, seen), checkFilterRules(n, address, seen), checkLeftovers(n, seen))
	}
	api, err := checkAPI(ctx, n)
	return append(found, api...), err
}

func checkMachineID(n *node.Node) findings {
	duplicate := n.MachineIDDuplicate()
	if duplicate == "" {
		return nil
	}
	return findings{{"MachineID", n.Name + " has the same /etc/machine-id as " + duplicate,
		"on a clone, run: rm -f /etc/machine-id /var/lib/dbus/machine-id; systemd-machine-id-setup; reboot"}}
}

// A finding is a failed check that ignorePreflightErrors can switch off by its name.
type finding struct{ check, problem, remedy string }

type findings []finding

// except returns the findings that are not ignored, as an error. Names match in any case, as in kubeadm.
func (all findings) except(ignored []string) error {
	var errs []error
	for _, f := range all {
		if !slices.ContainsFunc(ignored, func(name string) bool { return strings.EqualFold(name, f.check) || strings.EqualFold(name, "all") }) {
			errs = append(errs, hint.Add(fmt.Errorf("[%s] %s", f.check, f.problem), f.remedy))
		}
	}
	return errors.Join(errs...)
}
