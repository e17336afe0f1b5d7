package artifact

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

const reachTimeout = 5 * time.Second

// Upstream is a Source that downloads from the projects' own release sites into a cache.
// Its base URLs have no trailing slash, and must not change after the first call.
type Upstream struct {
	KubernetesURL     string
	GitHubURL         string
	OpenYurtChartsURL string
	FlannelChartsURL  string
	// Mirrors maps the host of one of those URLs, or of a chart, to a base URL to use instead.
	Mirrors    map[string]string
	Registries []Registry

	cache   cache
	client  *http.Client
	backoff time.Duration // before the first retry
	fetched memo
}

// NewUpstream returns an Upstream that keeps its downloads in cacheDir.
func NewUpstream(cacheDir string) *Upstream {
	if abs, err := filepath.Abs(cacheDir); err == nil {
		cacheDir = abs
	}
	return &Upstream{
		KubernetesURL:     "https://dl.k8s.io",
		GitHubURL:         "https://github.com",
		OpenYurtChartsURL: "https://openyurtio.github.io/charts",
		FlannelChartsURL:  "https://flannel-io.github.io/flannel",

		cache:   cache{cacheDir},
		client:  newClient(nil),
		backoff: time.Second,
	}
}

// Get returns ref from the cache, downloading it first if it is absent or damaged.
func (u *Upstream) Get(ctx context.Context, ref Ref) (Artifact, error) {
	return u.fetched.get(ctx, ref, u.fetch)
}

// Has implements Source.
func (u *Upstream) Has(ref Ref) bool {
	_, err := os.Stat(u.cache.folder(ref) + ".json")
	return err == nil
}

// Reachable makes one quick attempt to reach the two sites that every cluster needs.
func (u *Upstream) Reachable(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	probes, ctx := errgroup.WithContext(ctx)
	for _, address := range []string{u.KubernetesURL + "/release/stable.txt", u.GitHubURL + "/"} {
		probes.Go(func() error {
			response, err := get(ctx, u.client, address, 0)
			if err != nil {
				return fmt.Errorf("reach %s: %w", address, err)
			}
			return response.Body.Close()
		})
	}
	return probes.Wait()
}

func (u *Upstream) fetch(ctx context.Context, ref Ref) (Artifact, error) {
	if err := ref.check(); err != nil {
		return Artifact{}, err
	}
	if ref.Kind != Chart && ref.Arch != "amd64" && ref.Arch != "arm64" {
		return Artifact{}, fmt.Errorf("download %s: only amd64 and arm64 are supported", ref)
	}
	download := map[Kind]func(context.Context, Ref) ([]File, error){
		Binary: u.downloadBinary, Image: u.downloadImage, Chart: u.downloadChart,
	}[ref.Kind]
	return u.cache.get(ctx, ref, func() (files []File, err error) {
		err = retry(ctx, u.backoff, func() error {
			files, err = download(ctx, ref)
			return err
		})
		if err != nil {
			return nil, hint.Add(fmt.Errorf("download %s: %w", ref, err),
				"check the version, the network and HTTPS_PROXY; to download nothing, set cluster.bundle")
		}
		return files, nil
	})
}
