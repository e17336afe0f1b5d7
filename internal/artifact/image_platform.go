package artifact

import (
	"bytes"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// imageForArch returns the tag's image for arch. A cross build may leave the builder's architecture in the image's
// configuration. We then trust the index and correct the configuration, because containerd 2 goes by it, and would
// import the image without unpacking it.
func imageForArch(tagged *remote.Descriptor, arch string) (v1.Image, error) {
	img, err := tagged.Image()
	if err != nil || arch == "" || !tagged.MediaType.IsIndex() {
		return img, err
	}
	config, err := img.ConfigFile()
	if err != nil || config.Architecture == arch {
		return img, err
	}
	listed, err := listedOnlyFor(tagged, img, arch)
	if err != nil || listed == nil {
		return img, err
	}
	config = config.DeepCopy()
	config.Architecture, config.Variant = arch, listed.Variant
	return mutate.ConfigFile(img, config)
}

// listedOnlyFor returns the platform that an index gives img, or nil unless that is arch and no other.
func listedOnlyFor(tagged *remote.Descriptor, img v1.Image, arch string) (platform *v1.Platform, err error) {
	index, err := v1.ParseIndexManifest(bytes.NewReader(tagged.Manifest))
	if err != nil {
		return nil, err
	}
	digest, err := img.Digest()
	for _, entry := range index.Manifests {
		if entry.Digest != digest {
			continue
		}
		platform = entry.Platform
		if platform == nil || platform.Architecture != arch {
			return nil, err
		}
	}
	return platform, err
}
