package rebound_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

func TestOneBranchInDoubtLeavesTheCallInDoubt(t *testing.T) {
	unknown, no := rebound.Unknown(errBoom), rebound.Permanent(errors.New("no"))
	for _, endings := range [][]ending{
		{{after: 9 * sec, err: no}, {after: sec, err: unknown}},
		{{after: 9 * sec, err: unknown}, {after: sec, err: no}},
		{{after: 9 * sec, err: errBoom}, {after: sec, err: unknown}},
	} {
		inBubble(t, "RETRY(5) > HEDGE(2s)", func(t *testing.T, r *rig) {
			_, err := r.race(t.Context(), new(atomic.Int32), endings...)
			wantIs(t, err, rebound.ErrOutcomeUnknown)
			r.wantCount(rebound.EventAttempt, 2)
		})
	}
}

func TestAWaitThatOneBranchWasAskedForBindsTheRetry(t *testing.T) {
	asked := rebound.RetryAfter(errBoom, 30*sec)
	for _, errs := range [][2]error{{errBoom, asked}, {asked, errBoom}} {
		inBubble(t, "RETRY(2) > HEDGE(2s)", func(t *testing.T, r *rig) {
			_, err := r.race(t.Context(), new(atomic.Int32), ending{after: 5 * sec, err: errs[0]}, ending{after: sec, err: errs[1]}, ending{})
			wantIs(t, err, nil)
			r.wantWaits(30 * sec)
		})
	}
}

func TestAHedgeFollowsAFailureButNotARequestToWait(t *testing.T) {
	for failure, want := range map[error][]int{errBoom: {2, 3}, rebound.RetryAfter(errBoom, sec): {2}} {
		inBubble(t, "HEDGE(2s, max:2)", func(t *testing.T, r *rig) {
			_, _ = r.race(t.Context(), new(atomic.Int32), ending{after: 10 * sec}, ending{after: sec, err: failure})
			var attempts []int
			for _, e := range r.seen(rebound.EventHedge) {
				attempts = append(attempts, e.Attempt)
			}
			if !slices.Equal(attempts, want) {
				t.Errorf("after %v the hedges were attempts %v, want %v", failure, attempts, want)
			}
		})
	}
}

// An overloaded adapter answers each attempt with a failure that has a body. The first takes 5 s, and the others 1 s.
type overloaded struct {
	began     time.Time
	mu        sync.Mutex
	discarded map[any]time.Duration
}

func (*overloaded) Overlap(request any, _ []string) (any, bool) { return request, true }
func (*overloaded) OnEnd(any, func(*driver.Outcome)) bool       { return false }

func (*overloaded) Attempt(ctx context.Context, _ any, _ *driver.Rules) (any, *driver.Outcome) {
	if time.Sleep(sec); rebound.Attempt(ctx) == 1 {
		time.Sleep(4 * sec)
	}
	return rebound.Attempt(ctx), driver.Failed(errBoom)
}

func (o *overloaded) Discard(_, answer any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.discarded[answer] = time.Since(o.began)
}

func TestAFailedAnswerIsEndedWhileOtherBranchesRunAndTheLastIsLeftOpen(t *testing.T) {
	inBubble(t, "HEDGE(2s)", func(t *testing.T, r *rig) {
		o := &overloaded{began: r.began, discarded: map[any]time.Duration{}}
		if answer, _, _ := r.Engine().Call(t.Context(), o, nil, driver.Mode{}); answer != 1 || len(o.discarded) != 1 || o.discarded[2] != 3*sec {
			t.Errorf("it returned answer %v, and discarded %v", answer, o.discarded)
		}
	})
}
