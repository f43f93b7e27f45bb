package rebound_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
)

func TestEveryBreakerKeyActs(t *testing.T) {
	inBubble(t, "CB(failureRate:50%, minCalls:5, wait:1m, halfOpen:2, timeout:2s)", func(t *testing.T, r *rig) {
		r.repeat(2, hang)
		r.repeat(2, succeed)
		r.wantElapsed(4 * sec)
		wantState(t, r.Policy, breaker.Closed)
		r.repeat(1, fail)
		time.Sleep(59 * sec)
		err := r.run(succeed)
		wantIs(t, err, rebound.ErrRejected, rebound.ErrOpen)
		if e, _ := errors.AsType[*rebound.RejectedError](err); e.RetryAfter() != sec {
			t.Errorf("come back in %v", e.RetryAfter())
		}
		time.Sleep(sec)
		r.repeat(1, succeed)
		wantState(t, r.Policy, breaker.HalfOpen)
		r.repeat(1, succeed)
		wantState(t, r.Policy, breaker.Closed)
		r.wantCount(rebound.EventBreakerChange, 3)
	})
}

func TestAFullLineDoesWhatItSays(t *testing.T) {
	const line = "TIMEOUT(2s) > RETRY(maxAttempts:4, waitDuration:500ms, backoff:2.0, jitter:0.2) > CB(failureRate:60%, minCalls:10, wait:30s)"
	inBubble(t, line, func(t *testing.T, r *rig) {
		r.repeat(4, succeed)
		wantGaveUp(t, r.run(hang), 4, rebound.ReasonAttempts)
		total := 4 * 2 * sec
		for i, wait := range r.waits() {
			if least := 500 * ms << i; wait <= least || wait > least*12/10 {
				t.Errorf("wait %d is %v", i+1, wait)
			}
			total += wait
		}
		r.wantElapsed(total)
		err := r.run(fail) // the sixth failure in ten opens it
		wantGaveUp(t, err, 2, rebound.ReasonRefused)
		wantNot(t, err, rebound.ErrRejected, rebound.ErrOpen)
		time.Sleep(28 * sec)
		wantState(t, r.Policy, breaker.Open)
		time.Sleep(sec)
		wantState(t, r.Policy, breaker.HalfOpen)
	})
}

func TestABreakerOutsideRetryCountsEachCallOnce(t *testing.T) {
	inBubble(t, "CB(minCalls:2) > RETRY(3)", func(_ *testing.T, r *rig) {
		r.repeat(5, fail)
		r.wantCount(rebound.EventAttempt, 6)
		r.wantCount(rebound.EventRefusal, 3)
	})
}

func TestWhatABreakerCounts(t *testing.T) {
	slow := func(context.Context) error { time.Sleep(2 * sec); return nil }
	live := func(t *testing.T) context.Context { return t.Context() }
	cancelled := func(t *testing.T) context.Context { return cancelAfter(t, ms) }
	onlyEOF := rebound.FailureIf(func(err error) bool { return errors.Is(err, io.EOF) })
	for name, c := range map[string]struct {
		line string
		ctx  func(*testing.T) context.Context
		fn   func(context.Context) error
		opt  rebound.Option
		want breaker.State
	}{
		"cancelled by the caller":   {"CB", cancelled, hang, nil, breaker.Closed},
		"cancelled during a wait":   {"CB > RETRY", cancelled, fail, nil, breaker.Closed},
		"the caller's deadline":     {"CB", func(t *testing.T) context.Context { return within(t, ms) }, hang, nil, breaker.Open},
		"a DEADLINE inside":         {"CB(wait:1h) > DEADLINE(1s)", live, hang, nil, breaker.Open},
		"permanent":                 {"CB", live, failWith(rebound.Permanent(errBoom)), nil, breaker.Closed},
		"refused by RetryOn":        {"CB", live, fail, rebound.RetryOn(io.EOF), breaker.Closed},
		"excused by FailureIf":      {"CB", live, fail, onlyEOF, breaker.Closed},
		"permanent, but FailureIf":  {"CB", live, failWith(rebound.Permanent(io.EOF)), onlyEOF, breaker.Open},
		"slow":                      {"CB(slowCall:1s)", live, slow, nil, breaker.Open},
		"just fast enough":          {"CB(slowCall:2s)", live, slow, nil, breaker.Closed},
		"too sparse for the window": {"CB(window:5s, timeout:2s)", live, hang, nil, breaker.Closed},
	} {
		inBubble(t, c.line, func(t *testing.T, r *rig) {
			for range 50 {
				_ = r.Run(c.ctx(t), c.fn)
			}
			if got := r.BreakerState(); got != c.want {
				t.Errorf("%s: the breaker is %v", name, got)
			}
		}, c.opt)
	}
}

func TestAnInnerRefusalCountsNeitherWay(t *testing.T) {
	inBubble(t, "CB(minCalls:3) > CB(minCalls:1)", func(t *testing.T, r *rig) {
		r.repeat(20, fail)
		if list := r.Breakers(); len(list) != 2 || list[0].State != breaker.Closed || list[1].State != breaker.Open {
			t.Error(list)
		}
		wantState(t, r.Policy, breaker.Open)
	})
}

func TestTheOnlyProbeGivesBackItsSlot(t *testing.T) {
	for name, probe := range map[string]func(*rig){
		"ignored": func(r *rig) { r.repeat(1, failWith(rebound.Permanent(errBoom))) },
		"panics":  func(r *rig) { panics(func() { r.repeat(1, func(context.Context) error { panic("boom") }) }) },
		"hangs": func(r *rig) {
			go r.repeat(1, hang)
			synctest.Wait()
			wantIs(r.t, r.run(succeed), rebound.ErrOpen)
			time.Sleep(time.Minute)
		},
	} {
		inBubble(t, "CB(minCalls:1, halfOpen:1)", func(t *testing.T, r *rig) {
			r.repeat(1, fail)
			time.Sleep(10 * sec)
			probe(r)
			if err := r.run(succeed); err != nil || r.BreakerState() != breaker.Closed {
				t.Errorf("%s: %v, %v", name, err, r.BreakerState())
			}
		})
	}
}

func TestHooksMayUseTheBreakerAndSeeItsChangesInOrder(t *testing.T) {
	var p *rebound.Policy
	last, changes := breaker.Closed, 0 // unguarded: the race detector checks that hooks take turns
	p = rebound.MustParse("CB(minCalls:1, wait:1ns, halfOpen:1)", rebound.WithObserver(func(_ context.Context, e rebound.Event) {
		if e.Kind != rebound.EventBreakerChange {
			return
		}
		if e.From != last {
			t.Errorf("%v to %v came after %v", e.From, e.To, last)
		}
		last = e.To
		if changes++; len(p.Breakers()) == 1 && changes%50 == 0 {
			p.ResetBreaker()
		}
	}))
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for i := range 1000 {
				_ = p.Run(t.Context(), []func(context.Context) error{fail, succeed}[i%2])
			}
		})
	}
	if wg.Wait(); changes < 100 {
		t.Errorf("only %d changes", changes)
	}
}

func TestAHookThatPanicsLeavesTheBreakerWorking(t *testing.T) {
	once := sync.OnceFunc(func() { panic("boom") })
	calm := false
	inBubble(t, "CB(minCalls:1, halfOpen:1)", func(t *testing.T, r *rig) {
		r.repeat(1, fail)
		time.Sleep(10 * sec)
		calm = panics(func() { r.repeat(1, succeed) }) != nil
		wantIs(t, r.run(succeed), nil)
		if changes := r.seen(rebound.EventBreakerChange); changes[len(changes)-1].To != breaker.Closed {
			t.Error(changes)
		}
	}, rebound.WithObserver(func(_ context.Context, e rebound.Event) {
		if e.To == breaker.HalfOpen && !calm {
			once()
		}
	}))
}

func TestAnotherPolicysRefusalDoesNotSayNotCalled(t *testing.T) {
	inner := rebound.MustParse("CB")
	inner.ForceOpen()
	actThenRefuse := func(ctx context.Context) error { return fmt.Errorf("%w: %w", errBoom, inner.Run(ctx, succeed)) }
	for _, line := range []string{"CB", "RETRY(2, waitDuration:0)", "TIMEOUT(1ns)", "DEADLINE(1h)"} {
		p := rebound.MustParse(line)
		_, viaFallback := rebound.Do(t.Context(), p, func(context.Context) (int, error) { return 0, io.EOF },
			rebound.Fallback(func(ctx context.Context, _ error) (int, error) { return 0, actThenRefuse(ctx) }))
		for _, err := range []error{p.Run(t.Context(), func(context.Context) error { return actThenRefuse(t.Context()) }), viaFallback} {
			wantIs(t, err, errBoom)
			wantNot(t, err, rebound.ErrRejected, rebound.ErrOpen)
			if _, found := errors.AsType[*rebound.RejectedError](err); found {
				t.Errorf("%s: errors.As finds a refusal in %v", line, err)
			}
		}
	}
}
