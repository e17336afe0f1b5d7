//go:build linux

package templates_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
)

// These tests run the timer's program by themselves: a fake systemctl starts nothing. The lab has systemd run it.
const (
	withoutSystemd = `UNITS=$PWD/../units; mkdir -p "$UNITS"; systemctl() { :; }`
	armed          = "put_file committed 644 ''; commit; open_transaction ours; arm_timer unit script; put_file early 644 ''"
	usersStep      = "STEP=users; begin_custom; put_file users 644 ''; STEP=one"
	// goesOff lets go of the script's own lock first.
	goesOff = "exec 9>&-; (run_timer ours 0) >/dev/null & wait $!"
)

func TestTimer(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		for name, c := range map[string]struct{ script, left string }{
			"undoes the open transaction":              {usersStep, "committed"},
			"stays armed when a step is tried again":   {"undo step; put_file again 644 ''", "committed"},
			"leaves one that was committed":            {"commit; put_file later 644 ''", "committed early later"},
			"leaves the next run's":                    {"undo open; open_transaction theirs; arm_timer unit script; put_file theirs 644 ''", "committed theirs timer"},
			"leaves all but the user's part on master": {usersStep + "; mark etcd-address a; put_file etcd 644 ''", "committed early etcd"},
			"gets at the user's files past their hook": {usersStep + `; STEP='a hook'; begin_custom; run_hook 9 '' true false A=b`, "committed early"},
			"gets at the user's part past a failure":   {usersStep + "; record novelty x -", "committed early"},
		} {
			h := newHost(t, tools, withoutSystemd+"; "+armed+"; "+c.script)
			h.run(withoutSystemd, goesOff)
			assert.Equal(t, c.left+"\n", h.run(`echo $(ls; [ -z "$(ls ../units)" ] || echo timer)`), name)
		}
	})
}

func TestARunLearnsThatTheTimerWentOff(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		for _, script := range []string{":", "mark etcd-address a"} {
			h := newHost(t, tools, withoutSystemd+"; "+armed+"; require_transaction ours; "+script)
			h.run(withoutSystemd, goesOff)
			output, _ := h.try("require_transaction ours")
			assert.Contains(t, output, "rolled this run's changes back by itself", script)
		}
		newHost(t, tools, withoutSystemd+"; "+armed+"; commit; require_transaction ours") // a commit whose answer was lost is sent again
	})
}

func TestARunGetsItsLockBackAfterTheTimer(t *testing.T) {
	eachToolbox(t, func(t *testing.T, tools toolbox) {
		for meanwhile, back := range map[string]bool{":": true, "open_transaction theirs": false, "open_transaction theirs; commit": false} {
			h := newHost(t, tools, withoutSystemd+"; "+armed)
			h.run(withoutSystemd, goesOff)
			assert.Equal(t, back, h.run(meanwhile, "renew_lease run holder 20 '' -") != "", meanwhile)
		}
	})
}

func TestTimerWaits(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	// Each lasts longer than the timer, and fails if the change goes meanwhile.
	const meanwhile = "for _ in 1 2 3 4 5 6; do %s; sleep 1; test -e early; done"
	for name, c := range map[string]struct{ first, eachSecond string }{
		"for a change that runs":           {":", ":"},
		"for another command of its run":   {"hold_timer; exec 9>&-", ":"},
		"for a run that has lost its lock": {"exec 9>&-", "renew_lease ours holder 20 ''"},
		"for an upload":                    {"exec 9>&-", `echo more >>"$STATE/artifacts/.yurtfleet-upload-1"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHost(t, toolbox{[]string{need(t, "dash")}, os.Getenv("PATH")}, withoutSystemd+"; "+armed)
			h.run(withoutSystemd, c.first, "(exec 7<&- 9>&-; run_timer ours 3) &", fmt.Sprintf(meanwhile, c.eachSecond), "exec 7<&- 9>&-; wait $!", "test ! -e early")
		})
	}
}
