package containerd

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/resource"
	"github.com/yurtfleet/yurtfleet/templates"
)

// registriesFolder is read at every pull, so a change in it needs no restart.
const registriesFolder = "/etc/containerd/certs.d"

// A server is a registry or a mirror, as hosts.toml describes it.
type server struct {
	URL, CA  string
	Insecure bool
}

func serverOf(r inventory.Registry) server {
	s := server{Insecure: r.Insecure}
	if r.CA != "" {
		s.CA = path.Join(registriesFolder, r.Host, "ca.crt")
	}
	return s
}

func registryFiles(registries []inventory.Registry) resource.FileSet {
	set := resource.FileSet{Name: "registries"}
	add := func(path, content string) {
		set.Files = append(set.Files, resource.SetFile{Path: path, Content: content, Mode: 0o644})
	}
	for _, r := range registries {
		own := serverOf(r)
		if own.CA != "" {
			add(own.CA, r.CA)
		}
		// One that has only a login gets no folder, which would hide the mirrors for all registries.
		if len(r.Mirrors) > 0 || own != (server{}) {
			add(path.Join(registriesFolder, r.Host, "hosts.toml"), templates.Render("configs/hosts.toml", struct {
				Own     server
				Mirrors []server
			}{own, mirrorsOf(r, registries)}))
		}
	}
	return set
}

func mirrorsOf(r inventory.Registry, all []inventory.Registry) []server {
	mirrors := make([]server, len(r.Mirrors))
	for i, mirror := range r.Mirrors {
		// With a TLS setting, containerd would try TLS on a mirror that is declared plain.
		if u, err := url.Parse(mirror); err == nil && u.Scheme == "https" {
			if own := slices.IndexFunc(all, func(other inventory.Registry) bool { return other.Host == u.Host }); own >= 0 {
				mirrors[i] = serverOf(all[own])
			}
		}
		mirrors[i].URL = mirror
	}
	return mirrors
}

// registrySettings is config.toml's part. hosts.toml could hold a login only as a fixed header, which
// token servers reject. containerd 1.7 and 2 look these up by the host that they contact, mirror or not.
func registrySettings(registries []inventory.Registry) inventory.Overlay {
	if len(registries) == 0 {
		return nil
	}
	type table = map[string]any
	settings, logins := table{"config_path": registriesFolder}, table{}
	for _, r := range registries {
		host := r.Host
		if host == "docker.io" {
			host = "registry-1.docker.io"
		}
		if r.Username != "" {
			logins[host] = table{"auth": table{"username": r.Username, "password": string(r.Password)}}
			settings["configs"] = logins
		}
	}
	return inventory.Overlay{"plugins": table{"io.containerd.grpc.v1.cri": table{"registry": settings}}}
}

// proxyFiles returns containerd's proxy settings. The URLs stay out of the unit, which every user can read.
func proxyFiles(proxy inventory.Proxy, direct ...string) resource.FileSet {
	const environmentFile = "/etc/containerd/proxy.env"
	set := resource.FileSet{Name: "proxy"}
	if proxy.HTTP == "" && proxy.HTTPS == "" {
		return set
	}
	noProxy := slices.Concat([]string{"localhost", "127.0.0.0/8", "::1"}, direct, proxy.NoProxy)
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`).Replace
	set.Files = []resource.SetFile{
		{Path: environmentFile, Mode: 0o600, Secret: true, Content: templates.Render("configs/proxy.env", map[string]string{
			"HTTP_PROXY": escape(string(proxy.HTTP)), "HTTPS_PROXY": escape(string(proxy.HTTPS)), "NO_PROXY": strings.Join(noProxy, ","),
		})},
		{Path: "/etc/systemd/system/" + node.ContainerdUnit + ".d/yurtfleet-proxy.conf", Mode: 0o644, Content: templates.Render("units/containerd-proxy.conf", environmentFile)},
	}
	return set
}
