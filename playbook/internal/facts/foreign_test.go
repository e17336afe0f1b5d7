package facts

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestForeignInstall(t *testing.T) {
	const kubeadm, ours = "trace|kubeadm /etc/kubernetes/kubelet.conf", "journal|tree|/etc/kubernetes|-|s"
	for name, c := range map[string]struct {
		facts  []string
		remedy string
	}{
		"bare":                    {},
		"kubeadm":                 {[]string{kubeadm}, "yurtfleet reset --host a --wipe-foreign"},
		"ours":                    {[]string{kubeadm, ours}, ""},
		"kubeadm after our start": {[]string{kubeadm, "journal|mark|name|a|s"}, "yurtfleet reset --host a --wipe-foreign"},
		"a manifest of our own":   {[]string{"trace|kubeadm /m.yaml", "journal|path|/m.yaml|-|s"}, ""},
		"RKE2 beside ours":        {[]string{kubeadm, ours, "trace|RKE2 /x"}, "rke2-uninstall.sh"},
	} {
		foreign, found := factsOf(t, append([]string{"journal|format|1"}, c.facts...)...).ForeignInstall("a")
		assert.Equal(t, c.remedy, foreign.Remedy, name)
		assert.Equal(t, c.remedy != "", found, name)
	}
}
