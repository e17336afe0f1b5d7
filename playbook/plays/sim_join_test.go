package plays

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/test/sim"
)

// uploadsAt returns the places of a host's uploads among all calls.
func (f *simFleet) uploadsAt(host string) (places []int) {
	for i, call := range f.Calls() {
		if call.Host == host && call.Is("upload") {
			places = append(places, i)
		}
	}
	return places
}

func TestSimUploadsGoOnBesideTheStepsAndOnce(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.apply()
		calls, sent := f.Calls(), map[string]bool{}
		installs := slices.IndexFunc(calls, func(call sim.Call) bool { return call.Host == "e1" && call.Is("put_artifact") })
		require.NotEmpty(t, f.uploadsAt("e1"))
		for _, i := range f.uploadsAt("e1") {
			assert.Less(t, i, installs)
			assert.False(t, sent[calls[i].Words[1]], "twice")
			sent[calls[i].Words[1]] = true
		}
	})
}

func TestSimTheFirstMasterHasTheUplinkFirst(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.hosts["e1"].Before("open_transaction", func() { time.Sleep(time.Second) })
		f.hosts["m1"].Before("upload", func() { time.Sleep(time.Minute) })
		f.expect(f.apply(), "m1=changed e1=changed")
		assert.Less(t, slices.Max(f.uploadsAt("m1")), slices.Min(f.uploadsAt("e1")))
	})
}

func TestSimAnEarlyUploadFailsTheStepThatNeedsIt(t *testing.T) {
	simulate(t, "m1 e1", func(t *testing.T, f *simFleet) {
		f.hosts["e1"].FailAt("upload", "the disk is full")
		summary, err := Apply(t.Context(), f.options())
		require.NoError(t, err)
		f.expect(summary, "m1=changed e1=rolled-back")
		assert.Equal(t, "install-cni-plugins", simHost(summary, "e1").Step)
		require.ErrorContains(t, simHost(summary, "e1").Err, "the disk is full")
		f.hosts["e1"].Mend()
		f.expect(f.apply(), "m1=ok e1=changed")
	})
}

func TestSimSystemPodsStartBehindTheHub(t *testing.T) {
	simulate(t, "m1 c1", func(t *testing.T, f *simFleet) {
		f.apply()
		deletesPods := func(host string) bool {
			f.ClearRecords()
			f.expect(f.succeeds(Join(t.Context(), f.options(host))), host+"=changed")
			return slices.ContainsFunc(f.Requests(), func(r sim.Request) bool { return r.Method == http.MethodDelete && r.Resource == "pods" })
		}
		f.add("e1 e2")
		assert.False(t, deletesPods("e1"))
		var kubelet []string
		for _, call := range f.Calls() {
			if call.Is("systemctl stop kubelet.service") || call.Is("start_unit kubelet.service") || call.Is("await_hub") {
				kubelet = append(kubelet, call.Words[0])
			}
		}
		assert.Equal(t, "systemctl await_hub start_unit", strings.Join(kubelet, " "))

		f.hosts["e2"].StartPodsAtOnce()
		assert.True(t, deletesPods("e2"))
	})
}

func TestSimTheNextHostsLogInWhileOthersWork(t *testing.T) {
	simulate(t, "e1 e2 e3 e4 e5 e6", func(t *testing.T, f *simFleet) {
		const login, work = 500 * time.Millisecond, 10 * time.Second
		for _, h := range f.hosts {
			h.AnswerAfter(login)
		}
		f.ChangeTime = work
		options := f.options()
		options.Concurrency = 2
		started, loggedIn := time.Now(), 0
		f.hosts["e1"].Before("exec", func() {
			for _, h := range f.hosts {
				loggedIn += h.Logins()
			}
		})
		f.succeeds(Exec(t.Context(), options, Command{Script: "true"}))
		assert.Equal(t, login+3*work, time.Since(started), "on the simulation's clock")
		assert.Equal(t, 4, loggedIn)
	})
}
