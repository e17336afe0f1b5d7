package inventory_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/inventory"
)

const fleet = `
pools: {berlin: {site: de}, bonn: {site: de}}
hosts:
  master: [{name: m1, address: 10.0.0.1}]
  edge:
    - {name: till-1, address: 10.1.0.1, pool: berlin, groups: [Tills]}
    - {name: till-2, address: 10.1.0.2, pool: bonn, groups: [tills, berlin]}
    - "[2001:db8::1]:22"
`

func list(values ...string) []string { return values }

func TestSelect(t *testing.T) {
	inv := mustParse(t, fleet)
	for _, c := range []struct {
		inventory.Selection
		want string
	}{
		{inventory.Selection{}, "m1 till-1 till-2 [2001:db8::1]:22"},
		{inventory.Selection{Groups: list("edge")}, "till-1 till-2 [2001:db8::1]:22"},
		{inventory.Selection{Groups: list("pool:edge")}, "[2001:db8::1]:22"},
		{inventory.Selection{Groups: list("berlin")}, "till-1 till-2"},
		{inventory.Selection{Groups: list("pool:berlin")}, "till-1"},
		{inventory.Selection{Groups: list("pool:b*")}, "till-1 till-2"},
		{inventory.Selection{Groups: list("site:de")}, "till-1 till-2"},
		{inventory.Selection{Groups: list("bonn, cloud", "master")}, "m1 till-2"},
		{inventory.Selection{Groups: list("TILLS"), Hosts: list("*1")}, "till-1"},
		{inventory.Selection{Hosts: list("10.1.*,m1")}, "m1 till-1 till-2"},
		{inventory.Selection{Hosts: list("[2001:db8::1]:22", "2001:db8::1")}, "[2001:db8::1]:22"},
		{inventory.Selection{Exclude: list("pool:edge,10.0.0.1", "till-[2-9]", "cloud")}, "till-1"},
	} {
		hosts, err := inv.Select(c.Selection)
		require.NoError(t, err)
		assert.Equal(t, c.want, names(hosts), "%+v", c.Selection)
	}
}

func TestSelectRefusesWhatNamesNothing(t *testing.T) {
	inv := mustParse(t, fleet)
	for want, s := range map[string]inventory.Selection{
		"--group \"berln\" matches nothing\nhint: groups: berlin, bonn, cloud, edge, master,": {Groups: list("edge,berln")},
		"--host \"till-3\" matches nothing\nhint: hosts: m1, till-1,":                         {Hosts: list("till-3")},
		`--exclude "m2" matches nothing`:                                                      {Exclude: list("m2")},
		`--group "p*" matches nothing`:                                                        {Groups: list("p*")},
		"--host is empty":                                                                     {Hosts: list("")},
		"syntax error in pattern":                                                             {Hosts: list("till-[")},
		"leaves no host\nhint: groups:":                                                       {Groups: list("cloud")},
		"leaves no host":                                                                      {Groups: list("master"), Hosts: list("till-1")},
	} {
		assert.False(t, s.IsZero())
		_, err := inv.Select(s)
		require.ErrorContains(t, err, want)
	}
	assert.True(t, inventory.Selection{}.IsZero())
}
