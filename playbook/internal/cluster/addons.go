package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
)

// An Addon is an add-on of the inventory, ready to be installed. One that is not enabled has no chart.
type Addon struct {
	inventory.Addon
	Release kube.Release
	// Digest changes with the chart and the values.
	Digest string
	// Preloaded are the images that hosts get from us, and Pulled those that we cannot give them.
	Preloaded, Pulled []string
}

// Workload names its Helm release.
func (a Addon) Workload() kube.Workload { return kube.Workload{Namespace: a.Namespace, Name: a.Name} }

// ChartOf names the chart of an add-on that is downloaded.
func ChartOf(a inventory.Addon) (artifact.Ref, bool) {
	return artifact.Ref{Kind: artifact.Chart, Name: a.ChartURL, Version: a.Version}, a.Enabled && a.ChartURL != ""
}

// LoadAddons loads the charts of the inventory's add-ons.
func LoadAddons(ctx context.Context, listed []inventory.Addon, source artifact.Source, kubernetes string) (loaded []Addon, err error) {
	loaded = make([]Addon, len(listed))
	for i := range listed {
		if loaded[i], err = loadAddon(ctx, listed[i], source, kubernetes); err != nil {
			return nil, fmt.Errorf("add-on %s: %w", listed[i].Name, err)
		}
	}
	return loaded, nil
}

// loadAddon reads or fetches the chart, and renders it for a version of Kubernetes to find its images.
func loadAddon(ctx context.Context, listed inventory.Addon, source artifact.Source, kubernetes string) (Addon, error) {
	a := Addon{Addon: listed}
	if !a.Enabled {
		return a, nil
	}
	chart, err := packageOf(ctx, listed, source)
	if err != nil {
		return a, err
	}
	a.Release = kube.Release{Name: a.Name, Namespace: a.Namespace, NamespaceLabels: map[string]string{}, Chart: chart, Values: a.Values, AppliesDefinitions: true}
	if a.Digest, err = a.Release.Digest(); err != nil {
		return a, err
	}
	images := a.Images
	if a.Preload {
		objects, hooks, err := a.Release.Render(ctx, kubernetes)
		if err != nil {
			return a, hint.Add(err, "for a chart that only renders against a cluster, set preload: false")
		}
		images = slices.Concat(images, kube.ImagesOf(slices.Concat(objects, hooks)))
	}
	for _, name := range images {
		if _, err := artifact.ParseImage(name, "amd64"); err == nil {
			a.Preloaded = append(a.Preloaded, name)
		} else {
			a.Pulled = append(a.Pulled, name)
		}
	}
	return a, nil
}

func packageOf(ctx context.Context, a inventory.Addon, source artifact.Source) ([]byte, error) {
	if ref, downloaded := ChartOf(a); downloaded {
		return readChart(ctx, source, ref)
	}
	if a.ChartPath != "" {
		return kube.PackChart(a.ChartPath)
	}
	var all []unstructured.Unstructured
	for _, manifest := range a.Manifests {
		objects, err := kube.ParseObjects(manifest.Text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", manifest.Path, err)
		}
		all = append(all, objects...)
	}
	return kube.PackObjects(a.Name, all)
}

// ExtraImages lists the inventory's and the add-ons' images, which every host gets besides the system's.
func ExtraImages(inv *inventory.Inventory, addons []Addon) []string {
	images := inv.Cluster.Images.Extra
	for _, addon := range addons {
		images = slices.Concat(images, addon.Preloaded)
	}
	return images
}

// AddonFacts are about one listed add-on.
type AddonFacts struct {
	HasRelease bool
	// Drift and Troubles are looked for only if the run WatchesAddons.
	Drift    []string
	Troubles []kube.Trouble
}

// LookAtAddon reads its facts.
func (c *Cluster) LookAtAddon(ctx context.Context, addon Addon) (facts AddonFacts, err error) {
	api := c.API()
	if facts.HasRelease, err = api.HasRelease(ctx, addon.Workload()); !facts.HasRelease || !addon.Enabled || !c.WatchesAddons {
		return facts, err
	}
	deployed, err := api.Deployed(addon.Workload())
	if err != nil {
		return facts, fmt.Errorf("read the release %s: %w", addon.Name, err)
	}
	err = c.Within(ctx, "a look at the add-on "+addon.Name, func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		askAbout(ctx, group, &facts.Drift, api.Drift, deployed)
		askAbout(ctx, group, &facts.Troubles, api.Troubles, deployed)
		return group.Wait()
	})
	return facts, err
}

// UnknownDigest stands in the record while an upgrade is under way, and after one that was cut short.
const UnknownDigest = "unknown"

// An InstalledAddon is an add-on's entry in the record. It is written before the install, and has a Digest once that has succeeded.
type InstalledAddon struct {
	Namespace string `json:"namespace"`
	Digest    string `json:"digest,omitempty"`
}

type addonsRecord struct {
	Format int                       `json:"format"`
	Addons map[string]InstalledAddon `json:"addons"`
}

// InstalledAddons reads their record.
func (c *Cluster) InstalledAddons(ctx context.Context) (map[string]InstalledAddon, error) {
	record, err := readRecord[addonsRecord](ctx, c, addonsKey, addonsFormat)
	return maps.Collect(maps.All(record.Addons)), err // never nil
}

// RecordAddon sets an add-on's entry in the record. A zero entry removes it.
func (c *Cluster) RecordAddon(ctx context.Context, name string, entry InstalledAddon) error {
	installed, err := c.InstalledAddons(ctx)
	if err != nil {
		return err
	}
	if installed[name] = entry; entry == (InstalledAddon{}) {
		delete(installed, name)
	}
	if len(installed) == 0 {
		return c.API().DeleteConfig(ctx, recordName, addonsKey)
	}
	return c.writeRecord(ctx, addonsKey, addonsRecord{Format: addonsFormat, Addons: installed})
}
