package rebound_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

// A brokenFleet's endpoints all fail in the same way.
type brokenFleet struct {
	*fleet
	answer any
	said   driver.Outcome
}

// unreachableFleet has six endpoints, and no attempt can connect to any.
func unreachableFleet(r *rig) brokenFleet {
	return brokenFleet{
		fleet: newFleet(r, false, slices.Repeat([]func(context.Context) error{succeed}, 6)...),
		said:  driver.Outcome{Err: errBoom, Helps: driver.Always, Effect: driver.NoEffect, Trouble: driver.Failing},
	}
}

func (f brokenFleet) Attempt(ctx context.Context, request any, rules *driver.Rules) (any, *driver.Outcome) {
	f.fleet.Attempt(ctx, request, rules)
	return f.answer, &f.said
}

func TestACallGoesOnPastItsLastAttemptOnlyWhileItReachesNoServer(t *testing.T) {
	for _, c := range []struct {
		why, line string
		change    func(*brokenFleet)
		visits    string
	}{
		{"it could not connect", "RETRY(2)", func(*brokenFleet) {}, "abcdef"},
		{"nothing retries", "CB(50%)", func(*brokenFleet) {}, "a"},
		{"no retry is allowed", "RETRY(1)", func(*brokenFleet) {}, "a"},
		{"a write may have been made", "RETRY(2)", func(f *brokenFleet) { f.said.Effect = driver.Unknown }, "a"},
		{"it has a key", "RETRY(2)", func(f *brokenFleet) { f.said.Effect, f.said.Permits = driver.Unknown, driver.Always }, "ab"},
		{"it was received", "RETRY(2)", func(f *brokenFleet) { f.said.Effect = driver.Repeatable }, "ab"},
		{"it was answered", "RETRY(2)", func(f *brokenFleet) { f.answer = "busy" }, "ab"},
		{"it timed out", "RETRY(2)", func(f *brokenFleet) { f.said.TimedOut = true }, "ab"},
		{"its body is spent", "RETRY(2)", func(f *brokenFleet) { f.said.Spent = true }, "a"},
	} {
		inBubble(t, c.line, func(t *testing.T, r *rig) {
			f := unreachableFleet(r)
			c.change(&f)
			_, _, err := f.group.Call(t.Context(), f, nil, driver.Mode{})
			if visits := f.visited(); visits != c.visits || !errors.Is(err, errBoom) {
				t.Errorf("%s: it went to %q, and not %q: %v", c.why, visits, c.visits, err)
			}
		})
	}
}

func TestOnlyTheLastAttemptOfAllItsRetryStepsTakesACallFurther(t *testing.T) {
	for line, retries := range map[string]int{"RETRY(3)": 2, "RETRY(2) > RETRY(2)": 3} {
		inBubble(t, line, func(t *testing.T, r *rig) {
			f := unreachableFleet(r)
			_, _, _ = f.group.Call(t.Context(), f, nil, driver.Mode{})
			r.wantCount(rebound.EventRetry, retries)
			r.wantCount(rebound.EventAttempt, 6)
		})
	}
}

func TestAGroupsRefusalGivesTheTimeOfTheEndpointThatIsBackFirst(t *testing.T) {
	for _, order := range []string{"abc", "bca", "cab"} {
		inBubble(t, "CB(minCalls:1, wait:1min)", func(t *testing.T, r *rig) {
			r.For(order[2:]).ForceOpen() // which gives no time
			for _, name := range order[:2] {
				_ = r.For(string(name)).Run(t.Context(), fail)
				time.Sleep(10 * sec)
			}
			err := newFleet(r, false, succeed, succeed, succeed).call(t.Context())
			if e, ok := errors.AsType[*rebound.RejectedError](err); !ok || e.RetryAfter() != 40*sec {
				t.Errorf("%s: %v", order, err)
			}
		})
	}
}

func TestACallersOwnErrorsDoNotMoveTheLoad(t *testing.T) {
	inBubble(t, "RETRY(2)", func(t *testing.T, r *rig) {
		f := newFleet(r, false, failWith(rebound.Permanent(errBoom)), succeed)
		if lost := offer(50, 10*ms, func(int) error { return f.call(t.Context()) }); lost != 50 {
			t.Errorf("the calls went to %s", f.visited())
		}
	})
}
