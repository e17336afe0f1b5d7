package playbook_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/yurtfleet/yurtfleet/playbook"
)

func TestDetachComesBeforeAnyUndo(t *testing.T) {
	detaches := func(s *step) { s.Detach = func(ctx context.Context, t *target) error { return t.call(ctx, "detach") } }
	synctest.Test(t, func(t *testing.T) {
		leaves := &target{faults: faults{"a": {errFlaky, errBroken}}}
		stuck := &target{faults: faults{"a": {errBroken}, "detach": {errBroken}}}
		newEngine(2).Run(t.Context(), leaves.track(do("a", detaches)), stuck.track(do("a", detaches)))

		assert.Equal(t, "observe lock observe a: a lock detach undo-step observe a lock detach rollback", leaves.log())
		assert.Equal(t, "observe lock observe a: a lock detach", stuck.log())
		assert.Equal(t, playbook.Failed, stuck.outcome.Result)
	})
}
