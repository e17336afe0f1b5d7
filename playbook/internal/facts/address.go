package facts

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/yurtfleet/yurtfleet/internal/hint"
)

// An Address is a global IPv4 address, and the interface that has it.
type Address struct {
	Interface string
	IP        netip.Addr
}

func parseAddresses(lines []string) []Address {
	var addresses []Address
	for _, line := range lines {
		name, cidr, _ := strings.Cut(line, " ")
		text, _, _ := strings.Cut(cidr, "/") // a point-to-point address has no mask
		if ip, err := netip.ParseAddr(text); err == nil {
			addresses = append(addresses, Address{Interface: name, IP: ip})
		}
	}
	return addresses
}

// containerLinks matches the interfaces that container networks make.
var containerLinks = regexp.MustCompile(`^(docker|br-|virbr|lxcbr|lxdbr|podman|cni|flannel|cali|tunl|vxlan\.calico|cilium|kube-|nodelocaldns|hub-dummy|veth)`)

// ChooseAddress picks the node's address: the wanted one, the one that SSH goes to, or the only one. It never guesses between several.
func ChooseAddress(all []Address, wantIP, wantInterface, sshHost string) (Address, error) {
	candidates := slices.DeleteFunc(slices.Clone(all), func(a Address) bool {
		if wantIP == "" && wantInterface == "" {
			return containerLinks.MatchString(a.Interface)
		}
		return (wantIP != "" && a.IP.String() != wantIP) || (wantInterface != "" && a.Interface != wantInterface)
	})
	if i := slices.IndexFunc(candidates, func(a Address) bool { return a.IP.String() == sshHost }); i >= 0 {
		return candidates[i], nil
	}
	switch {
	case len(candidates) == 1:
		return candidates[0], nil
	case len(candidates) > 1:
		return Address{}, hint.Add(fmt.Errorf("the node's IP could be any of %s", describe(candidates)),
			"set nodeIP or nodeInterface for this host")
	case wantIP != "" || wantInterface != "":
		return Address{}, fmt.Errorf("the node's IP should be %s, but the host has %s", strings.TrimSpace(cmp.Or(wantIP, "the one")+" on "+cmp.Or(wantInterface, "some interface")), describe(all))
	}
	return Address{}, errors.New("the host has no IPv4 address for the node")
}

func describe(addresses []Address) string {
	var names []string
	for _, a := range addresses {
		names = append(names, fmt.Sprintf("%s (%s)", a.IP, a.Interface))
	}
	return cmp.Or(strings.Join(names, ", "), "no IPv4 address")
}
