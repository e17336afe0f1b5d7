package plays

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/kube"
)

func TestSimATokenJoinsAHostWithoutAMaster(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.apply()
		api := f.api()
		value, ca := api.AddToken()
		hash, err := kube.HashCA([]byte(ca))
		require.NoError(t, err)
		server := f.hosts["m1"].Address
		f.listed = nil
		f.add("e2")

		_, err = JoinByToken(t.Context(), f.options(), Token{Server: server, Value: value})
		f.expectRefusal(err, "needs --discovery-token-ca-cert-hash")
		_, err = JoinByToken(t.Context(), f.options(), Token{Server: server, Value: value, CAHashes: []string{"sha256:" + strings.Repeat("0", 64)}})
		require.ErrorContains(t, err, "not the one that was given")
		_, err = JoinByToken(t.Context(), f.options(), Token{Server: server, Value: "abcdef.aaaaaaaaaaaaaaaa", CAHashes: []string{hash}})
		require.ErrorContains(t, err, "refuses the token")
		f.expectBlank("e2")

		token := Token{Server: server, Value: value, CAHashes: []string{hash}}
		f.expect(f.succeeds(JoinByToken(t.Context(), f.options(), token)), "e2=changed")
		f.expectSteps("e2", "kubeadm-join start-hub route-kubelet")
		assert.Zero(t, f.hosts["m1"].Logins())
		assert.Equal(t, "shop", api.Node("e2").Labels[kube.PoolLabel])
		assert.Contains(t, api.Names("secrets"), "kube-system/bootstrap-token-abcdef", "the token is the user's")
		f.expect(f.succeeds(JoinByToken(t.Context(), f.options(), token)), "e2=ok")
	})
}
