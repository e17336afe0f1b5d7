package crash

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPanicStopsTheOthersAndReachesTheWaiter(t *testing.T) {
	stopped := make(chan struct{})
	group := Group{Stop: func() { close(stopped) }}
	group.Go(func() { <-stopped })
	group.Go(func() { panic("a bug") })
	defer func() { assert.Regexp(t, `(?s)^a bug.*crash_test\.go`, recover()) }()
	group.Wait()
}
