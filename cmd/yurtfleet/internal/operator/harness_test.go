package operator

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/inventory"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

// changeTime is how long the fake play takes to change a node.
const changeTime = time.Minute

// A harness runs the operator's loop against a fake API and a fake play. It needs synctest's clock.
type harness struct {
	t        *testing.T
	operator *operator
	typed    *fake.Clientset
	dynamic  *dynamicfake.FakeDynamicClient
	events   *record.FakeRecorder
	// outcomes has the nodes for which the play does not succeed. Set it before start.
	outcomes map[string]playbook.Outcome

	mutex sync.Mutex
	plays []fakePlay
}

type fakePlay struct {
	action string
	hosts  int
	at     time.Time
}

func nodeName(i int) string { return fmt.Sprintf("edge-%03d", i) }

// newHarness has a resource that matches all of its Ready nodes.
func newHarness(t *testing.T, nodes int) *harness {
	resource := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": kube.YurtClusters().GroupVersion().String(), "kind": "YurtCluster",
		"metadata": map[string]any{"name": resourceName, "uid": "first", "generation": int64(1)},
		"spec": map[string]any{
			"openyurtVersion": "1.7.0", "edgeNodes": map[string]any{"namePattern": ".*"}, "ssh": map[string]any{"secretName": "workers"},
		},
	}}
	h := &harness{t: t, events: record.NewFakeRecorder(1000), dynamic: dynamicfake.NewSimpleDynamicClient(runtime.NewScheme(), resource)}
	h.typed = fake.NewSimpleClientset(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: DefaultNamespace, Name: "workers", ResourceVersion: "1"},
		Data:       map[string][]byte{knownHostsKey: []byte("keys"), passwordKey: []byte("old")},
	})
	h.typed.PrependReactor("patch", "*", clienttesting.ObjectReaction(&versioned{ObjectTracker: h.typed.Tracker()}))
	h.dynamic.PrependReactor("patch", "*", clienttesting.ObjectReaction(&versioned{ObjectTracker: h.dynamic.Tracker()}))
	h.patchResource(`{}`) // for its first version
	for i := range nodes {
		h.addNode(nodeName(i))
	}
	h.operator = &operator{
		Options: Options{Namespace: DefaultNamespace}, log: slog.New(slog.DiscardHandler), typed: h.typed, dynamic: h.dynamic,
		recorder: h.events, metrics: newMetrics(), failures: map[string]failure{},
		convert: func(ctx context.Context, options plays.Options) (plays.Summary, error) {
			return h.play(ctx, "convert", options), nil
		},
		revert: func(ctx context.Context, options plays.Options, _ plays.RevertOptions) (plays.Summary, error) {
			return h.play(ctx, "revert", options), nil
		},
	}
	return h
}

// versioned raises the resource version with each patch, which client-go's fakes do not.
type versioned struct {
	clienttesting.ObjectTracker
	patches atomic.Int64
}

func (v *versioned) Patch(resource schema.GroupVersionResource, object runtime.Object, namespace string, options ...metav1.PatchOptions) error {
	object.(metav1.Object).SetResourceVersion(strconv.FormatInt(1+v.patches.Add(1), 10))
	return v.ObjectTracker.Patch(resource, object, namespace, options...)
}

func (h *harness) addNode(name string) {
	require.NoError(h.t, h.typed.Tracker().Add(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: "1"},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}))
}

func (h *harness) start() {
	stopped := make(chan error)
	go func() { stopped <- h.operator.work(h.t.Context()) }()
	h.t.Cleanup(func() { assert.ErrorIs(h.t, <-stopped, context.Canceled) })
}

func (h *harness) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// play is the fake. It takes the hosts in order, five at a time.
func (h *harness) play(ctx context.Context, action string, options plays.Options) plays.Summary {
	hosts := options.Inventory.Hosts
	h.mutex.Lock()
	h.plays = append(h.plays, fakePlay{action, len(hosts), time.Now()})
	h.mutex.Unlock()
	options.Events(playbook.Event{Kind: playbook.Finished, Target: "cluster", Result: playbook.OK})
	summary := plays.Summary{Hosts: make([]plays.HostSummary, len(hosts))}
	var window errgroup.Group
	window.SetLimit(5)
	for i, host := range hosts {
		window.Go(func() error {
			outcome := h.change(ctx, action, options, host)
			summary.Hosts[i].Outcome = outcome
			options.Events(playbook.Event{Kind: playbook.Finished, Target: host.Name, Result: outcome.Result, Step: outcome.Step, Err: outcome.Err})
			return nil
		})
	}
	_ = window.Wait() // none fails
	return summary
}

func (h *harness) change(ctx context.Context, action string, options plays.Options, host inventory.Host) playbook.Outcome {
	outcome, fails := h.outcomes[host.Name]
	if outcome.Step == playbook.ObserveStep {
		return outcome
	}
	for range 2 { // a real play asks again after a gate
		if err := options.BeforeChange(ctx, host.Name); err != nil {
			return playbook.Outcome{Result: playbook.Skipped, Step: "yurthub", Err: err}
		}
		assert.Equal(h.t, stampInProgress, h.stamp(host.Name), "%s is changed without a stamp", host.Name)
		select {
		case <-time.After(changeTime / 2):
		case <-ctx.Done():
			return playbook.Outcome{Result: playbook.RolledBack, Step: "yurthub", Err: ctx.Err()}
		}
	}
	if fails {
		return outcome
	}
	pool := "null"
	if action == "convert" {
		pool = strconv.Quote(host.Pool)
	}
	h.patchNode(host.Name, fmt.Sprintf(`{"metadata": {"labels": {%q: %s}}}`, kube.PoolLabel, pool))
	return playbook.Outcome{Result: playbook.Changed}
}

func (h *harness) patchNode(name, patch string) {
	_, err := h.typed.CoreV1().Nodes().Patch(h.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	assert.NoError(h.t, err)
}

func (h *harness) patchResource(patch string) {
	_, err := h.dynamic.Resource(kube.YurtClusters()).Patch(h.t.Context(), resourceName, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	require.NoError(h.t, err)
}

func (h *harness) stamp(name string) string {
	node, err := h.typed.CoreV1().Nodes().Get(h.t.Context(), name, metav1.GetOptions{})
	assert.NoError(h.t, err)
	return node.Annotations[stampAnnotation]
}

func (h *harness) status() Status {
	object, err := h.dynamic.Resource(kube.YurtClusters()).Get(h.t.Context(), resourceName, metav1.GetOptions{})
	require.NoError(h.t, err)
	var resource YurtCluster
	require.NoError(h.t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &resource))
	return resource.Status
}

func (h *harness) statusWrites() (writes int) {
	for _, action := range h.dynamic.Actions() {
		if action.GetSubresource() == "status" {
			writes++
		}
	}
	return writes
}

// played lists the plays so far, as in "convert 3", and the whole seconds between their starts.
func (h *harness) played() (names []string, gaps []time.Duration) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for i, play := range h.plays {
		names = append(names, fmt.Sprint(play.action, " ", play.hosts))
		if i > 0 {
			gaps = append(gaps, play.at.Sub(h.plays[i-1].at).Truncate(time.Second))
		}
	}
	return names, gaps
}

func (h *harness) assertPlays(want ...string) {
	h.t.Helper()
	names, _ := h.played()
	assert.Equal(h.t, want, names)
}

// newEvents counts the Events since its last call, by reason.
func (h *harness) newEvents() map[string]int {
	counts := map[string]int{}
	for len(h.events.Events) > 0 {
		counts[strings.Fields(<-h.events.Events)[1]]++
	}
	return counts
}
