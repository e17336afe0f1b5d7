//go:build linux

package logins

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/sshd"
)

// routes are the ways to a host.
func routes() map[string]func(*world) {
	jump := func(w *world, route string, opts ...sshd.Option) {
		w.serve()
		w.configure("Host box\n %s\n%s", route, sshd.Start(w.t, opts...).SSHConfig("gateway"))
	}
	return map[string]func(*world){
		"IPv6":      func(w *world) { w.serve(sshd.IPv6()) },
		"jump host": func(w *world) { jump(w, "ProxyJump gateway", sshd.Config("MaxStartups 2", "MaxSessions 0")) },
		"dropbear as jump host": func(w *world) {
			jump(w, "ProxyJump gateway", sshd.Dropbear(), sshd.WithAccount(sshd.Account{}))
		},
		"chain of jump hosts, one by IPv6": func(w *world) {
			jump(w, "ProxyJump outer,gateway", sshd.IPv6())
			w.configure("%s", sshd.Start(w.t).SSHConfig("outer"))
		},
		"ProxyCommand ssh -W": func(w *world) { jump(w, `ProxyCommand ssh -F "${HOME}/ssh_config" -W '[%h]:%p' gateway`) },
		"ProxyCommand nc": func(w *world) {
			need(w.t, "nc")
			w.serve()
			w.configure("HostName nowhere.invalid\nHostKeyAlias [%[1]s]:%[2]d\nProxyCommand=nc %[1]s %%p", w.box.Addr, w.box.Port)
		},
		"ProxyCommand to a jump host": func(w *world) {
			need(w.t, "nc")
			jump(w, "ProxyJump gateway")
			w.configure(" ProxyCommand nc %%h %%p")
		},
	}
}

// oneAddressTwice has two gateways, behind each of which another host is 192.168.1.21.
func oneAddressTwice(w *world) {
	w.serve()
	sites, homes := []string{"berlin", "paris"}, map[string]string{}
	for _, site := range sites {
		till, gateway := sshd.StartSite(w.t, sshd.WithAccount(sshd.Account{Sudoers: sudoFree}))
		homes[site] = till.Home
		w.configure("Host %[1]s\n ProxyJump gw-%[1]s\n StrictHostKeyChecking accept-new\n UserKnownHostsFile %s/known", site, w.dir)
		w.configure("%s%s", till.SSHConfig(site), gateway.SSHConfig("gw-"+site))
	}
	for _, site := range sites {
		w.write("known", "") // ssh cannot keep both keys in one file
		require.Equal(w.t, homes[site]+"\n", w.must(w.ssh(site, "echo $HOME")...))
	}
	known := w.write("known", "")
	for range 2 {
		for i, ran := range w.outcomes(w.must(w.yurtfleet(sites, "exec", "--", "echo $HOME")...)) {
			require.Equal(w.t, fmt.Sprintln(homes[sites[i]]), ran.Stdout)
		}
		require.Equal(w.t, 2, strings.Count(w.read(known), "192.168.1.21/via/"))
	}
	w.requireWorks("paris")
}
