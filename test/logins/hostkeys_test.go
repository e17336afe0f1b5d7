//go:build linux

package logins

import (
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

// knownHosts is one way to write down a key, right or wrong: in a line for each marker.
type knownHosts func(w *world, key string, markers ...string)

func forms() map[string]knownHosts {
	lines := func(names, key string, markers []string) (text string) {
		for _, marker := range markers {
			text += "# a comment\n\n" + marker + names + " " + key
		}
		return text
	}
	form := func(names string, store func(w *world, text string)) knownHosts {
		return func(w *world, key string, markers ...string) {
			store(w, lines(strings.ReplaceAll(names, "NAME", w.name()), key, markers))
		}
	}
	plainly := func(w *world, text string) { w.know(text) }
	return map[string]knownHosts{
		"host and port":    form("NAME", plainly),
		"list of names":    form("other,NAME,10.0.0.1", plainly),
		"pattern":          form("[127.0.0.?]:*", plainly),
		"negated neighbor": form("*,![127.0.0.2]:*", plainly),
		"hashed": func(w *world, key string, markers ...string) {
			w.know(lines(knownhosts.HashHostname(w.name()), key, markers))
		},
		"HostKeyAlias": form("till", func(w *world, text string) { w.configure("HostKeyAlias till"); w.know(text) }),
		"second file": form("NAME", func(w *world, text string) {
			w.configure("UserKnownHostsFile %s %s", w.write("first", ""), w.write("second", text))
		}),
		"global file": form("NAME", func(w *world, text string) {
			w.configure("GlobalKnownHostsFile %s/missing %s", w.dir, w.write("global", text))
			w.know("")
		}),
	}
}

func acceptedKeys() map[string]func(*world) {
	table := map[string]func(*world){
		"only the ECDSA key": func(w *world) { w.serve(); w.know(strings.SplitAfter(w.read(w.box.KnownHosts), "\n")[1]) },
		"without the port":   func(w *world) { w.serve(); w.know("127.0.0.1 " + w.hostKey()) },
		"authority":          func(w *world) { w.certifyHost("[127.0.0.1]:*", "-n", "till,127.0.0.1") },
		"authority without the port, any principal": func(w *world) { w.certifyHost("127.0.0.*") },
		"authority and HostKeyAlias": func(w *world) {
			w.certifyHost("*.shop", "-n", "till.shop")
			w.configure("HostKeyAlias till.shop")
		},
		"one key of two revoked": func(w *world) { w.serve(); revoke(w, w.hostKey()) },
		"expired certificate, known key": func(w *world) {
			w.certifyHost("*", "-V", "-2d:-1d")
			w.configure("GlobalKnownHostsFile %s", w.box.KnownHosts)
		},
	}
	for name, record := range forms() {
		table[name] = func(w *world) { w.serve(); record(w, w.hostKey(), "") }
	}
	for name, setUp := range table { // or an unknown key would do as well
		table[name] = func(w *world) { w.configure("StrictHostKeyChecking yes"); setUp(w) }
	}
	table["new key"] = func(w *world) {
		w.serve()
		w.know("")
		w.configure("StrictHostKeyChecking accept-new")
		w.inventory["knownHosts"] = "./ours"
	}
	return table
}

type refusal struct {
	failure string
	setUp   func(*world)
}

func refusedKeys() map[string]refusal {
	certified := func(failure string, flags ...string) refusal {
		return refusal{failure, func(w *world) { w.certifyHost("*", flags...) }}
	}
	table := map[string]refusal{
		"expired certificate":     certified("certificate expired at", "-V", "-2d:-1d"),
		"early certificate":       certified("not valid before", "-V", "+1d:+2d"),
		"another's certificate":   certified("not for 127.0.0.1", "-n", "other"),
		"certificate with option": certified("not a plain host certificate", "-O", "critical:odd"),
		"another authority": {"not signed by that authority", func(w *world) {
			w.certifyHost("*")
			w.write("known", "@cert-authority * "+w.strangerKey())
		}},
		"authority for others":  {"is unknown", func(w *world) { w.configure("StrictHostKeyChecking yes"); w.certifyHost("*.shop") }},
		"revoked authority":     {"is revoked", func(w *world) { revoke(w, w.certifyHost("*")) }},
		"revoked certified key": {"is revoked", func(w *world) { w.certifyHost("*"); revoke(w, w.hostKey()) }},
		"negated": {"is unknown", func(w *world) {
			w.serve()
			w.configure("StrictHostKeyChecking yes")
			w.know("*,!*127.0.0.1* " + w.hostKey())
		}},
		"changed, behind a ProxyCommand": {"has changed", func(w *world) {
			need(w.t, "nc")
			w.serve()
			w.configure("ProxyCommand nc %%h %%p\nStrictHostKeyChecking accept-new")
			w.know(w.name() + " " + w.strangerKey())
		}},
	}
	for name, record := range forms() {
		table["changed, "+name] = refusal{"has changed", func(w *world) {
			w.serve()
			w.configure("StrictHostKeyChecking accept-new")
			record(w, w.strangerKey(), "")
		}}
		table["revoked, "+name] = refusal{"is revoked", func(w *world) {
			w.serve()
			w.configure("StrictHostKeyChecking accept-new")
			record(w, w.hostKey(), "@revoked ", "")
		}}
	}
	return table
}

func revoke(w *world, key string) {
	w.configure("GlobalKnownHostsFile %s", w.write("revoked", "@revoked * "+key))
}

// know makes the user's known_hosts.
func (w *world) know(content string) { w.configure("UserKnownHostsFile %s", w.write("known", content)) }

func (w *world) name() string { return fmt.Sprintf("[%s]:%d", w.box.Addr, w.box.Port) }

func (w *world) hostKey() string { return w.must("ssh-keygen", "-y", "-f", w.box.HostKey) }

func (w *world) strangerKey() string { return w.read(w.keygen("stranger") + ".pub") }

// certifyHost starts a box with a certificate, trusts its authority for some names, and returns the authority's key.
func (w *world) certifyHost(names string, flags ...string) string {
	authority := w.keygen("authority")
	w.serve(sshd.Prepare(func(s *sshd.Server) []string {
		public := w.write("host.pub", w.must("ssh-keygen", "-y", "-f", s.HostKey))
		return []string{"HostCertificate " + w.sign(authority, strings.TrimSuffix(public, ".pub"), append(flags, "-h")...)}
	}))
	key := w.read(authority + ".pub")
	w.know("@cert-authority " + names + " " + key)
	return key
}
