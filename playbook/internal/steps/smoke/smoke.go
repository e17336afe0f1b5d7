// Package smoke tries, on one node, what its workloads count on.
package smoke

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/yurtfleet/yurtfleet/internal/clock"
	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook/internal/cluster"
	"github.com/yurtfleet/yurtfleet/playbook/internal/node"
	"github.com/yurtfleet/yurtfleet/playbook/internal/script"
	"github.com/yurtfleet/yurtfleet/templates"
	"github.com/yurtfleet/yurtfleet/transport"
)

// ErrSkipped is the result of a check that could not be made.
var ErrSkipped = errors.New("not checked")

const (
	// serviceTimeout is for a new Service to reach the node.
	serviceTimeout = 30 * time.Second
	attemptTimeout = 10 * time.Second
)

// A Test holds what all nodes have in common.
type Test struct{ image, domain string }

// New returns a Test that uses the cluster's CoreDNS image and DNS domain.
func New(ctx context.Context, c *cluster.Cluster) (Test, error) {
	test := Test{image: c.Spec.Release().CoreDNS("").Image()}
	coreDNS, err := c.API().Deployment(ctx, cluster.DNS())
	if coreDNS != nil {
		test.image = coreDNS.Spec.Template.Spec.Containers[0].Image
	}
	if err == nil {
		test.domain, err = c.Domain(ctx)
	}
	return test, err
}

// A nodeTest is the test on one node. Its exported fields are the data of cluster/verify-pod.yaml.
type nodeTest struct {
	Name, Node, Image, ServiceIP string

	n             *node.Node
	api           *kube.Client
	domain, podIP string
}

// Run reports each check's result. The objects' name follows from the node's, so a run clears away those of one that was killed.
func (t Test) Run(ctx context.Context, n *node.Node, report func(check string, err error)) {
	digest := sha256.Sum256([]byte(n.Name))
	r := &nodeTest{Name: fmt.Sprintf("yurtfleet-verify-%x", digest[:6]), Node: n.Name, Image: t.image, n: n, api: n.Cluster.API(), domain: t.domain}
	started := r.start(ctx)
	report("pod", started)
	for _, check := range []struct {
		name string
		try  func(context.Context) error
	}{{"dns", r.resolve}, {"service", r.dialService}, {"logs", r.readLog}, {"exec", r.exec}, {"cache", r.checkCache}} {
		switch {
		case check.name == "cache" && (n.Host.Role != inventory.Edge || !n.Facts.HasHubUnit):
		case started != nil:
			report(check.name, fmt.Errorf("%w, as the pod does not run", ErrSkipped))
		default:
			report(check.name, retry(ctx, min(serviceTimeout, n.Cluster.ReadyTimeout), check.try))
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), serviceTimeout) // also after an interruption
	defer cancel()
	if err := r.clear(ctx); err != nil {
		report("cleanup", err)
	}
}

func retry(ctx context.Context, limit time.Duration, try func(context.Context) error) error {
	for deadline := time.Now().Add(limit); ; {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := try(attempt)
		cancel()
		if err == nil || errors.Is(err, ErrSkipped) || time.Now().After(deadline) {
			return err
		}
		if clock.Sleep(ctx, time.Second) != nil {
			return err
		}
	}
}

func (r *nodeTest) workload() kube.Workload {
	return kube.Workload{Namespace: "kube-system", Name: r.Name}
}

func (r *nodeTest) service() kube.Manifest {
	return kube.Manifest(templates.Render("cluster/verify-service.yaml", r.Name))
}

func (r *nodeTest) pod() kube.Manifest {
	return kube.Manifest(templates.Render("cluster/verify-pod.yaml", r))
}

func (r *nodeTest) clear(ctx context.Context) error {
	if err := errors.Join(r.api.Remove(ctx, r.service()), r.api.Remove(ctx, r.pod())); err != nil {
		return err
	}
	return retry(ctx, serviceTimeout, func(ctx context.Context) error {
		presence, err := r.api.Find(ctx, r.pod())
		if err == nil && presence != kube.Absent {
			return fmt.Errorf("the pod %s is deleted, but its kubelet has yet to stop it", r.Name)
		}
		return err
	})
}

// awaitEndpoints waits out the minute after an outage in which an edge node sees no new Service.
func (r *nodeTest) awaitEndpoints(ctx context.Context) error {
	return retry(ctx, r.n.Cluster.ReadyTimeout, func(ctx context.Context) error {
		_, err := r.n.Query(ctx, script.FollowsEndpoints())
		return err
	})
}

func (r *nodeTest) start(ctx context.Context) error {
	if object := r.n.Object(); !kube.IsReady(object) {
		return fmt.Errorf("its Node is not ready: %s", kube.NodeMessage(object))
	}
	if err := r.awaitEndpoints(ctx); err != nil {
		return err
	}
	err := r.n.Cluster.Within(ctx, "it to be ready", func(ctx context.Context) (err error) {
		if err := r.clear(ctx); err != nil {
			return err
		}
		if err := r.api.Apply(ctx, r.service()); err != nil {
			return err
		}
		if r.ServiceIP, err = r.api.ClusterIP(ctx, r.workload()); err != nil {
			return err
		}
		if err := r.api.Apply(ctx, r.pod()); err != nil {
			return err
		}
		r.podIP, err = r.api.AwaitPod(ctx, r.workload())
		return err
	})
	if err != nil {
		return fmt.Errorf("%w%s", err, r.api.PodTroubleOn(ctx, r.Node, func(pod *corev1.Pod) bool { return pod.Name == r.Name }))
	}
	return nil
}

func (r *nodeTest) resolve(ctx context.Context) error {
	return r.ask(ctx, r.Name+".kube-system.svc."+r.domain+".", "the pod cannot resolve its Service's name")
}

func (r *nodeTest) dialService(ctx context.Context) error {
	return r.ask(ctx, "service.test.", "the pod cannot reach itself through its Service")
}

// ask sends a DNS query to the pod through SSH, which works wherever the host is. The answer must be the Service's address.
func (r *nodeTest) ask(ctx context.Context, name, otherwise string) error {
	address := net.JoinHostPort(r.podIP, "1053")
	conn, err := r.n.Conn().DialContext(ctx, "tcp", address)
	if errors.Is(err, transport.ErrForwardingDenied) {
		return fmt.Errorf("%w, as sshd forbids forwarding", ErrSkipped)
	} else if err != nil {
		return fmt.Errorf("the host cannot reach the pod: %w", err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })() // SSH's channels have no deadlines
	resolver := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) { return conn, nil }}
	if found, _ := resolver.LookupIP(ctx, "ip4", name); !slices.ContainsFunc(found, net.ParseIP(r.ServiceIP).Equal) {
		return errors.New(otherwise)
	}
	return nil
}

func (r *nodeTest) readLog(ctx context.Context) error {
	return r.expectVersion(r.api.Log(ctx, r.workload()))
}

func (r *nodeTest) exec(ctx context.Context) error {
	return r.expectVersion(r.api.Exec(ctx, r.workload(), "/coredns", "-version"))
}

func (r *nodeTest) expectVersion(output string, err error) error {
	switch {
	case err != nil && r.n.Host.CallHome:
		return hint.Add(err, "the masters lead to its kubelet once apply has run on them and on it")
	case err != nil && r.n.Cluster.Spec.Raven == "":
		return hint.Add(err, "for nodes that the masters cannot dial, set callHome: true, or cluster.raven: true")
	case err == nil && !strings.Contains(output, "CoreDNS-"):
		return fmt.Errorf("expected CoreDNS's version, and got %.100q", output)
	}
	return err
}
