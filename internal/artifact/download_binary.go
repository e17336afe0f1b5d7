package artifact

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
)

// asset is how a project publishes a binary.
type asset struct {
	folder    string   // the address of the release
	file      string   // the download, in folder
	checksums string   // the file that gives its SHA-256, in folder
	members   []string // the executables in file, if that is a gzipped tar
}

func (u *Upstream) asset(ref Ref) (asset, error) {
	version, arch := ref.Version, ref.Arch
	github := func(project string) string { return u.GitHubURL + "/" + project + "/releases/download/v" + version }
	switch ref.Name {
	case "kubeadm", "kubelet", "kubectl":
		return asset{u.KubernetesURL + "/release/v" + version + "/bin/linux/" + arch, ref.Name, ref.Name + ".sha256", nil}, nil
	case "runc":
		return asset{github("opencontainers/runc"), "runc." + arch, "runc.sha256sum", nil}, nil
	case "containerd":
		// The static build does not depend on the host's C library.
		file := fmt.Sprintf("containerd-static-%s-linux-%s.tar.gz", version, arch)
		return asset{
			github("containerd/containerd"), file, file + ".sha256sum",
			[]string{"bin/containerd", "bin/containerd-shim-runc-v2", "bin/ctr"},
		}, nil
	case "cni-plugins":
		file := fmt.Sprintf("cni-plugins-linux-%s-v%s.tgz", arch, version)
		return asset{
			github("containernetworking/plugins"), file, file + ".sha256",
			[]string{"bridge", "host-local", "loopback", "portmap"},
		}, nil
	case "crictl":
		file := fmt.Sprintf("crictl-v%s-linux-%s.tar.gz", version, arch)
		return asset{github("kubernetes-sigs/cri-tools"), file, file + ".sha256", []string{"crictl"}}, nil
	case "yurthub":
		file := fmt.Sprintf("yurthub-v%s-linux-%s.tar.gz", version, arch)
		return asset{github("openyurtio/openyurt"), file, "sha256sums.txt", []string{"linux-" + arch + "/yurthub"}}, nil
	}
	return asset{}, errors.New("no download address is known for it")
}

func (u *Upstream) downloadBinary(ctx context.Context, ref Ref) ([]File, error) {
	a, err := u.asset(ref)
	if err != nil {
		return nil, err
	}
	address, checksums := a.folder+"/"+a.file, a.folder+"/"+a.checksums
	listing, err := u.read(ctx, checksums)
	if err != nil {
		return nil, err
	}
	sum, ok := findChecksum(string(listing), a.file)
	if !ok {
		return nil, fmt.Errorf("%s gives no SHA-256 for %s", checksums, a.file)
	}
	if a.members == nil {
		file, err := u.save(ctx, ref, ref.Name, address, sum)
		return []File{file}, err
	}

	archive, err := u.download(ctx, u.client, ref, u.mirrored(address), sum)
	if err != nil {
		return nil, err
	}
	files, err := unpack(u.cache.dir, ref, archive, a.members)
	if err != nil {
		return nil, fmt.Errorf("unpack %s: %w", address, err)
	}
	return files, nil
}

// findChecksum reads a bare SHA-256, or sha256sum's output, which runc wraps in a PGP signature.
func findChecksum(listing, file string) (string, bool) {
	if sum := strings.ToLower(strings.TrimSpace(listing)); sha256Hex.MatchString(sum) {
		return sum, true
	}
	for line := range strings.Lines(listing) {
		fields := strings.Fields(line)
		if len(fields) == 2 && path.Base(strings.TrimPrefix(fields[1], "*")) == file {
			sum := strings.ToLower(fields[0])
			return sum, sha256Hex.MatchString(sum)
		}
	}
	return "", false
}

// unpack stores the named regular files of a gzipped tar. A name in the archive is only
// ever compared, so no entry can choose where it is written.
func unpack(root string, ref Ref, archivePath string, members []string) ([]File, error) {
	archive, err := os.Open(archivePath)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return nil, err
	}
	files := make([]File, len(members))
	for entries := tar.NewReader(unzipped); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if i := slices.Index(members, path.Clean(header.Name)); i >= 0 && header.Typeflag == tar.TypeReg {
			if files[i], err = store(root, ref, path.Base(members[i]), copyFrom(entries)); err != nil {
				return nil, err
			}
		}
	}
	if i := slices.Index(files, File{}); i >= 0 {
		return nil, fmt.Errorf("it has no regular file %s", members[i])
	}
	return files, nil
}
