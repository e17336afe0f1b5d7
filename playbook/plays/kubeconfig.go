package plays

import (
	"context"
	"io"
	"net"
	"sync"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/yurtfleet/yurtfleet/internal/kube"
)

// Kubeconfig returns an administrator's kubeconfig, named after the cluster.
// An empty server means the cluster's endpoint, or else a master's address.
func Kubeconfig(ctx context.Context, options Options, server string) (kubeconfig *clientcmdapi.Config, err error) {
	err = withCluster(ctx, options, func(f *fleet) error {
		if spec := f.cluster.Spec; server == "" && f.dialAPI != nil && spec.Endpoint == "" {
			server = "https://" + spec.AtPort(where(f.hosts, isMember)[0].DirectAddress())
		}
		kubeconfig = f.cluster.API().Export(f.cluster.Spec.Name, server)
		return nil
	})
	return kubeconfig, err
}

// Tunnel calls use with a kubeconfig that reaches the API through SSH until use returns.
func Tunnel(ctx context.Context, options Options, use func(*clientcmdapi.Config) error) error {
	return withCluster(ctx, options, func(f *fleet) error {
		api, name := f.cluster.API(), f.cluster.Spec.Name
		if f.dialAPI == nil { // the inventory's kubeconfig reaches it as it is
			return use(api.Export(name, ""))
		}
		// Whoever connects here still needs the kubeconfig's credentials: TLS runs from end to end.
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer listener.Close()
		// The user's program gets the same Ctrl-C as we do, and may need the API to wind down.
		go serveTunnel(context.WithoutCancel(ctx), listener, f.dialAPI, func(err error) { f.warn(f.cluster, "tunnel: %s", err) })
		return use(api.Export(name, "https://"+listener.Addr().String()))
	})
}

func withCluster(ctx context.Context, options Options, use func(*fleet) error) error {
	_, err := run(options, func(f *fleet) error {
		if err := f.surveyMasters(ctx); err != nil {
			return err
		}
		if err := f.findCluster(ctx); err != nil {
			return err
		}
		return use(f)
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
			relay(local, remote)
		}()
	}
}

// relay copies both ways, and hangs up on both ends when either does.
func relay(a, b net.Conn) {
	var both sync.WaitGroup
	for _, pair := range [][2]net.Conn{{a, b}, {b, a}} {
		both.Go(func() {
			_, _ = io.Copy(pair[0], pair[1]) // either end's error is the other's hang-up
			_ = pair[0].Close()
		})
	}
	both.Wait()
}
