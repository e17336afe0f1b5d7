package artifact

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"gopkg.in/yaml.v3"
)

func (u *Upstream) downloadChart(ctx context.Context, ref Ref) ([]File, error) {
	repository := u.OpenYurtChartsURL
	if ref.Name == "flannel" {
		repository = u.FlannelChartsURL
	}
	indexAddress := repository + "/index.yaml"
	index, err := u.read(ctx, indexAddress)
	if err != nil {
		return nil, err
	}
	address, sum, err := findChart(indexAddress, index, ref)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", indexAddress, err)
	}
	file, err := u.save(ctx, ref, ref.Name+"-"+ref.Version+".tgz", address, sum)
	return []File{file}, err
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
	for _, entry := range index.Entries[ref.Name] {
		// Flannel's chart versions carry a v.
		if strings.TrimPrefix(entry.Version, "v") != ref.Version {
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
