package rebound_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
)

// A keyed adapter's requests are their own keys, and each attempt fails.
type keyed struct{}

func (keyed) Key(request any) string { return request.(string) }

func (keyed) Attempt(context.Context, any, *driver.Rules) (any, *driver.Outcome) {
	return nil, driver.Failed(errBoom)
}

func callKey(t *testing.T, p *rebound.Policy, key string) error {
	_, _, err := p.Engine().Call(t.Context(), keyed{}, key, driver.Mode{})
	return err
}

func TestAnAdaptersKeysHaveStateOfTheirOwn(t *testing.T) {
	p := rebound.MustParse("CB(minCalls:1, wait:1h)")
	for _, key := range []string{"a", "b", ""} {
		wantIs(t, callKey(t, p, key), errBoom)
		wantIs(t, callKey(t, p, key), rebound.ErrOpen)
	}
	wantIs(t, p.Run(t.Context(), succeed), rebound.ErrOpen) // the empty key is the policy's own
}

func TestEventsNameAnAdaptersKeyThoughThePolicyHasNoState(t *testing.T) {
	var keys []rebound.Key
	note := func(e rebound.Event) {
		if e.Kind == rebound.EventRetry {
			keys = append(keys, e.Key)
		}
	}
	observer := rebound.WithObserver(func(_ context.Context, e rebound.Event) { note(e) })
	for name, option := range map[string]rebound.Option{"an observer": observer, "OnRetry": rebound.OnRetry(note)} {
		keys = nil
		p := rebound.MustParse("RETRY(2, waitDuration:0, budget:none)", option)
		_, _, _ = callKey(t, p, "a"), p.For("a").Run(t.Context(), fail), callKey(t, p, "b")
		if len(keys) != 3 || keys[0] != keys[1] || keys[0] == keys[2] {
			t.Errorf("%s was given the keys %v", name, keys)
		}
	}
}

type answering struct{}

func (answering) Attempt(context.Context, any, *driver.Rules) (any, *driver.Outcome) {
	return "answer", nil
}

func TestAnAnswerThatIsNoStreamEndsItsCall(t *testing.T) {
	inBubble(t, "DEADLINE(1s) > BULKHEAD(1)", func(t *testing.T, r *rig) {
		for range 2 {
			if answer, _, err := r.Engine().Call(t.Context(), answering{}, nil, driver.Mode{}); answer != "answer" || err != nil {
				t.Error(answer, err)
			}
		}
		r.wantCount(rebound.EventCall, 2)
	})
}

// A streaming adapter has one answer, which stays open until the test ends it.
type streaming struct {
	answering
	listeners []func(*driver.Outcome)
}

func (s *streaming) OnEnd(_ any, f func(*driver.Outcome)) bool {
	s.listeners = append(s.listeners, f)
	return true
}

func (*streaming) Discard(_, _ any) {}

func (s *streaming) end(failure *driver.Outcome) {
	for _, f := range slices.Clone(s.listeners) {
		f(failure)
	}
}

func TestAStreamHoldsItsSlotAndIsReportedAsItEnds(t *testing.T) {
	for want, ending := range map[error]*driver.Outcome{nil: nil, errBoom: {Err: errBoom, Trouble: driver.Failing}} {
		inBubble(t, "BULKHEAD(1)", func(t *testing.T, r *rig) {
			s := &streaming{}
			_, _, _ = r.Engine().Call(t.Context(), s, nil, driver.Mode{})
			r.wantCount(rebound.EventCall, 0)
			wantIs(t, r.run(succeed), rebound.ErrBulkheadFull)
			s.end(ending)
			r.wantCount(rebound.EventCall, 2)
			wantIs(t, r.seen(rebound.EventCall)[1].Err, want)
			wantIs(t, r.run(succeed), nil)
		})
	}
}

func TestAHandlersCallOpensABreakerByItsOwnDeadlineButNotByItsCallers(t *testing.T) {
	for callersTime, want := range map[time.Duration]breaker.State{sec: breaker.Closed, time.Minute: breaker.Open} {
		inBubble(t, "DEADLINE(2s) > CB(minCalls:1, wait:1h)", func(t *testing.T, r *rig) {
			handler := driver.Await(within(t, callersTime), 0, false)
			defer handler.End()
			wantIs(t, r.Run(handler, hang), context.DeadlineExceeded)
			wantState(t, r.Policy, want)
		})
	}
}

func TestAStreamThatBreaksCountsAgainstItsBreaker(t *testing.T) {
	for trouble, want := range map[driver.Trouble]breaker.State{driver.Undiagnosed: breaker.Open, driver.Failing: breaker.Open, driver.Ours: breaker.Closed} {
		inBubble(t, "CB(minCalls:1, wait:1h)", func(t *testing.T, r *rig) {
			s := &streaming{}
			_, _, _ = r.Engine().Call(t.Context(), s, nil, driver.Mode{})
			wantState(t, r.Policy, breaker.Closed)
			s.end(&driver.Outcome{Err: errBoom, Trouble: trouble})
			wantState(t, r.Policy, want)
		})
	}
}

// A refusing adapter's one answer is a failure, and stays open.
type refusing struct{ streaming }

func (*refusing) Attempt(context.Context, any, *driver.Rules) (any, *driver.Outcome) {
	return "answer", driver.Failed(errBoom)
}

func TestABreakerHearsOfAFailureWhileItsAnswerIsStillOpen(t *testing.T) {
	inBubble(t, "CB(minCalls:1, wait:1h)", func(t *testing.T, r *rig) {
		_, _, _ = r.Engine().Call(t.Context(), &refusing{}, nil, driver.Mode{})
		wantState(t, r.Policy, breaker.Open)
	})
}

func TestEveryProbingBreakerOfAServerHearsThatTheAnswerHasBegun(t *testing.T) {
	inBubble(t, "CB(minCalls:1, wait:1s, halfOpen:1) > CB(minCalls:1, wait:2s, halfOpen:1)", func(t *testing.T, r *rig) {
		serve := func(server *driver.Server, handler adapterFunc) {
			_, _, _ = r.Engine().Call(t.Context(), handler, nil, driver.Mode{Server: server})
		}
		serve(&driver.Server{}, func() *driver.Outcome { return driver.Failed(errBoom) })
		wantState(t, r.Policy, breaker.Open)
		time.Sleep(2 * sec)
		server := &driver.Server{}
		serve(server, func() *driver.Outcome {
			server.Answered()
			wantState(t, r.Policy, breaker.Closed)
			return nil
		})
	})
}

func TestAPermanentErrorInDoubtIsReturnedWithoutGivingUp(t *testing.T) {
	inBubble(t, "RETRY(3)", func(t *testing.T, r *rig) {
		said := &driver.Outcome{Err: rebound.Permanent(errBoom), Helps: driver.Always, Effect: driver.Unknown}
		_, _, err := r.Engine().Call(t.Context(), adapterFunc(func() *driver.Outcome { return said }), nil, driver.Mode{})
		wantIs(t, err, errBoom, rebound.ErrOutcomeUnknown)
		r.wantCount(rebound.EventAttempt, 1)
		r.wantCount(rebound.EventGiveUp, 0)
	})
}

// The policy has no observer, since one would have every attempt timed.
func TestAnExpiryCountsAgainstABreakerOnlyIfTheAttemptTookLongerThanTheQueue(t *testing.T) {
	for limit, want := range map[time.Duration]breaker.State{3 * sec: breaker.Closed, 5 * sec: breaker.Open} {
		synctest.Test(t, func(t *testing.T) {
			p := rebound.MustParse("CB(minCalls:1, wait:1h) > LIMIT(1/2s)")
			wantIs(t, p.Run(t.Context(), succeed), nil)
			wantIs(t, p.Run(within(t, limit), hang), context.DeadlineExceeded)
			wantState(t, p, want)
		})
	}
}

// A lagging context's deadline has come, but its timer has not fired.
type lagging struct {
	context.Context
	at time.Time
}

func (l lagging) Deadline() (time.Time, bool) { return l.at, true }

func TestNoRetryStartsOnceTheDeadlineHasComeThoughTheContextHasNotEnded(t *testing.T) {
	inBubble(t, "RETRY(3, waitDuration:0)", func(t *testing.T, r *rig) {
		err := r.Run(lagging{t.Context(), r.began.Add(sec)}, func(context.Context) error { time.Sleep(sec); return errBoom })
		wantGaveUp(t, err, 1, rebound.ReasonDeadline)
	})
}

func TestAnAdapterIsToldWhetherItsContextOrThePolicyEndedTheRetries(t *testing.T) {
	for patience, want := range map[time.Duration]bool{500 * ms: true, time.Minute: false} {
		inBubble(t, "RETRY(2, waitDuration:1s)", func(t *testing.T, r *rig) {
			if _, interrupted, err := r.Engine().Call(cancelAfter(t, patience), keyed{}, "", driver.Mode{}); interrupted != want {
				t.Errorf("interrupted is %v after %v: %v", interrupted, time.Since(r.began), err)
			}
		})
	}
}
