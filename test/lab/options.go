//go:build linux

package lab

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
)

// Options describes the lab that Up boots.
type Options struct {
	Dir                  string // must be missing or empty
	Masters, Cloud, Edge int
	VMs                  int      // further edge hosts, each with a kernel of its own
	ARM                  int      // further such hosts, which are arm64
	VMMasters            bool     // gives the masters a kernel of their own too
	Sites                int      // networks behind NAT, among which the Edge hosts are shared out
	NoInbound            bool     // the sites' routers let nothing in, not even as jump hosts, so their hosts call home
	Profiles             []string // each PROFILE for all hosts, or HOST=PROFILE; the last that fits counts
	Kubernetes           string
	CNI                  string // bridge or flannel
	Upstream             bool   // fill the bundle from upstream's releases, if they answer
	Defaults             bool   // no bundle: the workstation downloads the default versions from servers in the lab
}

func (o Options) check() error {
	switch {
	case o.CNI != "bridge" && o.CNI != "flannel":
		return fmt.Errorf("the CNI is bridge or flannel, not %q", o.CNI)
	case o.NoInbound && o.Sites == 0:
		return errors.New("only the routers of sites can let nothing in\nhint: give --sites with --no-inbound")
	case o.ARM > 0 && !o.Defaults:
		return errors.New("the lab's bundle is for amd64 only\nhint: give --defaults with --arm")
	}
	return nil
}

func (o Options) release() artifact.Release {
	release := artifact.Release{Kubernetes: strings.TrimPrefix(o.Kubernetes, "v"), Flannel: o.CNI == "flannel" || o.Defaults}
	if o.Sites > 0 && !o.NoInbound {
		release.Raven = artifact.RavenVersion
	}
	return release
}

func (o Options) hosts() ([]host, error) {
	var hosts []host
	for _, last := range []host{
		{Role: "master", Number: o.Masters, VM: o.VMMasters},
		{Role: "cloud", Number: o.Cloud},
		{Role: "edge", Number: o.Edge},
		{Role: "vm", Number: o.VMs, VM: true},
		{Role: armRole, Number: o.ARM, VM: true},
		{Role: routerRole, Number: o.Sites},
	} {
		if last.Number < 0 || last.Number > maxPerRole {
			return nil, fmt.Errorf("a lab has 0 to %d %s hosts, not %d", maxPerRole, last.Role, last.Number)
		}
		for n := range last.Number {
			hosts = append(hosts, host{Role: last.Role, Number: n + 1, VM: last.VM})
		}
	}
	if len(hosts) == 0 {
		return nil, errors.New("a lab needs at least one host")
	}
	if o.Sites > o.Edge {
		return nil, fmt.Errorf("%d sites need at least as many edge hosts, not %d", o.Sites, o.Edge)
	}
	if o.Sites > 0 {
		placeInSites(hosts[o.Masters+o.Cloud:][:o.Edge], o.Sites)
	}
	return hosts, assignProfiles(hosts[:len(hosts)-o.Sites], o.Profiles)
}

func assignProfiles(hosts []host, choices []string) error {
	for _, choice := range choices {
		name, profile, isForOne := strings.Cut(choice, "=")
		if !isForOne {
			profile = choice
		}
		if _, known := profiles()[profile]; !known || profile == plain {
			return fmt.Errorf("the profile is debian, ubuntu or redhat, not %q", profile)
		}
		if isForOne && !slices.ContainsFunc(hosts, func(h host) bool { return h.Name() == name }) {
			return fmt.Errorf("the lab would have no node %q to give a profile", name)
		}
		for i := range hosts {
			if !isForOne || hosts[i].Name() == name {
				hosts[i].Profile = profile
			}
		}
	}
	return nil
}
