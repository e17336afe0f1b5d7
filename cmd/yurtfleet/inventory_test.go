package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/inventory"
)

func TestNewInventory(t *testing.T) {
	r := yurtfleet(t.Context(), t, "", "inventory", "new", "--name", "shops", "--user", "ubuntu", "--key", "/keys/a: #b",
		"--master", "10.0.0.10", "--edge", "pi@192.168.1.21:2222, 10.1.0.[1:200]", "--edge", "10.2.0.[1:200]")
	require.Equal(t, 0, r.status, r)
	assert.Regexp(t, `kubernetes: [\d.]+ # An exact release`, r.stdout)
	inv, err := inventory.Parse(strings.NewReader(r.stdout), "new", ".")
	require.NoError(t, err, "also with more hosts than the default range holds")
	assert.Equal(t, "shops", inv.Cluster.Name)
	require.Len(t, inv.Hosts, 402)
	assert.Equal(t, inventory.SSH{User: "pi", Port: 2222, KeyFile: "/keys/a: #b"}, inv.Hosts[1].SSH)
	assert.Equal(t, "ubuntu", inv.Hosts[401].SSH.User)
}

func TestImportPrintsADraftThatNeedsMending(t *testing.T) {
	r := yurtfleet(t.Context(), t, "address,role,owner\n10.0.0.1,till,me\n10.0.0.1,till,me\n", "inventory", "import", "-", "--role", "till=edge")
	assert.Equal(t, 2, r.status)
	assert.Contains(t, r.stdout, "  edge:\n    - 10.0.0.1\n")
	assert.Regexp(t, `(?s)warning: these columns were left out: "owner".*error: .*needs mending.*listed twice`, r.stderr)
}

func TestCompletionKnowsTheInventory(t *testing.T) {
	path := switchedOff(t)
	for typed, want := range map[string]string{
		"--group=s":    "shop",
		"--group=pool": "pool:cloud pool:shop",
		"--host=m,e":   "m,e1 m,e2",
		"--exclude=e":  "e1 e2 edge",
	} {
		r := yurtfleet(t.Context(), t, "", "__complete", "reset", "-i", path, typed)
		flag, _, _ := strings.Cut(typed, "=")
		for _, completions := range strings.Fields(want) {
			assert.Equal(t, 0, yurtfleet(t.Context(), t, "", "validate", "-i", path, flag, completions).status, completions)
		}
		assert.Equal(t, want+" :4", strings.Join(strings.Fields(r.stdout), " "), typed)
	}
}
