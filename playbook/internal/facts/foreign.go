package facts

import (
	"fmt"
	"slices"
)

// A trace is a path that an installer of Kubernetes leaves.
type trace struct{ installer, path string }

// Foreign is a Kubernetes that something else put on the host, or what is left of it.
type Foreign struct {
	// Name is kubeadm, yurtadm, k3s, RKE2, k0s or MicroK8s.
	Name string
	// Evidence is a path that shows it.
	Evidence string
	// Remedy is the command that removes it.
	Remedy string
	// Wipeable is true when that command is our own reset.
	Wipeable bool
}

// ForeignInstall finds an installation that the journal does not own. The host's name is for the remedy.
func (f *Facts) ForeignInstall(host string) (Foreign, bool) {
	wipe := fmt.Sprintf("yurtfleet reset --host %s --wipe-foreign", host)
	if joined := f.Journal.Committed.Cluster; joined != "" && f.CA != "" && f.CA != joined { // moved by hand since
		return Foreign{Name: "kubeadm", Evidence: "another cluster's /etc/kubernetes/pki/ca.crt", Remedy: wipe, Wipeable: true}, true
	}
	i := slices.IndexFunc(f.System.traces, func(t trace) bool {
		return !f.Journal.ClaimsPath(t.path) && (!f.Journal.ClaimsKubeadmFiles() || uninstaller(t.installer) != "")
	})
	if i < 0 {
		return Foreign{}, false
	}
	found := f.System.traces[i]
	foreign := Foreign{Name: found.installer, Evidence: found.path, Remedy: uninstaller(found.installer)}
	if foreign.Remedy == "" {
		foreign.Remedy, foreign.Wipeable = wipe, true
	}
	return foreign, true
}

// uninstaller returns the command that removes an installer's work, or "" for those that work through kubeadm, as we do.
func uninstaller(installer string) string {
	return map[string]string{
		"k3s":      "k3s-uninstall.sh (on an agent, k3s-agent-uninstall.sh)",
		"RKE2":     "rke2-uninstall.sh",
		"k0s":      "k0s stop; k0s reset",
		"MicroK8s": "snap remove --purge microk8s",
	}[installer]
}

// HasKubeadmTraces reports whether kubeadm has left files on the host, whoever ran it.
func (s System) HasKubeadmTraces() bool {
	return slices.ContainsFunc(s.traces, func(t trace) bool { return uninstaller(t.installer) == "" })
}
