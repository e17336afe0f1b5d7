package importer

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/inventory/writer"
)

// columnOf returns the standard name of a CSV column or a Terraform attribute, or "" for an unknown one.
func columnOf(title string) string {
	if prefix, key, ok := strings.Cut(title, ":"); ok && normalize(prefix) == "label" {
		return "label:" + strings.TrimSpace(key)
	}
	for _, titles := range [][]string{
		{"address", "ip", "ipaddress", "ipv4", "ipv4address", "sshaddress"},
		{"host", "hostname", "fqdn"}, {"name", "nodename", "node"}, {"role", "nodetype"},
		{"pool", "nodepool"}, {"site"}, {"groups", "group"}, {"labels"}, {"taints"}, {"arch", "architecture"}, {"autonomy"},
		{"user", "username", "sshuser"}, {"port", "sshport"}, {"key", "sshkey"}, {"jump", "jumphost", "bastion"},
		{"nodeip", "privateip"}, {"nodeinterface", "interface"}, {"publicaddress"}, {"publicip"},
	} {
		if slices.Contains(titles, normalize(title)) {
			return titles[0]
		}
	}
	return ""
}

// A row holds one host's values, by the names that columnOf returns.
type row map[string]string

func (r row) host(place string) (h sourceHost, err error) {
	h = sourceHost{place: place, Host: writer.Host{
		Name: r["name"], Address: cmp.Or(r["address"], r["publicip"], r["host"], r["nodeip"]),
		PublicAddress: r["publicaddress"], NodeIP: r["nodeip"], NodeInterface: r["nodeinterface"],
		Arch: r["arch"], Pool: r["pool"], Site: r["site"], Autonomy: r["autonomy"],
		Groups: splitCell(r["groups"]), Taints: splitCell(r["taints"]),
		SSH: writer.SSH{User: r["user"], Key: r["key"], Jump: r["jump"]},
	}}
	if strings.Contains(r["key"], "PRIVATE KEY") {
		return h, hint.Add(errors.New("the key is the private key itself"), "give its path, or leave it out")
	}
	if h.Name == "" && r["host"] != h.Address && !isIP(r["host"]) {
		h.Name = r["host"]
	}
	if h.Address == "" {
		return h, hint.Add(fmt.Errorf("%.100q has no address", h.Name), "give it one, or remove it")
	}
	h.roleNames = slices.Clone(h.Groups)
	if r["role"] != "" {
		h.roleNames = strings.FieldsFunc(r["role"], func(r rune) bool { return r == ',' || r == ';' }) // as in control-plane,master
	}
	if h.PublicAddress == "" && r["publicip"] != h.Address {
		h.publicIP = r["publicip"]
	}
	if h.Labels, err = r.labels(); err != nil {
		return h, err
	}
	h.SSH.Port, err = parsePort(r["port"])
	return h, err
}

var spacedEquals = regexp.MustCompile(` += +`)

func (r row) labels() (map[string]string, error) {
	pairs := splitCell(spacedEquals.ReplaceAllString(r["labels"], "="))
	for column, value := range r {
		if key, ok := strings.CutPrefix(column, "label:"); ok && value != "" {
			pairs = append(pairs, key+"="+value)
		}
	}
	labels := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if _, repeated := labels[key]; !ok || repeated {
			return nil, hint.Add(fmt.Errorf("%.100q is not a label, or is a repeated one", pair), "write key=value")
		}
		labels[key] = value
	}
	return labels, nil
}

func splitCell(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
}

func isIP(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

// formattedPort matches a port as a spreadsheet may format it, such as 2,222 or 22.0.
var formattedPort = regexp.MustCompile(`^(?:(\d{1,2})[,.' ](\d{3})|(\d+))(?:[.,]0{1,2})?$`)

func parsePort(text string) (int, error) {
	if text == "" {
		return 0, nil
	}
	port, err := strconv.ParseUint(formattedPort.ReplaceAllString(text, "$1$2$3"), 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%.100q is not a port from 1 to 65535", text)
	}
	return int(port), nil
}
