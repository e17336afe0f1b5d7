package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const sshPort = 22

var (
	aliasSyntax   = regexp.MustCompile(`^\w[\w.-]{0,252}$`)
	userSyntax    = regexp.MustCompile(`^\w([\w.@\\-]{0,253}[\w.-])?$`) // with user@domain and DOMAIN\user
	numericSyntax = regexp.MustCompile(`^[\d.-]+$`)
	rangeSyntax   = regexp.MustCompile(`\[(\d{1,9}):(\d{1,9})\]`)
)

// destination is where SSH goes.
type destination struct {
	user, host string
	port       int
}

// parseDestination reads [ssh://][user@]host[:port].
func parseDestination(text string) (d destination, err error) {
	text = strings.TrimPrefix(text, "ssh://")
	if at := strings.LastIndex(text, "@"); at >= 0 {
		if strings.Contains(text[:at], ":") {
			return d, hinted("an address cannot hold a password", "write user@host, and set ssh.password")
		}
		if d.user, err = parseUser(text[:at]); err != nil {
			return d, err
		}
		text = text[at+1:]
	}
	if d.host, d.port, err = splitPort(text); err != nil {
		return d, err
	}
	if ip, err := netip.ParseAddr(d.host); err == nil && (ip.Zone() == "" || interfaceSyntax.MatchString(ip.Zone())) {
		d.host = ip.Unmap().String()
	} else if numericSyntax.MatchString(d.host) {
		return d, invalid(d.host, "an IP address", "write four numbers up to 255, without leading zeros; a range is written 10.0.0.[1:9]")
	} else if !aliasSyntax.MatchString(d.host) {
		return d, invalid(text, "an address",
			"write one [user@]host[:port]; the host is an IP address, a DNS name or an ssh_config alias, and a range is written [1:9]")
	}
	return d, nil
}

// key returns host:port in a normal form, for finding duplicates.
func (d destination) key() string {
	return net.JoinHostPort(strings.ToLower(d.host), strconv.Itoa(cmp.Or(d.port, sshPort)))
}

// splitPort splits host[:port]. An IPv6 address needs brackets only before a port.
func splitPort(text string) (host string, port int, err error) {
	if host, portText, err := net.SplitHostPort(text); err == nil {
		port, err := parsePort(portText)
		return host, port, err
	}
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		return text[1 : len(text)-1], 0, nil
	}
	return text, 0, nil
}

func parseUser(text string) (string, error) {
	return matchSyntax(userSyntax, text, "a user name", "use letters, digits, dots, dashes and underscores")
}

func parseHostKeyAlias(text string) (string, error) {
	return matchSyntax(aliasSyntax, text, "a host key alias", "use letters, digits, dots, dashes and underscores")
}

func parseJump(text string) (string, error) {
	if strings.EqualFold(text, "none") {
		return "none", nil
	}
	_, err := parseDestination(text)
	return strings.TrimPrefix(text, "ssh://"), err
}

// parsePublicAddress reads an IP address or a DNS name that can go into a certificate.
func parsePublicAddress(text string) (string, error) {
	if ip, err := netip.ParseAddr(text); err == nil && ip.Zone() == "" && !ip.IsUnspecified() {
		return ip.Unmap().String(), nil
	}
	name := strings.TrimSuffix(strings.ToLower(text), ".")
	if numericSyntax.MatchString(name) || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", fmt.Errorf("%.100q is not an IP address or a DNS name", text)
	}
	return name, nil
}

func parseEndpoint(text string) (string, error) {
	if strings.Contains(text, "/") {
		return "", invalid(text, "an endpoint", "write host or host:port, without https:// or a path")
	}
	host, port, err := splitPort(text)
	if err != nil {
		return "", err
	}
	host, err = parsePublicAddress(host)
	return net.JoinHostPort(host, strconv.Itoa(cmp.Or(port, apiPort))), err
}

func parseNodeIP(text string) (string, error) {
	ip, err := netip.ParseAddr(text)
	switch {
	case err != nil:
		return "", invalid(text, "an IP address", "write four numbers up to 255, without leading zeros, a mask or a port")
	case !ip.Is4():
		return "", invalid(text, "an IPv4 address", "the cluster's network is IPv4 only; SSH may still use IPv6")
	case !ip.IsGlobalUnicast():
		return "", fmt.Errorf("%q is not an address that other nodes can reach", text)
	}
	return ip.String(), nil
}

// rangeMember is one address of a range, and its number as {n} shows it. A plain address has no number.
type rangeMember struct{ address, number string }

// expandRange expands the [first:last] in an address. A leading zero in first pads every number to its width.
func expandRange(text string, remaining int) ([]rangeMember, error) {
	errTooMany := fmt.Errorf("more than the limit of %d hosts", maxHosts)
	ranges := rangeSyntax.FindAllStringSubmatch(text, 2)
	switch {
	case remaining < 1:
		return nil, errTooMany
	case len(ranges) == 0:
		return []rangeMember{{address: text}}, nil
	case len(ranges) > 1:
		return nil, errors.New("an address can hold only one range")
	case len(text) > 2*validation.DNS1123SubdomainMaxLength:
		return nil, errors.New("the address is too long")
	}
	whole, firstText := ranges[0][0], ranges[0][1]
	first, _ := strconv.Atoi(firstText)
	last, _ := strconv.Atoi(ranges[0][2])
	if first > last {
		return nil, hinted(fmt.Sprintf("the range %s runs backwards", whole), "write [%d:%d]", last, first)
	}
	if last-first >= remaining {
		return nil, errTooMany
	}
	var members []rangeMember
	for n := first; n <= last; n++ {
		number := fmt.Sprintf("%0*d", len(firstText), n)
		members = append(members, rangeMember{strings.Replace(text, whole, number, 1), number})
	}
	return members, nil
}
