package artifact

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

// anyRegistry is the Host of the Registry whose mirrors serve every registry that has none of its own.
const anyRegistry = "_default"

// A Registry says where to look for a host's images, and how to talk to that host.
type Registry struct {
	Host               string
	Mirrors            []string // URLs
	Username, Password string
	CA                 string // PEM
	Insecure           bool
}

// An imageLocation is one server that may have an image.
type imageLocation struct {
	tag       name.Tag
	settings  Registry
	transport http.RoundTripper
}

func (u *Upstream) registry(host string) Registry {
	if i := slices.IndexFunc(u.Registries, func(r Registry) bool { return r.Host == host }); i >= 0 {
		return u.Registries[i]
	}
	return Registry{}
}

func (u *Upstream) locationsOf(ref Ref) (locations []imageLocation, err error) {
	host, _, _ := strings.Cut(ref.Name, "/")
	own := imageLocation{settings: u.registry(host)}
	if own.tag, err = name.NewTag(ref.Image()); err != nil {
		return nil, err
	}
	own.transport = u.transportFor(own.settings)
	mirrors := own.settings.Mirrors
	if len(mirrors) == 0 {
		mirrors = u.registry(anyRegistry).Mirrors
	}
	for _, mirror := range mirrors {
		base, err := url.Parse(mirror)
		if err != nil {
			return nil, err
		}
		var options []name.Option
		if base.Scheme == "http" {
			options = append(options, name.Insecure)
		}
		registry, err := name.NewRegistry(base.Host, options...)
		if err != nil {
			return nil, err
		}
		settings := u.registry(base.Host)
		locations = append(locations, imageLocation{
			tag: registry.Repo(own.tag.RepositoryStr()).Tag(ref.Version), settings: settings,
			transport: mirrorTransport{base: base, registry: host, next: u.transportFor(settings)},
		})
	}
	return append(locations, own), nil
}

func (u *Upstream) transportFor(r Registry) http.RoundTripper {
	if r.CA == "" && !r.Insecure {
		return u.client.Transport
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM([]byte(r.CA))
	return newClient(&tls.Config{RootCAs: roots, InsecureSkipVerify: r.Insecure}).Transport
}

// mirrorTransport rewrites requests as containerd does: it adds the mirror's path prefix, and names the upstream registry
// in the ns parameter.
type mirrorTransport struct {
	base     *url.URL
	registry string
	next     http.RoundTripper
}

func (m mirrorTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	// Leave redirects as they are.
	if request.Response != nil || request.URL.Host != m.base.Host || !strings.HasPrefix(request.URL.Path, "/v2/") {
		return m.next.RoundTrip(request)
	}
	request = request.Clone(request.Context())
	query := request.URL.Query()
	query.Set("ns", m.registry)
	request.URL.Scheme, request.URL.RawQuery = m.base.Scheme, query.Encode()
	request.URL.Path = strings.TrimSuffix(m.base.Path, "/v2") + request.URL.Path
	return m.next.RoundTrip(request)
}
