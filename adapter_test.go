package rebound_test

import (
	"context"
	"slices"
	"testing"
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
