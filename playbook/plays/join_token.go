package plays

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	bootstraputil "k8s.io/cluster-bootstrap/token/util"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/decide"
)

// A Token is all that a join needs of a cluster, as kubeadm's does.
type Token struct {
	// Server is the API's address as the hosts reach it: host:port, or a URL.
	Server string
	// Value is a bootstrap token.
	Value string
	// CAHashes pin the cluster's CA, each as sha256:HEX. Without any, SkipCAVerification must be set.
	CAHashes           []string
	SkipCAVerification bool
}

var caHash = regexp.MustCompile(`^sha256:[0-9a-fA-F]{64}$`)

// endpoint checks the token too.
func (t Token) endpoint() (string, error) {
	switch i := slices.IndexFunc(t.CAHashes, func(hash string) bool { return !caHash.MatchString(hash) }); {
	case t.Server == "" || t.Value == "":
		return "", errors.New("a join by token needs both --server and --token")
	case !bootstraputil.IsValidBootstrapToken(t.Value):
		return "", errors.New("--token should look like abcdef.0123456789abcdef")
	case i >= 0:
		return "", fmt.Errorf("--discovery-token-ca-cert-hash is %q, and should be sha256: and 64 hexadecimal digits", t.CAHashes[i])
	case len(t.CAHashes) == 0 && !t.SkipCAVerification:
		return "", hint.Add(errors.New("a join by token needs --discovery-token-ca-cert-hash"),
			"kubeadm token create --print-join-command prints it; --discovery-token-unsafe-skip-ca-verification does without")
	case strings.Contains(t.Server, "://"):
		return cluster.EndpointOf(t.Server)
	}
	if _, _, err := net.SplitHostPort(t.Server); err != nil {
		t.Server = net.JoinHostPort(t.Server, "6443")
	}
	return cluster.EndpointOf("https://" + t.Server)
}

// JoinByToken is Join with neither a kubeconfig nor SSH to a master.
func JoinByToken(ctx context.Context, options Options, token Token) (Summary, error) {
	endpoint, err := token.endpoint()
	if err != nil {
		return Summary{}, UsageError{err}
	}
	return play(ctx, options, func(r *run) []stage {
		_, secretHalf, _ := strings.Cut(token.Value, ".")
		r.Cluster.Secrets.Add(secretHalf)
		c := r.convergence(decide.Join)
		find := func(ctx context.Context) error {
			if len(r.Hosts.Pending()) == 0 {
				return errDone
			}
			return r.gather.FindByToken(ctx, endpoint, token.Value, token.CAHashes)
		}
		return []stage{
			r.onlyWorkers, r.requireWorkers, r.prepare, r.refuseReservedLabels, r.gather.Selected, r.gather.Locks, find,
			c.setWanted, r.execute.FormSites, r.decideAndRun(c.request.Intake), r.decideAndRun(c.request.Converge),
		}
	})
}

// refuseReservedLabels names one that a node may not give itself.
func (r *run) refuseReservedLabels(context.Context) error {
	for _, h := range r.Hosts.Selected() {
		for key := range h.Host.Labels {
			domain, _, _ := strings.Cut(key, "/")
			if strings.HasSuffix("."+domain, ".node-role.kubernetes.io") || strings.HasSuffix("."+domain, ".node-restriction.kubernetes.io") {
				return UsageError{hint.Add(fmt.Errorf("%s: a join by token cannot set the label %s", h, key),
					"leave it out, and have an administrator add it")}
			}
		}
	}
	return nil
}
