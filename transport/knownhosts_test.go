package transport

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// A keyedHost has keys, and no server.
type keyedHost struct {
	name           string
	ed25519, ecdsa ssh.PublicKey
}

func keyedHosts(t testing.TB, count int) []keyedHost {
	hosts := make([]keyedHost, count)
	for i := range hosts {
		edwards, _, err := ed25519.GenerateKey(nil)
		require.NoError(t, err)
		nist, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(t, err)
		hosts[i].name = fmt.Sprintf("till-%d.example.com", i)
		hosts[i].ed25519, err = ssh.NewPublicKey(edwards)
		require.NoError(t, err)
		hosts[i].ecdsa, err = ssh.NewPublicKey(nist.Public())
		require.NoError(t, err)
	}
	return hosts
}

func (h keyedHost) plainLine() string {
	return h.name + " " + string(ssh.MarshalAuthorizedKey(h.ed25519))
}

func (h keyedHost) hashedLine(key ssh.PublicKey) string {
	return knownhosts.HashHostname(h.name) + " " + string(ssh.MarshalAuthorizedKey(key))
}

func (h keyedHost) verifier(t testing.TB, d *Dialer, file string) *verifier {
	e := &endpoint{trust: trust{name: h.name, plainName: h.name, principal: h.name, files: []string{file}, hash: true}}
	v, err := d.newVerifier(e)
	require.NoError(t, err)
	return v
}

func TestAHashedKeyCountsOnlyForItsOwnName(t *testing.T) {
	t.Parallel()
	hosts := keyedHosts(t, 3)
	a, b, c := hosts[0], hosts[1], hosts[2]
	d := newDialer(t, Options{})
	file := tempFile(t, a.hashedLine(a.ed25519)+b.hashedLine(b.ecdsa)+c.hashedLine(c.ed25519)+"@revoked "+a.hashedLine(c.ed25519))
	require.NoError(t, a.verifier(t, d, file).verify(a.ed25519))
	require.ErrorContains(t, b.verifier(t, d, file).verify(a.ed25519), "that is the key of another host")
	require.ErrorContains(t, b.verifier(t, d, file).verify(b.ed25519), "has changed", "a key of another type is no new host")
	require.ErrorContains(t, c.verifier(t, d, file).verify(c.ed25519), "is revoked")
	require.Equal(t, ssh.KeyAlgoED25519, a.verifier(t, d, file).order(plainAlgorithms())[0])
	require.Equal(t, ssh.KeyAlgoECDSA256, b.verifier(t, d, file).order(plainAlgorithms())[0])
}

func TestAKeyThatIsRecordedDuringALoginCounts(t *testing.T) {
	t.Parallel()
	hosts := keyedHosts(t, 3)
	host, impostor, earlier := hosts[0], hosts[1].ed25519, hosts[2].plainLine()
	for title, record := range map[string]func(d *Dialer, file string){
		"by this run": func(d *Dialer, file string) { require.NoError(t, host.verifier(t, d, file).verify(host.ed25519)) },
		"by another program": func(_ *Dialer, file string) {
			require.NoError(t, appendFile(file, []byte(host.hashedLine(host.ed25519))))
		},
		"in a new file": func(_ *Dialer, file string) { write(t, file, host.hashedLine(host.ed25519)) },
	} {
		d, file := newDialer(t, Options{}), tempFile(t, earlier)
		begun := host.verifier(t, d, file)
		record(d, file)
		require.ErrorContains(t, begun.verify(impostor), "has changed", title)
		require.ErrorContains(t, host.verifier(t, d, file).verify(impostor), "has changed", title)
		require.NoError(t, host.verifier(t, d, file).verify(host.ed25519), title)
	}
}

func TestKnownKeysAndOurOwnLinesNeedNoSearchOfHashes(t *testing.T) {
	t.Parallel()
	hosts, file := keyedHosts(t, 20), tempFile(t, "")
	for _, run := range []string{"first contact", "a later run"} {
		d := newDialer(t, Options{})
		for _, h := range hosts {
			v := h.verifier(t, d, file)
			v.order(plainAlgorithms())
			require.NoError(t, v.verify(h.ed25519))
			require.Empty(t, v.views[0].searched, run)
		}
		require.Equal(t, len(hosts), strings.Count(read(t, file), "|1|"))
	}
}

// BenchmarkKnownHosts checks each host's key once, as a run does, without the connections.
func BenchmarkKnownHosts(b *testing.B) {
	all := keyedHosts(b, 5000)
	for _, form := range []struct {
		name  string
		lines func(keyedHost) string
	}{
		{"plain", keyedHost.plainLine},
		{"hashed", func(h keyedHost) string { return h.hashedLine(h.ed25519) }},
		{"first-contact", func(keyedHost) string { return "" }},
		{"hashed-two-types", func(h keyedHost) string { return h.hashedLine(h.ed25519) + h.hashedLine(h.ecdsa) }},
	} {
		for _, count := range []int{100, 1000, 5000} {
			b.Run(fmt.Sprintf("%s/%d", form.name, count), func(b *testing.B) {
				var text []byte
				for _, h := range all[:count] {
					text = append(text, form.lines(h)...)
				}
				file := filepath.Join(b.TempDir(), "known_hosts")
				for b.Loop() {
					require.NoError(b, os.WriteFile(file, text, 0o600))
					d := NewDialer(Options{})
					for _, h := range all[:count] {
						v := h.verifier(b, d, file)
						v.order(plainAlgorithms())
						require.NoError(b, v.verify(h.ed25519))
					}
					require.NoError(b, d.Close())
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/host")
			})
		}
	}
}
