package artifact

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"gopkg.in/yaml.v3"
)

func (u *Upstream) downloadChart(ctx context.Context, ref Ref) ([]File, error) {
	repository, name := path.Split(ref.Name)
	switch {
	case strings.HasPrefix(repository, "oci://"):
		return u.pullChart(ctx, ref)
	case repository != "":
	case name == "flannel":
		repository = u.FlannelChartsURL + "/"
	default:
		repository = u.OpenYurtChartsURL + "/"
	}
	indexAddress := repository + "index.yaml"
	index, err := u.read(ctx, indexAddress)
	if err != nil {
		return nil, err
	}
	address, sum, err := findChart(indexAddress, index, ref)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", indexAddress, err)
	}
	file, err := u.save(ctx, ref, ref.packageName(), address, sum)
	return []File{file}, err
}

func (r Ref) packageName() string { return path.Base(r.Name) + "-" + r.Version + ".tgz" }

// chartLayer is the media type of a package in a registry.
const chartLayer = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"

func (u *Upstream) pullChart(ctx context.Context, ref Ref) ([]File, error) {
	// An OCI tag cannot contain "+".
	asImage := Ref{Name: strings.TrimPrefix(ref.Name, "oci://"), Version: strings.ReplaceAll(ref.Version, "+", "_")}
	return u.fromRegistry(ctx, ref, asImage, func(img v1.Image, open layerOpener) (File, error) {
		layers, err := img.Layers()
		if err != nil {
			return File{}, err
		}
		for _, layer := range layers {
			if kind, _ := layer.MediaType(); kind != chartLayer {
				continue
			}
			content, err := open(layer)
			if err != nil {
				return File{}, err
			}
			defer content.Close()
			return store(u.cache.dir, ref, ref.packageName(), copyFrom(content))
		}
		return File{}, errors.New("what the registry has under that name is no Helm chart")
	})
}

// findChart returns the address and SHA-256 that a Helm index gives for ref.
func findChart(indexAddress string, data []byte, ref Ref) (address, sum string, err error) {
	var index struct {
		Entries map[string][]struct {
			Version, Digest string
			URLs            []string
		}
	}
	if err := yaml.Unmarshal(data, &index); err != nil {
		return "", "", fmt.Errorf("not a Helm index: %w", err)
	}
	base, err := url.Parse(indexAddress)
	if err != nil {
		return "", "", err
	}
	for _, entry := range index.Entries[path.Base(ref.Name)] {
		// Flannel's chart versions carry a v.
		if strings.TrimPrefix(entry.Version, "v") != strings.TrimPrefix(ref.Version, "v") {
			continue
		}
		sum := strings.TrimPrefix(strings.ToLower(entry.Digest), "sha256:")
		if !sha256Hex.MatchString(sum) || len(entry.URLs) == 0 {
			return "", "", errors.New("the chart's entry lacks a digest or an address")
		}
		resolved, err := base.Parse(entry.URLs[0])
		if err != nil {
			return "", "", err
		}
		return resolved.String(), sum, nil
	}
	return "", "", errors.New("the index does not list this version of the chart")
}
