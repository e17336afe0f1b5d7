package clock_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/yurtfleet/yurtfleet/internal/clock"
)

func TestSleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.NoError(t, clock.Sleep(ctx, time.Second))
		assert.Equal(t, time.Second, time.Since(began))
		require.ErrorIs(t, clock.Sleep(ctx, time.Hour), context.DeadlineExceeded)
		assert.Equal(t, time.Minute, time.Since(began))
	})
}

func TestSleepsOfNoTimeDoNotCrashTheRaceDetector(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sleepers sync.WaitGroup
		for range 8 {
			sleepers.Go(func() {
				for range 50_000 {
					assert.NoError(t, clock.Sleep(t.Context(), 0))
				}
			})
		}
		sleepers.Wait()
	})
}
