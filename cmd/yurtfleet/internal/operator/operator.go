package operator

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"

	"github.com/yurtfleet/yurtfleet/internal/hint"
	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

// name is the name of the operator's Deployment, Lease, ServiceAccount and roles.
const name = "yurtfleet-operator"

// DefaultNamespace holds the operator, its Lease and its Secret.
const DefaultNamespace = "yurtfleet"

// Options say where and how the operator runs.
type Options struct {
	// Kubeconfig is a path. Empty means that the operator runs in a pod, and uses its ServiceAccount.
	Kubeconfig string
	Namespace  string
	// Bundle, if set, has yurthub and the charts, which are otherwise downloaded.
	Bundle string
	// Listen is the address for /healthz, /readyz and /metrics. Empty means none.
	Listen       string
	ReadyTimeout time.Duration
}

type operator struct {
	Options
	isPod    bool
	log      *slog.Logger
	typed    kubernetes.Interface
	dynamic  dynamic.Interface
	recorder record.EventRecorder
	metrics  *metrics
	convert  func(context.Context, plays.Options) (plays.Summary, error)
	revert   func(context.Context, plays.Options, plays.RevertOptions) (plays.Summary, error)
	watches  watches

	// Only the worker goroutine uses these, so they need no lock.
	wanted       *wanted
	failures     map[string]failure
	uninstallErr error
}

var errLostLease = errors.New("another operator has taken the lease")

// Run reconciles while it holds the lease, until ctx ends. Hosts that it is changing then are rolled back.
func Run(ctx context.Context, options Options, log *slog.Logger) error {
	o := &operator{
		Options: options, isPod: options.Kubeconfig == "",
		log: log, metrics: newMetrics(), failures: map[string]failure{},
		convert: plays.Convert, revert: plays.Revert,
	}
	if o.isPod {
		path, err := writePodKubeconfig()
		if err != nil {
			return err
		}
		defer os.Remove(path)
		o.Kubeconfig = path
	}
	if err := o.connect(ctx); err != nil {
		return err
	}
	// Key events by their message, or the rate limit would let one node's events crowd out another's.
	events := record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{
		SpamKeyFunc: func(e *corev1.Event) string { return e.Reason + e.Message },
		KeyFunc:     func(e *corev1.Event) (string, string) { return e.Reason + e.Message, e.Message },
	}))
	defer events.Shutdown()
	events.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: o.typed.CoreV1().Events("")})
	o.recorder = events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: name})

	stopServing, err := o.serve(ctx)
	if err != nil {
		return err
	}
	defer stopServing()
	return o.runAsLeader(ctx, o.work)
}

func (o *operator) connect(ctx context.Context) error {
	config, err := clientcmd.BuildConfigFromFlags("", o.Kubeconfig)
	if err != nil {
		return fmt.Errorf("read the kubeconfig: %w", err)
	}
	config.UserAgent = name
	if o.typed, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	if o.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return err
	}
	// Check access now: the informers and the leader election would retry for ever without an error.
	_, resourceErr := o.dynamic.Resource(kube.YurtClusters()).List(ctx, metav1.ListOptions{})
	_, namespaceErr := o.typed.CoreV1().Namespaces().Get(ctx, o.Namespace, metav1.GetOptions{})
	if err := errors.Join(resourceErr, namespaceErr); err != nil {
		return hint.Add(fmt.Errorf("look for YurtCluster resources and the namespace %s: %w", o.Namespace, err),
			"install them with: yurtfleet operator manifests | kubectl apply -f -")
	}
	return o.checkPolicy(ctx)
}

// runAsLeader waits for the lease and runs work. It holds the lease until work returns, even after ctx ends, so that a
// rollback can finish.
func (o *operator) runAsLeader(ctx context.Context, work func(context.Context) error) error {
	host, _ := os.Hostname() // informational only
	leading := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: name}, Client: o.typed.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: host + "-" + rand.Text()},
		},
		LeaseDuration: 20 * time.Second, RenewDeadline: 15 * time.Second, RetryPeriod: 3 * time.Second, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { leading <- term },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}
	electing, resign := context.WithCancel(context.WithoutCancel(ctx))
	resigned := make(chan struct{})
	go func() {
		defer close(resigned)
		elector.Run(electing)
	}()
	defer func() {
		resign()
		<-resigned
	}()
	select {
	case <-ctx.Done():
		return nil
	case term := <-leading:
		o.log.InfoContext(ctx, "leading")
		o.metrics.leader.Set(1)
		working, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		defer context.AfterFunc(term, func() { stop(errLostLease) })()
		if err := work(working); ctx.Err() == nil {
			return err
		}
		return nil
	}
}

// work is the reconcile loop. Its queue has a single key, so all changes during a round cause one more round.
func (o *operator) work(ctx context.Context) error {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](time.Second, maxBackoff))
	defer context.AfterFunc(ctx, queue.ShutDown)()
	if err := o.watch(ctx, func() { queue.Add(resourceName) }); err != nil {
		return err
	}
	for {
		key, _ := queue.Get()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		again, err := o.reconcile(ctx)
		o.metrics.count("Reconcile", err)
		queue.Done(key)
		if err != nil {
			o.log.ErrorContext(ctx, "will try again", "error", err)
			queue.AddRateLimited(key)
			continue
		}
		queue.Forget(key)
		if again > 0 {
			queue.AddAfter(key, again)
		}
	}
}
