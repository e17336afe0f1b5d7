package gather

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
	"github.com/yurtfleet/yurtfleet/transport"
)

// FindByToken reaches the cluster as the pending hosts do, and trusts its CA by the token's signature and the hashes.
func (g *Gatherer) FindByToken(ctx context.Context, server, token string, caHashes []string) (err error) {
	const patience = 10 * time.Second // for the signature of a token that has only just been made
	hosts := g.Hosts.Pending()
	access := cluster.Access{Dial: dialFrom(hosts, server), Token: &cluster.Token{Server: server, Value: token, Nodes: hosts.Names()}}
	_ = wait.PollUntilContextTimeout(ctx, time.Second, patience, true, func(context.Context) (bool, error) { // err has the outcome
		access.Kubeconfig, err = kube.TrustByToken(ctx, "https://"+server, token, caHashes, access.Dial)
		return !errors.Is(err, kube.ErrUnsigned), nil
	})
	if err != nil {
		return fmt.Errorf("the API at %s: %w", server, err)
	}
	if err = g.Cluster.Find(ctx, access); kube.IsUnauthorized(err) {
		return hint.Add(fmt.Errorf("the API at %s refuses the token", server), "it may be wrong or have expired; make one with: kubeadm token create")
	}
	return err
}

// dialFrom reaches the API through a host that is still connected, and else directly.
func dialFrom(hosts fleet.Hosts, endpoint string) kube.DialFunc {
	const timeout, tries = 15 * time.Second, 3
	return func(ctx context.Context) (conn net.Conn, err error) {
		var failures []error
		for _, h := range hosts {
			bounded, cancel := context.WithTimeout(ctx, timeout)
			conn, err = h.Conn().DialContext(bounded, "tcp", endpoint)
			cancel()
			if err == nil {
				return conn, nil
			}
			if !errors.Is(err, transport.ErrForwardingDenied) {
				failures = append(failures, fmt.Errorf("from %s: %w", h.Host, err))
			}
			if len(failures) == tries {
				break
			}
		}
		if conn, err = (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", endpoint); err != nil {
			return nil, errors.Join(append(failures, fmt.Errorf("from here: %w", err))...)
		}
		return conn, nil
	}
}
