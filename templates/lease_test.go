//go:build linux

package templates_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/templates"
)

func TestLease(t *testing.T) {
	// Each case prints what the run "b" is told: "boot" if it has the lease.
	const clock = `uptime_seconds() { echo "$now"; }; boot_id() { echo boot; }; now=100`
	const takenByA = "take_lease a 'who a is' 20 '' >/dev/null; "
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		for script, want := range map[string]string{
			"take_lease b B 20 ''":                                               "boot",
			"take_lease b B 20 '' >/dev/null; take_lease b B 20 ''":              "boot",
			takenByA + "now=119; take_lease b B 20 ''":                           "120 a who a is",
			takenByA + "now=120; take_lease b B 20 ''":                           "boot",
			takenByA + "take_lease b B 20 a":                                     "boot",
			takenByA + "now=500; fence a A 20 boot; take_lease b B 20 ''":        "520 a A",
			takenByA + "release_lease b; take_lease b B 20 ''":                   "120 a who a is",
			takenByA + "release_lease a; take_lease b B 20 ''":                   "boot",
			takenByA + "now=500; renew_lease b B 20 boot":                        "120 a who a is",
			takenByA + "renew_lease b B 20 earlier-boot":                         "120 a who a is",
			takenByA + "release_lease a; renew_lease b B 20 boot":                "",
			"renew_lease b B 20 ''":                                              "",
			"renew_lease b B 20 earlier-boot":                                    "boot",
			takenByA + "(fence b B 20 boot; echo passed) 2>&1 || true":           "this run has lost its lock on the host",
			takenByA + `has_job; release_lease a; ls "$RUN"`:                     "yes\nlock",
			takenByA + `exec 9>&-; has_job; await_job 1; release_lease a; ls ..`: "root",
		} {
			assert.Equal(t, want, strings.TrimSpace(newHost(t, tools, "").run(clock, script)), script)
		}
	})
}

func TestOnlyOneOfManyTakesTheLease(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		answers := newHost(t, tools, "").run(`for id in 1 2 3 4 5 6 7 8; do take_lease $id who 600 '' & done; wait`)
		assert.Equal(t, 7, strings.Count(answers, " who\n"), answers)
	})
}

func TestKeptArtifacts(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		h := newHost(t, tools, "")
		sum := strings.Repeat("a", 64)
		h.run(`make_state; echo tool >"$STATE/artifacts/`+sum+`"; touch "$STATE/artifacts/image"`, `put_artifact "$PWD/tool" `+sum, "put_file script 755 text", "commit")
		require.Equal(t, "image\n", h.run(`drop_installed; ls "$STATE/artifacts"`))
		left := h.run("begin_reset; store_installed; undo all; keep_only_artifacts", `ls "$STATE" ; ls "$STATE/artifacts"; cat "$STATE"/artifacts/a*`)
		assert.Equal(t, "artifacts\n"+sum+"\nimage\ntool\n", left)
		assert.Empty(t, h.tree())
	})
}

func TestScriptHasOnlyWhatItReaches(t *testing.T) {
	renewal := templates.Script("renew_lease")
	assert.Contains(t, renewal, "\nuptime_seconds() {")
	assert.Less(t, len(renewal), 2000)
	assert.Contains(t, templates.Script("undo_entry"), "\nundo_mode() {", "it is called by a name that is put together")
}

func TestABareHostKeepsNoEndedJobs(t *testing.T) {
	const jobs = `for job in ended unstarted running; do mkdir "$RUN-job-$job"; done
		touch "$RUN-job-ended/1.pid.$$" "$RUN-job-ended/1.done" "$RUN-job-running/1.pid.$$" "$RUN-job-running/1.done" "$RUN-job-running/2.pid.$$"`
	const release = "take_lease a A 20 '' >/dev/null; release_lease a; cd ..; echo run-job-*"
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		assert.Equal(t, "run-job-running\n", newHost(t, tools, "").run(jobs, release))
		assert.Equal(t, "run-job-ended run-job-running run-job-unstarted\n", newHost(t, tools, "").run("mark name x", jobs, release))
	})
}
