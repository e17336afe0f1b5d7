package operator

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/yurtfleet/yurtfleet/internal/kube"
	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/plays"
)

func unreachable() playbook.Outcome {
	return playbook.Outcome{Result: playbook.Unreachable, Step: playbook.ObserveStep, Err: errors.New("no route")}
}

func rolledBack() playbook.Outcome {
	return playbook.Outcome{Result: playbook.RolledBack, Step: "yurthub", Err: errors.New("not ready")}
}

func TestAllDueNodesShareOnePlay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, 100)
		h.start()
		h.wait(time.Hour)
		h.assertPlays("convert 100")
		assert.Equal(t, map[string]int{"Converted": 100}, h.newEvents())
		assert.Equal(t, Succeed, h.status().Phase)
		assert.Equal(t, "100/100", h.status().Converted)
	})
}

func TestANodeIsStampedAtItsTurnAndSettledAtItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, 15)
		h.outcomes = map[string]playbook.Outcome{nodeName(0): unreachable(), nodeName(1): rolledBack()}
		h.start()
		h.wait(changeTime + 2*statusInterval)
		h.assertPlays("convert 15")
		assert.Empty(t, h.stamp(nodeName(0)), "we never got in")
		assert.Equal(t, stampInProgress, h.stamp(nodeName(1)), "it has failed")
		assert.Regexp(t, "^[0-9a-f]{16}$", h.stamp(nodeName(2)), "it is converted")
		assert.Equal(t, stampInProgress, h.stamp(nodeName(6)), "it is at work")
		assert.Empty(t, h.stamp(nodeName(14)), "it waits")
		assert.Equal(t, map[string]int{"Converted": 4, "ConvertFailed": 2}, h.newEvents())
		assert.Equal(t, "4/15", h.status().Converted)
		assert.Equal(t, "edge-000: connect: no route", h.status().FailureMessage)
	})
}

func TestAFailureBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, 1)
		h.outcomes = map[string]playbook.Outcome{nodeName(0): unreachable()}
		h.start()
		h.wait(31 * time.Minute)
		_, gaps := h.played()
		const s = time.Second
		assert.Equal(t, []time.Duration{10 * s, 20 * s, 40 * s, 80 * s, 160 * s, 320 * s, 600 * s, 600 * s}, gaps)
	})
}

func TestThePlaysErrorFailsTheNodesThatItSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, 2)
		h.outcomes = map[string]playbook.Outcome{nodeName(1): {Result: playbook.Skipped, Step: "yurthub", Err: errors.New("a gate failed")}}
		h.operator.convert = func(ctx context.Context, options plays.Options) (plays.Summary, error) {
			return h.play(ctx, "convert", options), errors.New("no chart")
		}
		h.start()
		h.wait(changeTime + time.Second)
		assert.Equal(t, map[string]int{"Converted": 1, "ConvertFailed": 1}, h.newEvents())
		assert.Contains(t, h.status().FailureMessage, "edge-001: no chart")
	})
}

func TestAChangeLetsNodesAtWorkFinishAndStartsNoOther(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*harness)
		plays  []string
		events map[string]int
	}{
		"of the spec": {func(h *harness) {
			h.patchResource(`{"metadata": {"generation": 2}, "spec": {"edgeNodes": {"namePattern": "edge-00[0-6]"}}}`)
		}, []string{"convert 20", "convert 2"}, map[string]int{"Converted": 7}},
		"of the Secret": {func(h *harness) {
			_, err := h.typed.CoreV1().Secrets(DefaultNamespace).Patch(h.t.Context(), "workers", types.MergePatchType,
				[]byte(`{"data": {"password": "bmV3"}}`), metav1.PatchOptions{})
			require.NoError(h.t, err)
		}, []string{"convert 20", "convert 15"}, map[string]int{"Converted": 20}},
		"that deletes the resource": {func(h *harness) {
			h.patchResource(`{"metadata": {"generation": 2, "deletionTimestamp": "2000-01-01T00:00:00Z"}}`)
		}, []string{"convert 20", "revert 5", "revert 0"}, map[string]int{"Converted": 5, "Reverted": 5}},
		"that deletes the Secret": {func(h *harness) {
			require.NoError(h.t, h.typed.CoreV1().Secrets(DefaultNamespace).Delete(h.t.Context(), "workers", metav1.DeleteOptions{}))
		}, []string{"convert 20"}, map[string]int{"Converted": 5, "InvalidSecret": 1}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := newHarness(t, 20)
				h.start()
				h.wait(changeTime / 4)
				test.change(h)
				h.wait(time.Hour)
				h.assertPlays(test.plays...)
				assert.Equal(t, test.events, h.newEvents())
			})
		})
	}
}

func TestANodeThatGoesDownBeforeItsTurnWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, 7)
		h.start()
		h.wait(changeTime / 4)
		h.patchNode(nodeName(5), `{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}`)
		h.wait(time.Hour)
		assert.Equal(t, map[string]int{"Converted": 6}, h.newEvents())
		assert.Empty(t, h.stamp(nodeName(5)))
		assert.Equal(t, "NodeNotReady", h.status().NodeConditions[5].Reason)
	})
}

func TestFailingConversionsDoNotHoldUpARevert(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, 3)
		// The first node is due again before the second has ended.
		h.outcomes = map[string]playbook.Outcome{nodeName(0): unreachable(), nodeName(1): rolledBack()}
		h.patchNode(nodeName(2), `{"metadata": {"annotations": {"yurtfleet.io/operator": "begun"}}}`)
		h.patchResource(`{"spec": {"edgeNodes": {"excludedNames": ["edge-002"]}}}`)
		h.start()
		h.wait(changeTime + time.Second)
		h.assertPlays("convert 2", "revert 1")
	})
}

func TestANodeNamedClusterHasItsOwnResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, 0)
		h.addNode("cluster")
		h.outcomes = map[string]playbook.Outcome{"cluster": unreachable()}
		h.start()
		h.wait(time.Second)
		assert.Empty(t, h.stamp("cluster"))
		assert.Equal(t, "cluster: connect: no route", h.status().FailureMessage)
	})
}

func TestStatusWritesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const nodes, pace = 60, time.Second
		h := newHarness(t, nodes)
		h.operator.convert = func(ctx context.Context, options plays.Options) (plays.Summary, error) {
			for _, host := range options.Inventory.Hosts {
				require.NoError(t, options.BeforeChange(ctx, host.Name))
				time.Sleep(pace)
				h.patchNode(host.Name, fmt.Sprintf(`{"metadata": {"labels": {%q: "edge"}}}`, kube.PoolLabel))
				options.Events(playbook.Event{Kind: playbook.Finished, Target: host.Name, Result: playbook.OK})
			}
			time.Sleep(10 * time.Minute) // in which there is nothing new to write
			return plays.Summary{}, nil
		}
		h.start()
		h.wait(time.Hour)
		assert.Equal(t, "60/60", h.status().Converted)
		assert.InDelta(t, int(nodes*pace/statusInterval), h.statusWrites(), 2)
	})
}

func TestALargeFleetsStatusIsWrittenLessOften(t *testing.T) {
	entriesEach := func(nodes int) (entries float64) {
		synctest.Test(t, func(t *testing.T) {
			h := newHarness(t, nodes)
			h.operator.convert = func(ctx context.Context, options plays.Options) (plays.Summary, error) {
				for _, host := range options.Inventory.Hosts {
					if err := options.BeforeChange(ctx, host.Name); err != nil {
						return plays.Summary{}, err
					}
					time.Sleep(time.Second)
					h.patchNode(host.Name, fmt.Sprintf(`{"metadata": {"labels": {%q: "edge"}}}`, kube.PoolLabel))
					options.Events(playbook.Event{Kind: playbook.Finished, Target: host.Name, Result: playbook.OK})
				}
				return plays.Summary{}, nil
			}
			h.start()
			h.wait(time.Hour)
			require.Equal(t, Succeed, h.status().Phase)
			entries = float64(h.statusWrites()) // each write has one for each node
		})
		return entries
	}
	assert.InDelta(t, entriesEach(100), entriesEach(300), 2)
}

func TestANodeThatGoesOfflineDoesNotResolveTheSpecAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, 3)
		h.start()
		h.wait(time.Hour)
		expected := h.operator.wanted
		h.patchNode(nodeName(0), `{"status": {"conditions": []}}`)
		h.wait(time.Minute)
		now := h.operator.wanted
		assert.Same(t, expected, now)
		h.patchNode(nodeName(0), `{"status": {"addresses": [{"type": "InternalIP", "address": "192.168.1.9"}]}}`)
		h.wait(time.Minute)
		assert.Equal(t, "192.168.1.9", h.operator.wanted.hosts[nodeName(0)].Address)
	})
}
