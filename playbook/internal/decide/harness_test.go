package decide_test

// These tests get their State from stub.Gathered, which fails a test whose decision uses a connection.

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/playbook"
	"github.com/yurtfleet/yurtfleet/playbook/internal/decide"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet"
	"github.com/yurtfleet/yurtfleet/playbook/internal/fleet/testdata/stub"
	"github.com/yurtfleet/yurtfleet/playbook/internal/schedule"
)

// expect wants no error, or the user's mistake with the text refusal, or any other error with the text failure.
func expect(t *testing.T, err error, refusal, failure string) {
	t.Helper()
	if refusal+failure == "" {
		require.NoError(t, err)
		return
	}
	require.ErrorContains(t, err, refusal+failure)
	assert.Equal(t, refusal != "", errors.As(err, new(fleet.Refusal)), "whether this is a refusal: %v", err)
}

// expectWarning wants no warning, or one with that text.
func expectWarning(t *testing.T, plan decide.Plan, text string) {
	t.Helper()
	if text == "" {
		assert.Empty(t, plan.Warnings)
		return
	}
	require.Len(t, plan.Warnings, 1)
	assert.Contains(t, plan.Warnings[0].Message, text)
}

func end(f *stub.Fleet, name string, result playbook.Result) {
	f.Host(name).End(playbook.Outcome{Result: result})
}

// outline lists the stages that have hosts, as in "workers: e1 e2; master: m1".
func outline(plan decide.Plan) string {
	var stages []string
	for _, stage := range plan.Stages {
		if len(stage.Hosts) > 0 {
			stages = append(stages, stage.Name+": "+stub.Names(stage.Hosts))
		}
	}
	return strings.Join(stages, "; ")
}

// firstLack is the error of the first stage that lacks what it requires.
func firstLack(plan decide.Plan) error {
	for _, stage := range plan.Stages {
		if stage.Requires != nil && stage.Requires() != nil {
			return stage.Requires()
		}
	}
	return nil
}

// render writes plans out for a golden file. A host is in the last stage that it has in a run without failures.
func render(hosts string, plans ...decide.Plan) string {
	var text strings.Builder
	fmt.Fprintf(&text, "# %s\n", hosts)
	ended := map[*fleet.Host]bool{}
	for _, plan := range plans {
		for _, stage := range plan.Stages {
			fmt.Fprintf(&text, "\nstage %s%s\n", stage.Name, flags(flag{stage.Interim, "interim"}, flag{stage.Requires != nil, "conditional"},
				flag{stage.ListsMasters, "lists masters"}, flag{stage.PoolByPool, "pool by pool"}))
			if stage.Cluster != nil {
				text.WriteString("  cluster\n" + renderSteps(stage.Cluster))
			}
			for _, h := range stage.Hosts.Answered().Where(func(h *fleet.Host) bool { return !ended[h] }) {
				var rollout schedule.Rollout
				if stage.Rollout != nil {
					rollout = stage.Rollout(h)
				}
				fmt.Fprintf(&text, "  %s%s\n%s", h, flags(flag{true, string(h.Kind())}, flag{rollout.Name != "", "in the " + rollout.Name}), renderSteps(stage.Steps(h)))
				ended[h] = !stage.Interim
			}
		}
	}
	return text.String()
}

func renderSteps[T playbook.Target](steps []playbook.Step[T]) string {
	var text strings.Builder
	for _, step := range steps {
		fmt.Fprintf(&text, "    %s%s\n", step.Name, flags(flag{step.After != nil, "waits"}, flag{step.Opens != nil, "opens"},
			flag{step.ForwardOnly, "forward only"}, flag{step.Commit, "commit"}))
	}
	return text.String()
}

type flag struct {
	isSet bool
	name  string
}

func flags(all ...flag) string {
	var names []string
	for _, f := range all {
		if f.isSet {
			names = append(names, f.name)
		}
	}
	if names == nil {
		return ""
	}
	return " (" + strings.Join(names, ", ") + ")"
}
