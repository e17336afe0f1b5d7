package artifact

import (
	"archive/tar"
	"encoding/json"
	"fmt"
	"io"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const imageFile = "image.tar"

// writeImage writes img as a tar of an OCI image layout. Unlike Docker's format, that keeps
// the manifest, so the image has the same digest on a host as in its registry.
func writeImage(w io.Writer, ref Ref, img v1.Image, open func(v1.Layer) (io.ReadCloser, error)) error {
	entry, err := describe(ref, img)
	if err != nil {
		return err
	}
	index, err := json.Marshal(v1.IndexManifest{
		SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{entry},
	})
	if err != nil {
		return err
	}
	manifest, err := img.RawManifest()
	if err != nil {
		return err
	}
	config, err := partial.ConfigLayer(img)
	if err != nil {
		return err
	}
	layers, err := img.Layers()
	if err != nil {
		return err
	}

	archive := tar.NewWriter(w)
	for _, file := range []struct {
		name string
		data []byte
	}{{"oci-layout", []byte(`{"imageLayoutVersion":"1.0.0"}`)}, {"index.json", index}, {blobPath(entry.Digest), manifest}} {
		if err := archive.WriteHeader(&tar.Header{Name: file.name, Mode: 0o644, Size: int64(len(file.data))}); err != nil {
			return err
		}
		if _, err := archive.Write(file.data); err != nil {
			return err
		}
	}
	written := map[v1.Hash]bool{}
	for i, blob := range append([]v1.Layer{config}, layers...) {
		hash, err := blob.Digest()
		if err != nil {
			return err
		}
		if written[hash] {
			continue
		}
		written[hash] = true
		content := open
		if i == 0 { // the configuration has been read already
			content = v1.Layer.Compressed
		}
		if err := writeBlob(archive, hash, blob, content); err != nil {
			return fmt.Errorf("blob %s: %w", hash, err)
		}
	}
	return archive.Close()
}

// describe returns img's entry for index.json, if img is for ref's platform.
func describe(ref Ref, img v1.Image) (v1.Descriptor, error) {
	config, err := img.ConfigFile()
	if err != nil {
		return v1.Descriptor{}, err
	}
	if config.OS != "linux" || config.Architecture != ref.Arch {
		return v1.Descriptor{}, fmt.Errorf("the image is built for %q, not linux/%s",
			path.Join(config.OS, config.Architecture), ref.Arch)
	}
	found, err := partial.Descriptor(img)
	if err != nil {
		return v1.Descriptor{}, err
	}
	return v1.Descriptor{
		MediaType: found.MediaType, Digest: found.Digest, Size: found.Size, Platform: config.Platform(),
		Annotations: map[string]string{
			"io.containerd.image.name":          ref.Image(),
			"org.opencontainers.image.ref.name": ref.Version,
		},
	}, nil
}

func writeBlob(archive *tar.Writer, hash v1.Hash, blob v1.Layer, open func(v1.Layer) (io.ReadCloser, error)) error {
	size, err := blob.Size()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: blobPath(hash), Mode: 0o644, Size: size}); err != nil {
		return err
	}
	content, err := open(blob)
	if err != nil {
		return err
	}
	defer content.Close()
	return copyFrom(content)(archive)
}

func blobPath(hash v1.Hash) string { return path.Join("blobs", hash.Algorithm, hash.Hex) }
