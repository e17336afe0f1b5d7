package openyurt

import (
	"regexp"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/kube"
)

const (
	flagsFile     = "/var/lib/kubelet/kubeadm-flags.env"
	hubKubeconfig = "/var/lib/openyurt/kubelet.conf"
	// redirect is upstream's text to the space, so that upstream's revert can take it out.
	// Without the empty flag, the kubelet would find no credentials and try to bootstrap again.
	redirect = " --kubeconfig=" + hubKubeconfig + " --bootstrap-kubeconfig= "
)

var kubeadmArgs = regexp.MustCompile(`(?m)^KUBELET_KUBEADM_ARGS="(.*)"$`)

// routedFlags edits kubeadm's flags for the kubelet. The labels are kept
// current, since the kubelet would bring them back if its Node were deleted.
func routedFlags(file, labels string) string {
	return editFlags(file, func(flags []string) string {
		return strings.Join(append(withoutOpenYurtFlags(flags), "--node-labels="+labels), " ") + " " + redirect
	})
}

// unroutedFlags undoes routedFlags, and the same edit by yurtadm or yurt-manager.
func unroutedFlags(file string) string {
	return editFlags(file, func(flags []string) string { return strings.Join(withoutOpenYurtFlags(flags), " ") })
}

func isRouted(file string) bool { return strings.Contains(file, "--kubeconfig="+hubKubeconfig) }

// editFlags edits the flags in kubeadm's file, and keeps its other lines.
func editFlags(file string, edit func([]string) string) string {
	if file != "" {
		file = strings.TrimSuffix(file, "\n") + "\n"
	}
	at := kubeadmArgs.FindStringSubmatchIndex(file)
	if at == nil {
		return file + `KUBELET_KUBEADM_ARGS="` + edit(nil) + "\"\n"
	}
	return file[:at[2]] + edit(strings.Fields(file[at[2]:at[3]])) + file[at[3]:]
}

// withoutOpenYurtFlags returns the flags without the redirect and OpenYurt's labels.
func withoutOpenYurtFlags(flags []string) (kept []string) {
	for _, flag := range flags {
		list, isLabels := strings.CutPrefix(flag, "--node-labels=")
		switch {
		case slices.Contains(strings.Fields(redirect), flag):
		case !isLabels || list == "":
			kept = append(kept, flag)
		default:
			others := slices.DeleteFunc(strings.Split(list, ","), func(label string) bool {
				key, _, _ := strings.Cut(label, "=")
				return slices.Contains(poolLabelKeys(), key)
			})
			if len(others) > 0 {
				kept = append(kept, "--node-labels="+strings.Join(others, ","))
			}
		}
	}
	return kept
}

// poolLabelKeys lists the labels that make a Node OpenYurt's. From the last, yurt-manager would fill in the first again.
func poolLabelKeys() []string {
	return []string{kube.PoolLabel, kube.EdgeLabel, kube.DesiredPoolLabel}
}
