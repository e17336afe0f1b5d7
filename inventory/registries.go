package inventory

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/inventory/schema"
)

// anyRegistry is the Host of the entry that applies to all registries without their own.
const anyRegistry = "_default"

// A Registry says where containerd looks for a registry's images, and how it talks to that host.
// How it talks to a mirror is in the entry of the mirror's own host.
type Registry struct {
	Host     string   // host[:port]
	Mirrors  []string // URLs
	Username string
	Password Secret
	CA       string // PEM
	Insecure bool
}

// Proxy is the proxy through which containerd reaches registries. The URLs can hold a password.
type Proxy struct {
	HTTP, HTTPS Secret
	NoProxy     []string
}

var (
	registrySyntax = regexp.MustCompile(`^` + registryPattern + `$`)
	mirrorSyntax   = regexp.MustCompile(`^https?://` + registryPattern + `(/[\w.-]+)*$`)
	noProxySyntax  = regexp.MustCompile(`^[\w.*:/\[\]-]{1,255}$`)
)

func (c *Cluster) containerdKeys() keys {
	registries := func() schema.Shape { return schema.MapOf(new(Registry).keys().shape()) }
	return keys{
		{"version", into(&c.ContainerdVersion, parseContainerd), "An exact release."},
		{"config", reader{schema.Text, c.Containerd.readTOML}, "TOML, in config version 2, to merge over yurtfleet's own."},
		{"registries", reader{registries, c.readRegistries}, "Mirrors and logins, by registry."},
		{"proxy", reader{c.Proxy.keys().shape, c.Proxy.read}, "A proxy for pulls."},
	}
}

func (c *Cluster) readContainerd(v value) {
	v.readKeys(c.containerdKeys())
	if key := c.Containerd.registryConflict(); key != "" && len(c.Registries) > 0 {
		v.fail(hinted("config sets the registry's "+key+", which containerd cannot combine with registries",
			"move those settings to registries"))
	}
}

func (o Overlay) registryConflict() string {
	plugins, _ := o["plugins"].(map[string]any)
	cri, _ := plugins["io.containerd.grpc.v1.cri"].(map[string]any)
	registry, _ := cri["registry"].(map[string]any)
	for _, key := range []string{"config_path", "mirrors", "configs"} {
		if registry[key] != nil {
			return key
		}
	}
	return ""
}

func (c *Cluster) readRegistries(v value) {
	for _, e := range v.entries() {
		host, err := parseRegistry(e.name)
		if !e.key.ok(err) {
			continue
		}
		if slices.ContainsFunc(c.Registries, func(r Registry) bool { return r.Host == host }) {
			e.key.fail(fmt.Errorf("the registry %s is repeated", host))
		} else if e.key.withinLimit(len(c.Registries)) {
			c.Registries = append(c.Registries, readRegistry(host, e.value))
		}
	}
}

func (r *Registry) keys() keys {
	readCA := func(v value) { into(&r.CA, v.src.readCA).read(v) }
	return keys{
		{"mirrors", listInto(&r.Mirrors, parseMirror), "Tried first, in order."},
		{"username", into(&r.Username, parseUsername), "The login's name."},
		{"password", reader{secretShape, r.Password.readPassword}, "The login's password."},
		{"ca", reader{schema.Text, readCA}, "A PEM file of authorities to trust."},
		{"insecure", into(&r.Insecure, parseBool), "Do not verify the registry's certificate."},
	}
}

func readRegistry(host string, v value) Registry {
	r := Registry{Host: host}
	before := len(v.src.problems)
	v.readKeys(r.keys())
	r.Mirrors = union(r.Mirrors)
	switch {
	case len(v.src.problems) > before:
	case (r.Username == "") != (r.Password == ""):
		v.fail(errors.New("give both username and password, or neither"))
	case host == anyRegistry && r.Username != "":
		v.fail(hinted("a login is for one host", "put it in an entry with the name of the registry or the mirror"))
	}
	return r
}

func parseRegistry(text string) (string, error) {
	if text == anyRegistry {
		return text, nil
	}
	return matchSyntax(registrySyntax, strings.ToLower(text), "a registry",
		"write host[:port] as in an image's name, without https://; "+anyRegistry+" stands for all others")
}

const mirrorHint = "write [https://]host[:port][/path], or http:// for one without TLS"

func parseMirror(text string) (string, error) {
	if strings.Contains(text, "@") { // checked first, so that the error does not show a password
		return "", hinted("a mirror's URL cannot hold a login", "give the mirror's host an entry of its own, with username and password")
	}
	scheme, rest, found := strings.Cut(strings.TrimSuffix(text, "/"), "://")
	if !found {
		scheme, rest = "https", scheme
	}
	host, _, _ := strings.Cut(rest, "/")
	return matchSyntax(mirrorSyntax, strings.ToLower(scheme+"://"+host)+rest[len(host):], "a mirror", mirrorHint)
}

// fileMirrorSyntax allows for the kind of mirror that takes the original's URL as its path.
var fileMirrorSyntax = regexp.MustCompile(`^https?://` + registryPattern + `(/[\w.~%:+-]*)*$`)

func parseFileMirror(text string) (string, error) {
	if strings.Contains(text, "@") { // checked first, so that the error does not show a password
		return "", errors.New("a mirror's URL cannot hold a login")
	}
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	return matchSyntax(fileMirrorSyntax, strings.TrimRight(text, "/"), "a mirror", mirrorHint)
}

var usernameSyntax = regexp.MustCompile(`^[^:\p{Cc}]{1,255}$`)

func parseUsername(text string) (string, error) {
	if !usernameSyntax.MatchString(text) { // what follows a colon may be the password
		return "", errors.New("a username is one line of up to 255 characters, without a colon")
	}
	return text, nil
}

func (s *source) readCA(text string) (string, error) {
	path, err := s.parsePath(text)
	if err != nil {
		return "", err
	}
	pem, err := readValidText(path, maxTemplateSize)
	if err != nil {
		return "", err
	}
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(pem)) || isPrivateKey(pem) {
		return "", hinted(path+" is not a file of certificates", "it must be PEM, with BEGIN CERTIFICATE lines and no private key")
	}
	return strings.ReplaceAll(pem, "\r\n", "\n"), nil
}

func (p *Proxy) keys() keys {
	return keys{
		{"http", reader{secretShape, p.HTTP.readProxyURL}, "The proxy's URL for HTTP."},
		{"https", reader{secretShape, p.HTTPS.readProxyURL}, "The proxy's URL for HTTPS."},
		{"noProxy", listInto(&p.NoProxy, parseNoProxy), "Hosts, domains and ranges to reach directly."},
	}
}

func parseNoProxy(text string) (string, error) {
	return matchSyntax(noProxySyntax, text, "a host, a domain or a range", "write each as in registry.lan, .example.com or 10.0.0.0/8")
}

func (p *Proxy) read(v value) {
	before := len(v.src.problems)
	v.readKeys(p.keys())
	if p.HTTP == "" && p.HTTPS == "" && p.NoProxy != nil && len(v.src.problems) == before {
		v.fail(errors.New("noProxy needs http or https"))
	}
}

// readProxyURL reads a proxy's URL as a secret. It never puts the value in an error.
func (s *Secret) readProxyURL(v value) {
	if v.omitted() {
		return
	}
	s.readPassword(v)
	if *s == "" {
		return
	}
	text := strings.TrimSuffix(strings.TrimSpace(string(*s)), "/")
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	schemes := []string{"http", "https", "socks5"}
	if err != nil || !slices.Contains(schemes, u.Scheme) || u.Hostname() == "" || u.Path+u.RawQuery+u.Fragment != "" {
		v.fail(hinted("this is not a proxy's URL",
			"write http://[user:password@]host[:port], with %%-escapes for special characters in the password"))
		return
	}
	*s = Secret(u.String())
}
