//go:build linux

package lab

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// Every site has the same subnet, behind a router that bears the site's name. The router's eth0 is the uplink.
const (
	routerRole  = "site"
	siteSubnet  = "192.168.1"
	siteGateway = siteSubnet + ".1"
	siteMask    = "/24"
)

//go:embed files/router.service
var routerUnit string

func (h host) isRouter() bool { return h.Role == routerRole }

func siteBridge(site int) string { return "lan" + strconv.Itoa(site) }

// Router names the host that leads to this one's site. It is empty outside a site.
func (h host) Router() string {
	if h.Site == 0 {
		return ""
	}
	return host{Role: routerRole, Number: h.Site}.Name()
}

// placeInSites fills the sites in order, as evenly as can be.
func placeInSites(edge []host, sites int) {
	for i := range edge {
		edge[i].Site, edge[i].Place = i*sites/len(edge)+1, 1
		if i > 0 && edge[i-1].Site == edge[i].Site {
			edge[i].Place = edge[i-1].Place + 1
		}
	}
}

// startSites makes their bridges. Those have no address, so the workstation too must go through a router.
func (l *lab) startSites(ctx context.Context) error {
	for _, h := range l.Hosts {
		if !h.isRouter() {
			continue
		}
		if _, err := l.onWorkstation(ctx, "ip", "link", "add", siteBridge(h.Number), "up", "type", "bridge"); err != nil {
			return err
		}
	}
	return nil
}

// plugRouter gives it eth1, on its site's side.
func (l *lab) plugRouter(ctx context.Context, h host, pid int) error {
	link := h.Name() + "-lan"
	_, _ = l.onWorkstation(ctx, "ip", "link", "delete", link) // the last boot's, if the kernel has not yet
	_, err := l.onWorkstation(ctx, "ip", "link", "add", link, "up", "master", siteBridge(h.Number), "type", "veth",
		"peer", "name", "eth1", "address", fmt.Sprintf("02:00:c0:a8:%02x:01", h.Number), "netns", strconv.Itoa(pid))
	return err
}

// closedRouter is the end of the unit of a router that takes no connection for itself either.
const closedRouter = "ExecStart=iptables -A INPUT -i eth0 -m conntrack ! --ctstate ESTABLISHED,RELATED -j DROP\n"

func (l *lab) installRouter(etc string) error {
	text := fmt.Sprintf(routerUnit, siteGateway+siteMask)
	if l.NoInbound {
		text += closedRouter
	}
	const unit = "lab-router.service"
	units := filepath.Join(etc, "systemd/system")
	wants := filepath.Join(units, "multi-user.target.wants")
	return errors.Join(
		os.MkdirAll(wants, 0o755),
		writeFile(filepath.Join(units, unit), text, 0o644),
		os.Symlink("../"+unit, filepath.Join(wants, unit)),
	)
}
