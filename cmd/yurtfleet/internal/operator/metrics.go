package operator

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

type metrics struct {
	registry     *prometheus.Registry
	leader       prometheus.Gauge
	phase, nodes *prometheus.GaugeVec
	actions      *prometheus.CounterVec
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	add := promauto.With(registry)
	gauge := func(name, help string) prometheus.GaugeOpts {
		return prometheus.GaugeOpts{Name: "yurtfleet_operator_" + name, Help: help}
	}
	return &metrics{
		registry: registry,
		leader:   add.NewGauge(gauge("leader", "1 while this process holds the lease.")),
		phase:    add.NewGaugeVec(gauge("phase", "1 for the YurtCluster's phase."), []string{"phase"}),
		nodes:    add.NewGaugeVec(gauge("nodes", "Nodes, by the reason of their condition."), []string{"reason"}),
		actions: add.NewCounterVec(prometheus.CounterOpts{
			Name: "yurtfleet_operator_actions_total",
			Help: "Rounds, and conversions and reverts of a node.",
		}, []string{"action", "result"}),
	}
}

func (m *metrics) observe(status Status) {
	m.phase.Reset()
	m.nodes.Reset()
	if status.Phase != "" {
		m.phase.WithLabelValues(string(status.Phase)).Set(1)
	}
	for _, condition := range status.NodeConditions {
		m.nodes.WithLabelValues(condition.Reason).Inc()
	}
}

func (m *metrics) count(action string, err error) {
	result := "success"
	if err != nil {
		result = "failure"
	}
	m.actions.WithLabelValues(strings.ToLower(action), result).Inc()
}

// serve starts the health and metrics server. A standby that waits for the lease also reports ready.
func (o *operator) serve(ctx context.Context) (stop func(), err error) {
	if o.Listen == "" {
		return func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.Listen)
	if err != nil {
		return nil, fmt.Errorf("serve health and metrics: %w", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(o.metrics.registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, request *http.Request) {
		if err := o.typed.Discovery().RESTClient().Get().AbsPath("/version").Do(request.Context()).Error(); err != nil {
			http.Error(w, "the API does not answer", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // it ends with the listener
	return func() { _ = server.Close() }, nil
}
