package adaptive_test

import (
	"testing"
	"time"

	"github.com/rebound-go/rebound/adaptive"
)

// A client of a Rate makes calls at times that count from start.
type client struct {
	adaptive.Rate
	t *testing.T
}

// takes makes calls until one must wait, and returns the last turn.
func (c *client) takes(at time.Duration, calls int, thenWaits time.Duration) (last adaptive.Turn) {
	c.t.Helper()
	for made := range 100 {
		turn, wait := c.Take(start.Add(at), 1)
		if turn.ID == 0 {
			if made != calls || wait != thenWaits {
				c.t.Errorf("at %v, %d calls passed and the next waits %v, want %d and %v", at, made, wait, calls, thenWaits)
			}
			return last
		}
		last = turn
	}
	c.t.Errorf("at %v nothing is limited", at)
	return last
}

// toldOfQuota returns a client whose first call was told that four more are allowed in the next 20 seconds.
func toldOfQuota(t *testing.T) (*client, adaptive.Turn) {
	c := &client{t: t}
	first, _ := c.Take(start, 1)
	c.Quota(start, first, 4, 20*time.Second)
	return c, first
}

func TestASpentQuotaIsProbedByOneCallAtATime(t *testing.T) {
	c, _ := toldOfQuota(t)
	c.takes(0, 4, time.Second)
	c.takes(time.Second, 1, time.Second)
	c.takes(19500*time.Millisecond, 1, 500*time.Millisecond)
}

func TestAtItsResetAQuotaLetsOnlyItsSizeThrough(t *testing.T) {
	c, _ := toldOfQuota(t)
	c.takes(0, 4, time.Second)
	c.takes(20*time.Second, 5, time.Second)
}

func TestOnceAProbeIsThrottledCallsWaitForTheReset(t *testing.T) {
	c, _ := toldOfQuota(t)
	c.takes(0, 4, time.Second)
	c.Throttled(start.Add(time.Second), c.takes(time.Second, 1, time.Second), 0, 0)
	c.takes(2*time.Second, 0, 18*time.Second)
}

func TestALateAnswerDoesNotBringBackAnOlderQuota(t *testing.T) {
	c, first := toldOfQuota(t)
	second, _ := c.Take(start, 1)
	c.Quota(start, second, 1, 20*time.Second)
	c.Quota(start, first, 4, 20*time.Second)
	c.takes(0, 1, time.Second)
}

func TestARateIsNotAtRestBeforeItsQuotaResets(t *testing.T) {
	c, _ := toldOfQuota(t)
	if c.AtRest(start.Add(19*time.Second)) || !c.AtRest(start.Add(20*time.Second)) {
		t.Error("it does not come to rest at the reset")
	}
}

func TestWaitAddsTheCallsAheadToTheWaitForATurn(t *testing.T) {
	c, _ := toldOfQuota(t)
	c.SetMax(10)
	c.takes(0, 4, time.Second)
	if wait := c.Wait(start, 30); wait != 4*time.Second {
		t.Errorf("the wait is %v", wait)
	}
}
