package plays

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/playbook"
)

func TestSimAHostThatWasOffBeforeItsTurnIsUpgraded(t *testing.T) {
	simulate(t, "m1 e1 e2 e3", func(t *testing.T, f *simFleet) {
		f.apply()
		f.cluster["kubernetes"] = simNew
		f.hosts["e1"].Before("upgrade_node", func() {
			f.hosts["e2"].SwitchOff()
			time.Sleep(320 * time.Second)
			f.hosts["e2"].SwitchOn()
		})
		summary, err := Apply(t.Context(), f.options())
		require.NoError(t, err)
		f.expect(summary, "m1=changed e1=changed e2=changed e3=changed")
	})
}

func TestSimAnUpgradeGoesOnPastAHostThatDropsOffAtItsEnd(t *testing.T) {
	simulate(t, "m1 e1 e2 e3", func(t *testing.T, f *simFleet) {
		f.apply()
		f.cluster["kubernetes"] = simNew
		options := f.options()
		options.MaxFailures = &Amount{Value: 100, Percent: true}
		options.Events = func(event playbook.Event) {
			atItsEnd := event.Kind == playbook.Finished || (event.Kind == playbook.StepStarted && event.Step == "upgrade-kube-proxy")
			if event.Target == "e2" && atItsEnd {
				f.hosts["e2"].SwitchOff()
			}
		}
		summary, err := Apply(t.Context(), options)
		require.NoError(t, err)
		assert.Equal(t, playbook.Changed, simHost(summary, "e3").Result)
		f.expectVersion(simNew, "m1", "e1", "e3")
	})
}

func TestSimNoWorkerIsLockedBetweenStagingAndItsTurn(t *testing.T) {
	simulate(t, "m1 e1 e2", func(t *testing.T, f *simFleet) {
		f.apply()
		f.cluster["kubernetes"] = simNew
		locked := map[string]bool{}
		f.hosts["m1"].Before("upgrade_master", func() { locked["e1 in m1's turn"] = f.hosts["e1"].IsLocked() })
		f.hosts["e1"].Before("upgrade_node", func() { locked["e2 in e1's turn"] = f.hosts["e2"].IsLocked() })
		f.apply()
		assert.Equal(t, map[string]bool{"e1 in m1's turn": false, "e2 in e1's turn": false}, locked)
	})
}

func TestSimAnUpgradeSpansPoolsAndTakesOneHostOfThree(t *testing.T) {
	const pools = 5
	simulate(t, "m1 "+simShops(pools, 3), func(t *testing.T, f *simFleet) {
		f.apply()
		f.cluster["kubernetes"] = simNew
		f.apply()
		assert.Greater(t, f.mostAtOnce("kubeadm-upgrade", "shop"), 1, "pools at once")
		for pool := range pools {
			assert.Equal(t, 1, f.mostAtOnce("kubeadm-upgrade", fmt.Sprintf("shop%d-", pool+1)), "hosts of one pool at once")
		}
		f.expectVersion(simNew, f.listed...)
	})
}

func TestSimHostsThatAnswerLateAreConvertedFiveAtATime(t *testing.T) {
	simulate(t, "m1 "+simShops(8, 1), func(t *testing.T, f *simFleet) {
		f.buildWithKubeadm()
		f.ChangeTime = 50 * time.Millisecond
		for _, name := range f.listed[1:] {
			f.hosts[name].AnswerAfter(7 * time.Second)
		}
		options := f.options()
		options.Wait = time.Minute
		f.succeeds(Convert(t.Context(), options))
		assert.Len(t, f.callers("kubelet_uses"), 8)
		assert.LessOrEqual(t, f.mostAtOnce("start-hub", "shop"), 5)
	})
}

func TestSimAConversionDoesNotHoldBackJoins(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.cluster["openyurt"] = "none"
		f.apply()
		f.cluster["openyurt"] = "1.7.0"
		f.add(simShops(8, 1))
		f.apply()
		f.expectSteps("e1", "start-hub route-kubelet")
		assert.Equal(t, 8, f.mostAtOnce("kubeadm-join", "shop"))
	})
}

func TestSimRestoreLogsInOnceAndKeepsTheMastersLocked(t *testing.T) {
	simulate(t, "m1 m2 e1", func(t *testing.T, f *simFleet) {
		f.apply()
		path := f.backUp()
		f.succeeds(Restore(t.Context(), f.options(), RestoreOptions{Path: path}))
		for name, h := range f.hosts {
			assert.Equal(t, 1, h.Logins(), "logins to %s", name)
		}
		wiped, released := false, []string{}
		for _, call := range f.Calls() {
			wiped = wiped || call.Is("begin_reset")
			if wiped && call.Is("release_lease") && call.Host[0] == 'm' {
				released = append(released, call.Host)
			}
			if call.Changes && slices.Contains(released, call.Host) {
				require.Failf(t, "a master was unlocked between the wipe and the end", "%s, before %.40q", call.Host, call.Words)
			}
		}
		assert.ElementsMatch(t, []string{"m1", "m2"}, released)
	})
}
