package backoff_test

import (
	"testing"
	"time"

	"github.com/rebound-go/rebound/backoff"
)

func TestADecorrelatedWaitGrowsFromTheLastButTheFirstDoesNot(t *testing.T) {
	s := backoff.Schedule{Initial: sec, Jitter: backoff.Decorrelated()}
	for n, want := range map[int]time.Duration{1: 2 * sec, 2: 8 * sec} {
		if got := s.Wait(n, 5*sec, 0.5); got != want {
			t.Errorf("wait %d is %v, want %v", n, got, want)
		}
	}
}

func TestAMultiplierOfOneKeepsTheWaitAsItIs(t *testing.T) {
	s := backoff.Schedule{Initial: sec, Growth: backoff.Exponential, Multiplier: 1}
	if err, got := s.Validate(), s.Wait(5, 0, 0); err != nil || got != sec {
		t.Error(got, err)
	}
}
