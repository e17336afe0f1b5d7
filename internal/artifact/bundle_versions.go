package artifact

import "cmp"

// BundledVersions returns r with the bundle's versions of Kubernetes, containerd, runc and the CNI plugins: r's own if
// the bundle has it, and otherwise the newest. If the bundle cannot be read, it returns r, and OpenBundle reports the
// error later.
func BundledVersions(path string, r Release) Release {
	b, err := readBundle(path)
	if err != nil {
		return r
	}
	r.Kubernetes = b.versionOf("kubelet", r.Kubernetes)
	r.Containerd = b.versionOf("containerd", r.Containerd)
	r.Runc = b.versionOf("runc", r.Runc)
	r.CNI = b.versionOf("cni-plugins", r.CNI)
	return r
}

func (b *Bundle) versionOf(binary, preferred string) string {
	var newest string
	for _, a := range b.artifacts {
		switch {
		case a.Kind != Binary || a.Name != binary:
		case a.Version == preferred:
			return preferred
		default:
			newest = Newer(newest, a.Version)
		}
	}
	return cmp.Or(newest, preferred)
}
