package rebound_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
)

// A resource is what an attempt returns.
type resource struct {
	n      int
	closed *atomic.Int32
}

func (r *resource) Close() error {
	r.closed.Add(1)
	return nil
}

// An ending is what the nth attempt does. It ignores its context if it is deaf.
type ending struct {
	after time.Duration
	err   error
	deaf  bool
}

func (r *rig) race(ctx context.Context, closed *atomic.Int32, endings ...ending) (winner int, err error) {
	got, err := rebound.DoConcurrent(ctx, r.Policy, func(ctx context.Context) (*resource, error) {
		e, done := endings[min(rebound.Attempt(ctx), len(endings))-1], ctx.Done()
		if e.deaf {
			done = nil
		}
		select {
		case <-time.After(e.after):
			return &resource{rebound.Attempt(ctx), closed}, e.err
		case <-done:
			return nil, ctx.Err()
		}
	})
	if got != nil {
		winner = got.n
	}
	return winner, err
}

func TestRaces(t *testing.T) {
	slow, quick, never := ending{after: 10 * sec}, ending{after: sec}, errors.New("never")
	failsAfter := func(d time.Duration) ending { return ending{after: d, err: errBoom} }
	for _, c := range []struct {
		line    string
		endings []ending
		want    string // the winner, the time, the hedges, the values closed, and the error
	}{
		{"HEDGE(2s)", []ending{quick}, "1 1s 0 0 <nil>"},
		{"HEDGE(2s)", []ending{slow, quick}, "2 3s 1 0 <nil>"},
		{"HEDGE(2s)", []ending{slow}, "1 10s 1 0 <nil>"},
		{"HEDGE(2s)", []ending{{after: 10 * sec, deaf: true}, quick}, "2 3s 1 1 <nil>"},
		{"HEDGE(2s, max:3)", []ending{slow, slow, quick}, "3 5s 2 0 <nil>"},
		{"HEDGE(2s)", []ending{failsAfter(sec)}, "1 1s 0 0 always fails"},
		{"HEDGE(2s)", []ending{slow, failsAfter(sec)}, "1 10s 1 1 <nil>"},
		{"HEDGE(2s)", []ending{failsAfter(5 * sec)}, "2 7s 1 1 always fails"},
		{"HEDGE(2s, max:9, reserve:2)", []ending{slow}, "1 10s 2 0 <nil>"},
		{"HEDGE(2s) > BULKHEAD(1)", []ending{failsAfter(5 * sec)}, "1 5s 1 0 always fails"},
		{"RETRY(2) > HEDGE(2s)", []ending{failsAfter(5 * sec)}, "4 15s 2 3 failed after 4 attempts: always fails"},
		{"RETRY > HEDGE(2s, max:3)", []ending{failsAfter(9 * sec), {after: sec, err: rebound.Permanent(never)}}, "2 9s 1 1 never"},
		{"HEDGE(3s) > HEDGE(2s)", []ending{slow, slow, slow, quick}, "4 6s 3 0 <nil>"},
		{"DEADLINE(3s) > HEDGE(2s)", []ending{{after: 10 * sec, deaf: true}}, "0 3s 1 2 timed out after 3s"},
		{"TIMEOUT(2s) > RETRY", []ending{{after: 10 * sec, deaf: true}, quick}, "2 4s 0 1 <nil>"},
		{"RETRY > CB(minCalls:1, wait:10s)", []ending{failsAfter(sec)}, "0 2s 0 1 failed after 1 attempt (the next was refused: circuit breaker is open): always fails"},
	} {
		inBubble(t, c.line, func(t *testing.T, r *rig) {
			var closed atomic.Int32
			winner, err := r.race(t.Context(), &closed, c.endings...)
			took := time.Since(r.began)
			time.Sleep(time.Hour)
			if got := fmt.Sprint(winner, took, len(r.seen(rebound.EventHedge)), closed.Load(), err); got != c.want {
				t.Errorf("%s, %v: %s, want %s", c.line, c.endings, got, c.want)
			}
		})
	}
}

func TestHedgePassesThroughInDo(t *testing.T) {
	inBubble(t, "HEDGE(1s)", func(_ *testing.T, r *rig) {
		r.repeat(1, takes(time.Hour))
		r.wantCount(rebound.EventAttempt, 1)
	})
}

func TestALostHedgeCountsNeitherWay(t *testing.T) {
	inBubble(t, "HEDGE(1s, budget:100%) > CB(1%, minCalls:1)", func(t *testing.T, r *rig) {
		for range 50 {
			_, _ = r.race(t.Context(), new(atomic.Int32), ending{after: time.Hour}, ending{after: sec})
		}
		r.wantCount(rebound.EventHedge, 50)
		wantState(t, r.Policy, breaker.Closed)
	}, rebound.FailureIf(func(error) bool { return true }))
}

func TestAQuantileActsAfterAHundredSamplesAndFollowsThem(t *testing.T) {
	inBubble(t, "HEDGE(p90, budget:none)", func(t *testing.T, r *rig) {
		for _, unit := range []time.Duration{10 * ms, ms} {
			for i := range 6000 {
				if i == 100 && unit > ms {
					r.wantCount(rebound.EventHedge, 0)
				}
				_, _ = r.race(t.Context(), new(atomic.Int32), ending{after: time.Duration(1+i*37%100) * unit})
			}
			hedges := r.seen(rebound.EventHedge)
			if delay := hedges[len(hedges)-1].Delay; delay < 89*unit || delay > 99*unit {
				t.Errorf("with calls of 1 to 100 × %v, it hedges after %v", unit, delay)
			}
		}
	})
}

func TestAnAbandonedAttemptKeepsItsSlotUntilItReturns(t *testing.T) {
	for _, line := range []string{"TIMEOUT(2s) > BULKHEAD(1)", "BULKHEAD(1) > HEDGE(1s)", "TIMEOUT(1s) > BULKHEAD(1) > RETRY"} {
		inBubble(t, line, func(t *testing.T, r *rig) {
			_, _ = r.race(t.Context(), new(atomic.Int32), ending{after: time.Minute, deaf: true}, ending{after: ms})
			wantIs(t, r.run(succeed), rebound.ErrBulkheadFull)
			time.Sleep(time.Minute)
			wantIs(t, r.run(succeed), nil)
		})
	}
}

func TestAPanicOrGoexitReachesTheCallerAndFreesTheSlots(t *testing.T) {
	inBubble(t, "BULKHEAD(1) > RETRY > HEDGE(1s) > BULKHEAD(2)", func(t *testing.T, r *rig) {
		do := func(second func()) {
			_, _ = rebound.DoConcurrent(t.Context(), r.Policy, func(ctx context.Context) (int, error) {
				if rebound.Attempt(ctx) == 2 {
					second()
				}
				return 0, hang(ctx)
			})
			t.Error("it returned")
		}
		if got := panics(func() { do(func() { panic(errBoom) }) }); got != any(errBoom) {
			t.Error(got)
		}
		synctest.Wait()
		go do(runtime.Goexit)
		time.Sleep(time.Minute)
		r.wantCount(rebound.EventHedge, 2)
		wantIs(t, r.run(succeed), nil)
	})
}

func TestTheFirstAttemptsPanicOrGoexitReachesTheCallerBeforeAndAfterAHedge(t *testing.T) {
	for _, after := range []time.Duration{0, sec, 2 * sec} {
		inBubble(t, "BULKHEAD(1) > HEDGE(1s) > BULKHEAD(2)", func(t *testing.T, r *rig) {
			do := func(first func()) {
				_, _ = rebound.DoConcurrent(t.Context(), r.Policy, func(ctx context.Context) (int, error) {
					if rebound.Attempt(ctx) == 1 {
						time.Sleep(after)
						first()
					}
					return 0, hang(ctx)
				})
				t.Error("it returned")
			}
			if got := panics(func() { do(func() { panic(errBoom) }) }); got != any(errBoom) || time.Since(r.began) != after {
				t.Error(got, time.Since(r.began))
			}
			synctest.Wait()
			go do(runtime.Goexit)
			time.Sleep(time.Minute)
			wantIs(t, r.run(succeed), nil)
		})
	}
}

// Real time is needed, since a bubble's timers are never lent to another call.
func TestRacesThatEndAsTheirHedgeIsDueReturnOneValueAndCloseTheRest(t *testing.T) {
	p := rebound.MustParse("BULKHEAD(1000) > HEDGE(1ms, max:2, budget:none) > BULKHEAD(1000)")
	var made, closed atomic.Int32
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			for call := range 100 {
				got, err := rebound.DoConcurrent(t.Context(), p, func(context.Context) (*resource, error) {
					made.Add(1)
					time.Sleep(rand.N(2 * ms))
					return &resource{call, &closed}, nil
				})
				if err != nil || got.n != call {
					t.Error(got, err)
				}
			}
		})
	}
	callers.Wait()
	running := func() int { return p.Snapshot()[0].Bulkheads[0].Running + p.Snapshot()[0].Bulkheads[1].Running }
	for began := time.Now(); running() > 0 || made.Load()-closed.Load() != 1600; time.Sleep(ms) {
		if time.Since(began) > time.Minute {
			t.Fatalf("%d values were made and %d closed, and %d slots are held", made.Load(), closed.Load(), running())
		}
	}
}

func TestAValueThatAFallbackReplacesIsClosed(t *testing.T) {
	var closed atomic.Int32
	for _, value := range []*resource{{1, &closed}, nil} {
		_, _ = rebound.DoConcurrent(t.Context(), rebound.MustParse("CB"), func(context.Context) (*resource, error) { return value, errBoom },
			rebound.Fallback(func(context.Context, error) (*resource, error) { return nil, nil }))
	}
	if closed.Load() != 1 {
		t.Error(closed.Load())
	}
}
