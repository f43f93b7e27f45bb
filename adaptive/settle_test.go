package adaptive_test

import (
	"testing"
	"time"

	"github.com/rebound-go/rebound/adaptive"
)

func TestSettlingATurnMovesTheNextButNotIntoThePastOrOutOfReach(t *testing.T) {
	for _, c := range []struct {
		actual, cost int
		wait         time.Duration
	}{
		{30, 30, time.Second}, {50, 50, 3 * time.Second}, {25, 25, 500 * time.Millisecond}, {0, 20, 0}, {1e9, 6030, 601 * time.Second},
	} {
		var r adaptive.Rate
		r.SetMax(10)
		turn, _ := r.Take(start, 30)
		now := start.Add(2 * time.Second)
		settled := r.Settle(now, turn, c.actual)
		// The bound allows a burst of nine tenths of a second.
		want := max(c.wait-900*time.Millisecond, 0)
		if wait := r.Wait(now, 0).Round(time.Millisecond); settled.Cost != c.cost || wait != want {
			t.Errorf("settled at %d, the turn costs %d and the next waits %v, want %d and %v", c.actual, settled.Cost, wait, c.cost, want)
		}
	}
}
