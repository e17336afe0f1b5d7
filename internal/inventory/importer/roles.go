package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/inventory"
)

// words splits a name into lower-case runs of letters and digits.
func words(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func normalize(name string) string { return strings.Join(words(name), "") }

func sameName(name string) func(string) bool {
	return func(other string) bool { return normalize(name) == normalize(other) }
}

// meaningfulWords is words, without those that say nothing about a role.
func meaningfulWords(name string) []string {
	filler := []string{
		"kube", "k8s", "node", "nodes", "host", "hosts", "worker", "workers",
		"ip", "ips", "ipv4", "address", "addresses", "dns", "public", "private",
	}
	return slices.DeleteFunc(words(name), func(word string) bool { return slices.Contains(filler, word) })
}

// roleFromName returns the role in a name such as masters, kube_control_plane or edge_ips.
// "workers" gives none, as they may be cloud or edge hosts.
func roleFromName(name string) inventory.Role {
	switch strings.TrimSuffix(strings.Join(meaningfulWords(name), ""), "s") {
	case "master", "controlplane":
		return inventory.Master
	case "cloud":
		return inventory.Cloud
	case "edge":
		return inventory.Edge
	}
	return ""
}

// roleFromFlag returns the role that --role gives a name, if any.
func (p *parser) roleFromFlag(name string) inventory.Role {
	for other, role := range p.Roles {
		if sameName(name)(other) {
			return role
		}
	}
	return ""
}

// roleOf decides a host's role. Master wins over the others, as Kubespray lists masters among the nodes too.
func (p *parser) roleOf(h sourceHost) (inventory.Role, error) {
	roles := map[inventory.Role]string{}
	for _, name := range h.roleNames {
		role := p.roleFromFlag(name)
		if role == "" {
			role = roleFromName(name)
		}
		roles[role] = name
	}
	switch {
	case roles[inventory.Master] != "":
		return inventory.Master, nil
	case roles[inventory.Cloud] != "" && roles[inventory.Edge] != "":
		return "", hint.Add(fmt.Errorf("is a cloud host by %.60q, and an edge host by %.60q", roles[inventory.Cloud], roles[inventory.Edge]),
			"a host has one role; --default-role gives one only to those without")
	case roles[inventory.Cloud] != "":
		return inventory.Cloud, nil
	case roles[inventory.Edge] != "":
		return inventory.Edge, nil
	case p.DefaultRole != "":
		if len(h.roleNames) > 0 {
			p.note("hosts in %.100q were given the default role, %s", h.roleNames[0], p.DefaultRole)
		}
		return p.DefaultRole, nil
	case len(h.roleNames) > 0:
		return "", hint.Addf(fmt.Errorf("is in %.100q, which is none of master, cloud and edge", strings.Join(h.roleNames, ", ")),
			"add --role %.60q, or --default-role edge", h.roleNames[0]+"=edge")
	}
	return "", hint.Add(errors.New("has no role"), "give it one, or add --default-role edge")
}
