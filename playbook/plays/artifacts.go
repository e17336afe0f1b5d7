package plays

import (
	"context"

	"github.com/yurtfleet/yurtfleet/internal/artifact"
	"github.com/yurtfleet/yurtfleet/inventory"
)

func (r *run) openArtifacts() (err error) {
	if r.Cluster.Artifacts, err = sourceOf(r.Inventory.Cluster); err != nil {
		r.Cluster.Artifacts = noArtifacts{err}
	}
	return err
}

// sourceOf is the bundle, or else the projects' own sites and their mirrors.
func sourceOf(settings inventory.Cluster) (artifact.Source, error) {
	if settings.Bundle != "" {
		bundle, err := artifact.OpenBundle(settings.Bundle)
		if err != nil {
			return nil, UsageError{err}
		}
		return bundle, nil
	}
	cache, err := artifact.DefaultCacheDir()
	upstream := artifact.NewUpstream(cache)
	upstream.Mirrors = settings.Mirrors
	for _, r := range settings.Registries {
		upstream.Registries = append(upstream.Registries, artifact.Registry{
			Host: r.Host, Mirrors: r.Mirrors, Username: r.Username, Password: string(r.Password), CA: r.CA, Insecure: r.Insecure,
		})
	}
	return upstream, err
}

// noArtifacts stands in for a source that cannot be opened.
type noArtifacts struct{ err error }

func (n noArtifacts) Get(context.Context, artifact.Ref) (artifact.Artifact, error) {
	return artifact.Artifact{}, n.err
}

func (noArtifacts) Has(artifact.Ref) bool { return false }
