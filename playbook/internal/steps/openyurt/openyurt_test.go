package openyurt

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/playbook/internal/steps/testdata/golden"
	"github.com/yurtfleet/yurtfleet/templates"
)

func TestHubUnit(t *testing.T) {
	flags := []string{"--node-name=till-1", "--server-addr=https://10.0.0.1:6443,https://10.0.0.2:6443", "--odd=%h $HOME \"a\\b\"\n"}
	golden.Check(t, hubUnit, templates.Render("units/"+hubUnit, flags))
}

func TestRoutedFlags(t *testing.T) {
	// Upstream's revert deletes exactly this, with the spaces at both ends.
	const upstream = " --kubeconfig=/var/lib/openyurt/kubelet.conf --bootstrap-kubeconfig= "
	file := func(flags string) string { return `KUBELET_KUBEADM_ARGS="` + flags + "\"\n" }
	for before, kept := range map[string]string{
		"": "",
		file("--node-ip=10.0.0.1 --node-labels=a=old --v=2"): "--node-ip=10.0.0.1 --v=2 ",
		file("--v=2" + upstream):                             "--v=2 ",
	} {
		routed := routedFlags(before, "a=b")
		assert.Equal(t, file(kept+"--node-labels=a=b "+upstream), routed)
		assert.Equal(t, routed, routedFlags(routed, "a=b"))
	}
}
