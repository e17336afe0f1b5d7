package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func TestAThousandShopsUplinksFitAFewLines(t *testing.T) {
	uplinks := []plays.Uplink{
		{Hosts: []string{"master-1"}, Bytes: 312_400_000, Uncompressed: 581_000_000},
		{Hosts: []string{"cloud-1"}, Bytes: 30_000, Uncompressed: 30_000},
		{Hosts: []string{"cloud-2"}, Bytes: 30_000, Uncompressed: 30_000},
		{Site: "berlin", Hosts: []string{"till-1", "till-2"}, Bytes: 2_960_000, Unknown: []string{"till-2"}},
		{Site: "off", Hosts: []string{"till-3"}, Unknown: []string{"till-3"}},
	}
	for i := range int64(1000) {
		uplinks = append(uplinks, plays.Uplink{Site: fmt.Sprint("shop-", i), Hosts: []string{"till"}, Bytes: 167_000_000 + i*1000, Uncompressed: 5e8})
	}
	assert.Equal(t, `apply would send about:
   310 MB  to master-1, which has no site; up to 580 MB on a fast local link
   170 MB  to each of 1000 sites (shop-0, shop-1, shop-2, shop-3 and 996 more)
     3 MB  to the site berlin
    30 kB  to each of 2 hosts without a site (cloud-1, cloud-2)
   170 GB  in all, and an unknown amount to 2 hosts (till-2, till-3)

`, formatUplinks(uplinks))
}

func TestUplinksInJSON(t *testing.T) {
	var out strings.Builder
	NewJSON(&out).Summary(plays.Summary{Uplinks: []plays.Uplink{
		{Hosts: []string{"m"}, Bytes: 1, Uncompressed: 2}, {Site: "shop", Hosts: []string{"a", "b"}, Bytes: 3, Uncompressed: 4, Unknown: []string{"b"}},
	}}, nil)
	assert.JSONEq(t, `{"type": "summary", "hosts": [], "uplinks": [{"hosts": ["m"], "bytes": 1, "uncompressedBytes": 2},
		{"site": "shop", "hosts": ["a", "b"], "bytes": 3, "uncompressedBytes": 4, "unknownHosts": ["b"]}]}`, out.String())
}
