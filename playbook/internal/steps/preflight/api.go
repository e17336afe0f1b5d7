package preflight

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/facts"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/transport"
)

const (
	answerTimeout = 15 * time.Second
	// routeTimeout is for an API that is yet to be built, where silence is no finding.
	routeTimeout = 2 * time.Second
)

// noRoute matches the errors that neither a started API server nor an opened firewall would end.
// "No route to host" is not one: it is how firewalld refuses.
var noRoute = regexp.MustCompile(`(?i)network (is )?unreachable|not known|name resolution|does not resolve|no address associated`)

// A apiTarget is an address that the host will dial for the API, and the name that it will expect in the certificate.
type apiTarget struct{ address, name string }

func apiTargets(n *node.Node) (targets []apiTarget) {
	spec := n.Cluster.Spec
	if spec.Endpoint != "" {
		name, _, _ := net.SplitHostPort(spec.Endpoint) // the inventory has checked it
		return []apiTarget{{spec.Endpoint, name}}
	}
	for _, master := range n.Cluster.Masters {
		ip, name := master.Address, master.Address
		if n.Host.Role == inventory.Edge {
			ip, name = cmp.Or(master.PublicIP, ip), cmp.Or(master.PublicAddress, name)
		}
		if !n.NeedsHub() {
			name = spec.APIName()
		}
		if master.Name != n.Name {
			targets = append(targets, apiTarget{spec.AtPort(ip), name})
		}
	}
	return targets
}

// checkAPI checks that the host reaches the API. One address that works is enough: a dead master must not keep a host from joining.
func checkAPI(ctx context.Context, n *node.Node) (findings, error) {
	found := checkAdvertised(n)
	var failures findings
	for _, target := range apiTargets(n) {
		err := target.try(ctx, n)
		switch {
		case ctx.Err() != nil || node.IsUnreachable(err):
			return nil, cmp.Or(ctx.Err(), err)
		case err == nil || (n.Cluster.Found.ID == "" && !noRoute.MatchString(err.Error())):
			return found, nil
		}
		failures = append(failures, target.explain(err))
	}
	return append(found, failures...), nil
}

func checkAdvertised(n *node.Node) findings {
	wanted := n.Host.AdvertiseAddress
	if wanted == "" || slices.ContainsFunc(n.Facts.Addresses, func(a facts.Address) bool { return a.IP.String() == wanted }) {
		return nil
	}
	return findings{{"AdvertiseAddress", "advertiseAddress is " + wanted + ", which the host does not have, so etcd could not listen there",
		"an address that NAT gives the host goes in publicAddress, and a load balancer's in cluster.endpoint"}}
}

func (target apiTarget) explain(err error) finding {
	switch {
	case errors.As(err, new(x509.HostnameError)):
		return finding{"APICertificate", fmt.Sprintf("the certificate of the API at %s is not made for %s", target.address, target.name),
			"use an address that it is made for, or reset that master and apply"}
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return finding{"APICertificate", "what answers the host at " + target.address + " is not this cluster's API",
			"if the host's own network uses that address, give the masters a publicAddress"}
	}
	return finding{"APIReachable", fmt.Sprintf("the host cannot reach the API at %s: %v", target.address, err),
		"check its routes, and the firewalls on the way; from behind NAT, masters need a publicAddress"}
}

// try connects from the host itself: for a running cluster through sshd, so as to see the certificate.
func (target apiTarget) try(ctx context.Context, n *node.Node) error {
	if n.Cluster.Found.ID == "" {
		return target.tryFromShell(ctx, n, routeTimeout)
	}
	bounded, cancel := context.WithTimeoutCause(ctx, answerTimeout, errors.New("timed out"))
	defer cancel()
	conn, err := n.Conn().DialContext(bounded, "tcp", target.address)
	switch {
	case err == nil:
	// sshd may be kept from what the kubelet may do, as by SELinux, and it does not always say why it failed.
	case errors.Is(err, transport.ErrForwardingDenied), !n.Facts.Lacks["bash"] && !strings.Contains(err.Error(), "timed out"):
		return target.tryFromShell(ctx, n, answerTimeout)
	default:
		return err
	}
	defer conn.Close()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(n.Cluster.API().CA())
	return tls.Client(conn, &tls.Config{RootCAs: roots, ServerName: target.name}).HandshakeContext(bounded)
}

func (target apiTarget) tryFromShell(ctx context.Context, n *node.Node, timeout time.Duration) error {
	host, port, _ := net.SplitHostPort(target.address) // we joined them
	output, err := n.Query(ctx, script.TryConnect(host, port, timeout))
	if reason := strings.TrimSpace(string(output)); reason != "" {
		return errors.New(reason)
	}
	return err
}
