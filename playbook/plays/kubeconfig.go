package plays

import (
	"context"
	"io"
	"net"
	"sync"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
)

// Kubeconfig returns an administrator's kubeconfig, named after the cluster.
// An empty server means the cluster's endpoint, or else a master's address.
func Kubeconfig(ctx context.Context, options Options, server string) (kubeconfig *clientcmdapi.Config, err error) {
	err = withCluster(ctx, options, func(r *run) error {
		if spec := r.Cluster.Spec; server == "" && r.gather.DialAPI != nil && spec.Endpoint == "" {
			server = "https://" + spec.AtPort(r.Hosts.Where((*fleet.Host).IsMember)[0].DirectAddress())
		}
		kubeconfig = r.Cluster.API().Export(r.Cluster.Spec.Name, server)
		return nil
	})
	return kubeconfig, err
}

// Tunnel calls use with a kubeconfig that reaches the API through SSH until use returns.
func Tunnel(ctx context.Context, options Options, use func(*clientcmdapi.Config) error) error {
	return withCluster(ctx, options, func(r *run) error {
		api, name := r.Cluster.API(), r.Cluster.Spec.Name
		if r.gather.DialAPI == nil { // the inventory's kubeconfig reaches it as it is
			return use(api.Export(name, ""))
		}
		// Whoever connects here still needs the kubeconfig's credentials: TLS runs from end to end.
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer listener.Close()
		// The user's program gets the same Ctrl-C as we do, and may need the API to wind down.
		go serveTunnel(context.WithoutCancel(ctx), listener, r.gather.DialAPI, func(err error) { r.Cluster.Warn("tunnel: %s", err) })
		return use(api.Export(name, "https://"+listener.Addr().String()))
	})
}

func withCluster(ctx context.Context, options Options, use func(*run) error) error {
	_, err := play(ctx, options, func(r *run) []stage {
		r.selectOnly(func(*fleet.Host) bool { return false })
		return []stage{r.gather.Masters, r.gather.FindCluster, func(context.Context) error { return use(r) }}
	})
	return err
}

func serveTunnel(ctx context.Context, listener net.Listener, dial kube.DialFunc, report func(error)) {
	for {
		local, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer local.Close()
			remote, err := dial(ctx)
			if err != nil {
				report(err)
				return
			}
			splice(local, remote)
		}()
	}
}

// splice copies both ways, and hangs up on both ends when either does.
func splice(a, b net.Conn) {
	var both sync.WaitGroup
	for _, pair := range [][2]net.Conn{{a, b}, {b, a}} {
		both.Go(func() {
			_, _ = io.Copy(pair[0], pair[1]) // either end's error is the other's hang-up
			_ = pair[0].Close()
		})
	}
	both.Wait()
}
