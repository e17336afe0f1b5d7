package network

import (
	"testing"

	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/testdata/golden"
	"github.com/yurtfleet/yurtfleet/templates"
)

func TestBridgeFiles(t *testing.T) {
	unit := bridgeUnit{Script: "/usr/local/lib/yurtfleet/bridge.sh", Interface: "eth0", PodCIDR: "10.244.0.0/16"}
	golden.Check(t, "bridge.service", templates.Render("units/yurtfleet-bridge.service", unit))
	golden.Check(t, "bridge.conflist", templates.Render("configs/bridge.conflist", conflist{IPAM: stableIPAM, Range: "10.244.1.0/24"}))
	golden.Check(t, "flannel.conflist", templates.Render("configs/flannel.conflist", conflist{IPAM: stableIPAM}))
}
