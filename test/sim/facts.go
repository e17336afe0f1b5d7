package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// queryCall has the functions that only print.
func (s *script) queryCall(name string, args []string) error {
	switch name {
	case "facts":
		s.machineFacts()
		s.journalFacts()
		s.nodeFacts()
		s.addedFacts()
	case "admin_facts":
		s.fact("admin-conf", s.read(adminConf))
		s.fact("api-certificate", s.read(pkiFolder+"apiserver.crt"))
		for _, path := range s.filesUnder(strings.TrimSuffix(denylistFolder, "/")) {
			s.fact("file", s.files[path].mode+" "+digest(s.read(path))+" "+path)
		}
	case "inspect":
		s.inspect(args[1:])
		s.addedFacts()
	case "read_file", "read_public":
		s.stdout.WriteString(s.read(args[0]))
	case "read_block":
		s.stdout.WriteString(s.blocks[args[0]])
	case "encoded":
		inner := &script{Host: s.Host}
		err := inner.call(args[0], args[1:])
		s.println(encode(inner.stdout.String()))
		return err
	case "cat":
		s.println(s.journalText())
	case "try_connect":
		if _, err := s.reach(args[0] + ":" + args[1]); err != nil {
			s.println(err)
		}
	case "hub_state":
		if s.units[hubUnit].active {
			s.println("ready")
		}
	case "unit_log":
		s.println("(a simulated host keeps no log)")
	case "cri":
		s.println(`{"config": {"sandboxImage": "registry.k8s.io/pause:3.8"}}`)
	case "packaged_files":
		if s.has("/usr/bin/kubelet") {
			s.println("kubelet\t/usr/bin/kubelet")
		}
	case "diagnostics":
		s.println("files"+kubeletFlags, encode(s.read(kubeletFlags)))
	case "direct_containers":
		if s.quickPods {
			s.println("kube-proxy")
		}
	case "read_original", "containers_using", "users_containers", "login_files", "socket_owners", "follows_endpoints", "cached_objects":
		// There are none.
	default:
		return errUnknown
	}
	return nil
}

// fact prints each line of the values under a key, unless AddFact has replaced them.
func (s *script) fact(key string, values ...string) {
	if _, replaced := s.extraFacts[key]; replaced {
		return
	}
	for _, value := range values {
		for line := range strings.Lines(value) {
			s.println(key + "\t" + strings.TrimSuffix(line, "\n"))
		}
	}
}

func (s *script) factIf(holds bool, key, value string) {
	if holds {
		s.fact(key, value)
	}
}

func (s *script) addedFacts() {
	for key, values := range s.extraFacts {
		for _, value := range values {
			s.println(key + "\t" + value)
		}
	}
}

func (h *Host) machineID() string { return digest(h.Address)[:32] }

func (h *Host) journalText() string {
	if len(h.journal) == 0 {
		return ""
	}
	lines := []string{"format\t2"}
	for _, e := range h.journal {
		lines = append(lines, e.String())
	}
	return strings.Join(lines, "\n")
}

func (s *script) machineFacts() {
	s.fact("hostname", s.Name)
	s.fact("machine", "x86_64")
	s.fact("bits", "64")
	s.fact("machine-id", s.machineID())
	s.fact("boot-id", s.bootID)
	s.fact("package-manager", "apt-get")
	s.fact("address", "eth0 "+s.Address+"/16")
	s.fact("resolv-conf", "/etc/resolv.conf")
	s.fact("nameserver", "192.0.2.53")
	s.fact("memory-available", "4000000")
	for _, module := range []string{"overlay", "br_netfilter", "vxlan"} {
		s.factIf(s.modules[module] != "", "module", module+" present")
		s.factIf(s.modules[module] == "", "module", module+" loadable")
	}
	s.factIf(!s.has("/usr/local/bin/crictl") && !s.has(stateFolder+"/tools/crictl"), "lacks", "crictl")
}

// journalFacts has yurtfleet's folder, and the things that the journal names.
func (s *script) journalFacts() {
	s.factIf(len(s.journal) > 0, "journal-state", "sound")
	s.factIf(len(s.journal) == 0, "journal-state", "unverified")
	s.fact("journal", s.journalText())
	s.factIf(s.hasState, "state", "yes")
	s.factIf(s.hasState, "store", "yes")
	s.fact("resetting", s.resetting)
	s.factIf(s.lease.id != "", "lease", s.lease.String())
	s.fact("stored", slices.Sorted(maps.Keys(s.store))...)
	s.fact("hosts", s.blocks["/etc/hosts"])
	s.fact("unit", runtimeUnit+" "+s.unitState(runtimeUnit), kubeletUnit+" "+s.unitState(kubeletUnit))
	for _, e := range s.journal {
		s.factIf(strings.HasPrefix(e.prior, "path-") || strings.HasPrefix(e.prior, "list-"), "saved", e.prior)
		switch e.kind {
		case "path":
			for _, path := range slices.Compact([]string{e.name, strings.TrimPrefix(e.name, stateFolder+"/kept")}) {
				s.factIf(s.has(path), "file", s.files[path].mode+" "+digest(s.read(path))+" "+path)
			}
		case "sysctl":
			s.fact("sysctl", e.name+" "+s.sysctls[e.name])
		case "start":
			s.fact("unit", e.name+" "+s.unitState(e.name))
		case "mark":
			path, isFile := strings.CutPrefix(e.name, "file ")
			s.factIf(isFile && s.has(path), "owner", "0:0:root:root\t"+path)
		}
	}
}

func (s *script) nodeFacts() {
	if s.units[runtimeUnit].active {
		s.fact("cri-socket", "unix:///run/containerd/containerd.sock")
		s.fact("image", slices.Sorted(maps.Keys(s.images))...)
	}
	if s.has(kubeletConf) {
		s.fact("kubelet-conf", "yes")
		s.fact("trace", "kubeadm "+kubeletConf)
		s.fact("kubelet-certificate", certificateIn(s.read(kubeletKeys)))
		s.fact("kubelet-server", strings.TrimPrefix(s.read(kubeletConf), "server: "))
	}
	s.fact("ca", s.read(caFile))
	s.fact("kubelet-flags", s.read(stateFolder+"/kept"+kubeletFlags))
	s.fact("live-kubelet-flags", s.read(kubeletFlags))
	s.factIf(s.has(manifest("kube-apiserver")), "api-server", s.Address+":6443")
	s.factIf(s.has(unitFolder+hubUnit), "hub", "unit")
}

func (s *script) inspect(folders []string) {
	s.fact("network", "eth0 "+s.Address+"/16")
	s.fact("cpus", "4")
	s.fact("memory", "8000000")
	s.fact("cgroup-v2", "yes")
	s.fact("controller", "cpu", "cpuset", "memory", "pids")
	s.fact("kernel", "6.12.0")
	s.fact("filter", "iptables", "nft")
	s.factIf(s.has(caFile), "stray-ca", "yes")
	for range folders {
		s.fact("file-system", "/dev/sda1 50000000 40000000 rw /")
	}
	s.fact("clock", fmt.Sprint(time.Now().Unix()))
}
