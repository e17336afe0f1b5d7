package kube

import (
	"context"
	"sync"
	"time"

	"github.com/yurtfleet/yurtfleet/internal/clock"
)

// ReachKubelets reports, by node, whether the API server reaches the kubelet by the route that logs and exec take.
// One behind NAT is silent until the timeout. So the probes start at a steady rate, and none waits for another to end.
func (c *Client) ReachKubelets(ctx context.Context, nodes []string) map[string]bool {
	const interval = 5 * time.Millisecond
	var mutex sync.Mutex
	var probes sync.WaitGroup
	reached := map[string]bool{}
	for _, node := range nodes {
		probes.Go(func() {
			err := c.reachKubelet(ctx, node)
			mutex.Lock()
			defer mutex.Unlock()
			reached[node] = err == nil
		})
		_ = clock.Sleep(ctx, interval) // the probes then fail at once
	}
	probes.Wait()
	return reached
}

func (c *Client) reachKubelet(ctx context.Context, node string) error {
	const timeout = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return c.typed.CoreV1().RESTClient().Get().Resource("nodes").Name(node).SubResource("proxy").Suffix("healthz").
		// Without these, Raven would take the API server's forwarded host name for the node's.
		SetHeader("X-Tunnel-Proxy-Host", node).SetHeader("X-Tunnel-Proxy-Dest", node+":10250").Do(ctx).Error()
}
