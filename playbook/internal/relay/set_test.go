package relay

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/clock"
	"github.com/yurtfleet/yurtfleet/internal/redact"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/transport"
)

// A fakeMaster stands in for a master's shell. Without a key, it has no relay.
type fakeMaster struct {
	node.Conn
	key     Key
	port    int
	records []string
	// seen is an address in its list of callers.
	seen string
	off  bool
}

func (f *fakeMaster) Route() transport.Route { return transport.Route{} }

func (f *fakeMaster) Query(_ context.Context, command transport.Command) (result transport.Result, _ error) {
	switch {
	case strings.HasSuffix(command.Script, "\nput_records\n"):
		f.records = append(f.records, strings.Split(strings.TrimSpace(string(command.Stdin)), "\n")...)
	case strings.HasSuffix(command.Script, "\nrelay_callers\n"):
		result.Stdout = fmt.Appendf(nil, "seen\t%s 500\n", f.seen)
	case f.key != "":
		result.Stdout = fmt.Appendf(nil, "key\t%s\nport\t%d\ndigest\t%d\n", base64.StdEncoding.EncodeToString([]byte(f.key)), cmp.Or(f.port, defaultPort), len(f.records))
		for _, record := range f.records {
			result.Stdout = fmt.Appendf(result.Stdout, "box\t%s\n", record)
		}
	}
	return result, nil
}

// setOf has the masters m1, m2 and so on.
func setOf(t *testing.T, masters ...*fakeMaster) *Set {
	inv, byName := &inventory.Inventory{}, map[string]*fakeMaster{}
	for i, m := range masters {
		name := fmt.Sprint("m", i+1)
		inv.Hosts, byName[name] = append(inv.Hosts, inventory.Host{Name: name, Address: name, Role: inventory.Master}), m
	}
	s := NewSet(inv, func(ctx context.Context, target transport.Target) (node.Conn, error) {
		if byName[target.Address].off {
			_ = clock.Sleep(ctx, 15*time.Second)
			return nil, transport.ErrUnreachable
		}
		return byName[target.Address], nil
	}, 0, new(redact.Redactor))
	t.Cleanup(s.Close)
	return s
}

func keyFor(t *testing.T) Key {
	key, err := newKey()
	require.NoError(t, err)
	return key
}

const enrolledTill = "till 11 enrolled 248.0.0.1 100 key host"

func TestTheRelaysKeyIsTheOneThatBoxesRelyOn(t *testing.T) {
	used, unused := keyFor(t), keyFor(t)
	withBox := func(key Key) *fakeMaster { return &fakeMaster{key: key, records: []string{enrolledTill}} }
	for name, c := range map[string]struct {
		masters []*fakeMaster
		port    int
		failure string
	}{
		"a blank master follows":          {masters: []*fakeMaster{{}, withBox(used)}},
		"so does a relay without boxes":   {masters: []*fakeMaster{{key: unused}, withBox(used)}},
		"one that is off does not matter": {masters: []*fakeMaster{{off: true}, withBox(used)}},
		"unless it may be the only one":   {masters: []*fakeMaster{{}, {off: true}}, failure: "no relay answers: m2"},
		"two fleets are not mixed":        {masters: []*fakeMaster{withBox(used), withBox(unused)}, failure: "another key than that of m1"},
		"the port stays":                  {masters: []*fakeMaster{withBox(used)}, port: 443, failure: "to dial port 10222"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := setOf(t, c.masters...)
				s.settings.RelayPort = c.port
				err := s.Prepare(t.Context(), nil)
				if c.failure != "" {
					require.ErrorContains(t, err, c.failure)
					return
				}
				require.NoError(t, err)
				key, _ := s.Wanted()
				assert.Equal(t, used, key)
			})
		})
	}
}

func TestAMasterThatIsOffIsNotWaitedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		on := &fakeMaster{key: keyFor(t), records: []string{enrolledTill}}
		s, began := setOf(t, &fakeMaster{off: true}, on), time.Now()
		require.NoError(t, s.Read(t.Context()))
		assert.InDelta(t, patience, time.Since(began), float64(patience/10))

		s.Revoke("till")
		require.ErrorAs(t, s.Sync(t.Context()), new(PartialError))
		assert.Contains(t, on.records[1], " revoked ")
	})
}

func TestSyncPassesAClaimOnAsAnEnrolment(t *testing.T) {
	key := keyFor(t)
	first := &fakeMaster{key: key, records: []string{"till 10 claimed 248.0.0.1 100 key host"}}
	late := &fakeMaster{key: key, records: []string{"till 10 claimed 248.0.0.1 200 thief thief"}}
	s := setOf(t, late, first)
	require.NoError(t, s.Read(t.Context()))
	assert.Equal(t, []*master{s.masters[1]}, s.relaysOf(s.Box("till")))

	require.NoError(t, errors.Join(s.Sync(t.Context()), s.Sync(t.Context())))
	assert.Equal(t, []string{enrolledTill}, first.records[1:])
	assert.Equal(t, []string{enrolledTill}, late.records[1:])
}

func TestARelayWithAnotherKeyOrPortGetsNoRecords(t *testing.T) {
	key := keyFor(t)
	for _, stray := range []*fakeMaster{{key: keyFor(t)}, {key: key, port: 443}} {
		s := setOf(t, stray, &fakeMaster{key: key, records: []string{enrolledTill}})
		require.NoError(t, errors.Join(s.Read(t.Context()), s.Sync(t.Context())))
		assert.Empty(t, stray.records)
	}
}

func TestARestoreKeepsThePortThatBoxesDialNow(t *testing.T) {
	key := keyFor(t)
	backup, err := setOf(t, &fakeMaster{key: key}).Export(t.Context())
	require.NoError(t, err)
	s := setOf(t, &fakeMaster{key: key, port: 443, records: []string{enrolledTill}})
	require.NoError(t, errors.Join(s.Import(backup), s.Prepare(t.Context(), nil)))
	_, port := s.Wanted()
	assert.Equal(t, 443, port)
}

func TestABoxDependsOnARelayUntilAnotherHasSeenIt(t *testing.T) {
	key := keyFor(t)
	for seen, want := range map[string][]string{"020000F8": {"till"}, "010000F8": nil} {
		s := setOf(t, &fakeMaster{key: key, records: []string{enrolledTill}, seen: "010000F8"}, &fakeMaster{key: key, seen: seen})
		require.NoError(t, s.Read(t.Context()))
		assert.Equal(t, want, s.Dependants(t.Context(), s.masters[0].host))
	}
}

func TestNoBoxIsInvitedToAPortThatIsNotOpenYet(t *testing.T) {
	s := setOf(t, &fakeMaster{key: keyFor(t)})
	s.settings.RelayPort = 443
	require.NoError(t, s.Prepare(t.Context(), nil))
	_, err := s.Invite("till", time.Now().Add(time.Hour))
	assert.ErrorContains(t, err, "port 443")
}

func TestABackupBringsNoBoxBackThatHasLeftSince(t *testing.T) {
	key := keyFor(t)
	records := []string{enrolledTill, "other 11 enrolled 248.0.0.2 100 key host"}
	backup, err := setOf(t, &fakeMaster{key: key, records: records}).Export(t.Context())
	require.NoError(t, err)

	s := setOf(t, &fakeMaster{key: key, records: []string{"till 20 removed 248.0.0.1 300 - -"}}, &fakeMaster{})
	require.NoError(t, errors.Join(s.Import(backup), s.Prepare(t.Context(), nil)))
	assert.Equal(t, []string{"other"}, s.Enrolled())

	assert.ErrorContains(t, s.Import([]byte(`{"format": 2, "boxes": {}}`)), "use a newer yurtfleet")
}

func TestTheAddressThatBoxesDial(t *testing.T) {
	for want, c := range map[string]struct {
		host    inventory.Host
		sshHost string
	}{
		"public.example.com": {inventory.Host{PublicAddress: "public.example.com"}, "m1.example.com"},
		"m1.example.com":     {inventory.Host{NodeIP: "10.0.0.1"}, "m1.example.com"},
		"10.0.0.1":           {inventory.Host{NodeIP: "10.0.0.1"}, "172.16.0.1"},
		"172.16.0.1":         {inventory.Host{}, "172.16.0.1"},
	} {
		assert.Equal(t, want, (&master{host: &c.host}).publicAddress(c.sshHost))
	}
}
