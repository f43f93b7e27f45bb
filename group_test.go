package rebound_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
)

// A fleet is a Router whose endpoints are functions, named a, b and so on.
type fleet struct {
	group driver.Group
	serve []func(context.Context) error

	mu     sync.Mutex
	visits strings.Builder
}

func newFleet(r *rig, spread bool, serve ...func(context.Context) error) *fleet {
	return &fleet{group: r.Engine().Group(len(serve), spread), serve: serve}
}

func (*fleet) Reaches(any, int, *driver.Rules) bool { return true }
func (*fleet) KeyAt(_ any, at int) string           { return string(rune('a' + at)) }
func (*fleet) Route(_ any, at int) any              { return at }

func (*fleet) Overlap(request any, _ []string) (any, bool) { return request, true }

var errLocal, errDropped = errors.New("a bad certificate"), errors.New("no answer")

func (f *fleet) Attempt(ctx context.Context, request any, _ *driver.Rules) (any, *driver.Outcome) {
	f.mu.Lock()
	f.visits.WriteString(f.KeyAt(nil, request.(int)))
	f.mu.Unlock()
	switch err := f.serve[request.(int)](ctx); {
	case errors.Is(err, errLocal):
		return nil, &driver.Outcome{Err: err, Effect: driver.NoEffect, Trouble: driver.Failing, Local: true}
	case errors.Is(err, errDropped):
		return nil, &driver.Outcome{Err: err, Helps: driver.Always, Effect: driver.Unknown, Trouble: driver.Failing}
	case err != nil:
		return nil, driver.Failed(err)
	}
	return nil, nil
}

func (f *fleet) call(ctx context.Context) error {
	_, _, err := f.group.Call(ctx, f, nil, driver.Mode{})
	return err
}

// visited returns the endpoints of the attempts since it was last called.
func (f *fleet) visited() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.visits.Reset()
	return f.visits.String()
}

func asks(wait time.Duration) func(context.Context) error {
	return failWith(rebound.RetryAfter(errBoom, wait))
}

func TestWhereAndWhenAGroupSendsEachAttempt(t *testing.T) {
	type fns = []func(context.Context) error
	for _, c := range []struct {
		line, open string
		serve      fns
		visits     string
		took       time.Duration
		err        error
	}{
		{"RETRY(3)", "", fns{succeed, succeed}, "a", 0, nil},
		{"RETRY(3)", "", fns{fail, fail, succeed}, "abc", 0, nil},
		{"RETRY(5)", "", fns{fail, fail}, "ababa", 3 * sec, errBoom},
		{"CB(50%)", "", fns{fail, succeed}, "a", 0, errBoom},
		{"RETRY(3)", "", fns{failWith(rebound.Unknown(errBoom)), succeed}, "a", 0, rebound.ErrOutcomeUnknown},
		{"RETRY(3)", "", fns{failWith(rebound.Permanent(errBoom)), succeed}, "a", 0, errBoom},
		// A wait binds only the endpoint that asked for it.
		{"RETRY(3)", "", fns{asks(time.Hour), succeed}, "ab", 0, nil},
		{"RETRY(5)", "", fns{asks(time.Hour), fail}, "abbbb", 3 * sec, errBoom},
		{"DEADLINE(10s) > RETRY(3)", "", fns{asks(20 * sec), fail}, "abb", sec, errBoom},
		{"RETRY(3)", "", fns{asks(20 * sec), fail}, "aba", 20 * sec, errBoom},
		{"RETRY(3)", "", fns{asks(5 * sec), asks(20 * sec)}, "aba", 5 * sec, errBoom},
		{"RETRY(3)", "", fns{asks(time.Hour), asks(time.Hour)}, "ab", 0, errBoom},
		{"RETRY(2) > CB(50%)", "b", fns{asks(5 * sec), succeed}, "aa", 5 * sec, errBoom},
		// What no retry would mend at one endpoint does not stop the others.
		{"RETRY(4)", "", fns{failWith(errLocal), fail}, "abbb", 2 * sec, errBoom},
		{"RETRY(4)", "", fns{failWith(errLocal), failWith(errLocal)}, "ab", 0, errLocal},
		// An open breaker is passed over, wherever it stands, at no cost in attempts.
		{"CB(50%)", "a", fns{succeed, succeed}, "b", 0, nil},
		{"CB(50%) > RETRY(2)", "a", fns{succeed, fail, succeed}, "bc", 0, nil},
		{"RETRY(2) > CB(50%) > HEDGE(1s)", "b", fns{fail, succeed, succeed}, "ac", 0, nil},
		{"RETRY(3) > CB(50%)", "ab", fns{succeed, succeed}, "", 0, rebound.ErrOpen},
		{"HEDGE(1s)", "", fns{hang, succeed}, "ab", sec, nil},
		{"TIMEOUT(2s) > RETRY(2)", "", fns{hang, succeed}, "ab", 2 * sec, nil},
		{"RETRY(2) > DEADLINE(2s) > LIMIT(1/s)", "", fns{hang, succeed}, "ab", 2 * sec, nil},
		{"DEADLINE(2s) > RETRY(2)", "", fns{hang, succeed}, "a", 2 * sec, rebound.ErrTimeout},
	} {
		inBubble(t, c.line, func(t *testing.T, r *rig) {
			for _, name := range c.open {
				r.For(string(name)).ForceOpen()
			}
			f := newFleet(r, false, c.serve...)
			err := f.call(t.Context())
			if visits := f.visited(); !errors.Is(err, c.err) || visits != c.visits || time.Since(r.began) != c.took {
				t.Errorf("%s went to %q, and not %q, in %v: %v", c.line, visits, c.visits, time.Since(r.began), err)
			}
		})
	}
}

func TestEachEndpointHasItsOwnGates(t *testing.T) {
	inBubble(t, "LIMIT(2/h, maxWait:0) > RETRY(2) > CB(minCalls:1, wait:1h)", func(t *testing.T, r *rig) {
		f := newFleet(r, false, fail, succeed, succeed)
		if lost := offer(5, sec, func(int) error { return f.call(t.Context()) }); lost != 1 || f.visited() != "abbcc" {
			t.Errorf("%d calls were lost", lost)
		}
		wantState(t, r.For("a"), breaker.Open)
		wantState(t, r.For("b"), breaker.Closed)
	})
}

func TestASpareThatRefusesCostsNoAttempt(t *testing.T) {
	inBubble(t, "RETRY(2) > LIMIT(1/s, maxWait:0)", func(t *testing.T, r *rig) {
		f := newFleet(r, false, outage(0, 0, sec), succeed)
		wantIs(t, r.For("b").Run(t.Context(), succeed), nil)
		wantIs(t, f.call(t.Context()), nil)
		r.wantWaits(0, sec)
	})
}

func TestADeadEndpointCostsNoCallAndIsUsedAgain(t *testing.T) {
	for _, line := range []string{headline, rebound.Default().String(), "RETRY(2, budget:1%, reserve:1)"} {
		inBubble(t, line, func(t *testing.T, r *rig) {
			f := newFleet(r, false, outage(ms, sec, 20*sec), work(5*sec/2))
			call := func(int) error { return f.call(t.Context()) }
			lost := offer(200, 10*ms, call)
			f.visited()
			lost += offer(1500, 10*ms, call)
			during := strings.Count(f.visited(), "a")
			lost += offer(100, 100*ms, call)
			f.visited()
			lost += offer(10, 10*ms, call)
			if after := f.visited(); lost > 0 || during > 10 || after != "aaaaaaaaaa" {
				t.Errorf("%s lost %d calls, tried the dead one %d times, and then went to %s", line, lost, during, after)
			}
		})
	}
}

func TestEndpointsThatAreAllDeadGetNoStorm(t *testing.T) {
	inBubble(t, rebound.Default().String(), func(t *testing.T, r *rig) {
		f := newFleet(r, false, fail, fail, fail)
		offer(3000, 10*ms, func(int) error { return f.call(t.Context()) })
		if attempts := len(f.visited()); attempts > 3150 {
			t.Errorf("3,000 calls made %d attempts", attempts)
		}
	})
}

func TestAFewFailuresDoNotMoveTheLoad(t *testing.T) {
	inBubble(t, "RETRY(2)", func(t *testing.T, r *rig) {
		chance := rand.New(rand.NewPCG(1, 1))
		f := newFleet(r, false, func(context.Context) error {
			if chance.IntN(10) == 0 {
				return errBoom
			}
			return nil
		}, succeed)
		for range 2000 {
			wantIs(t, f.call(t.Context()), nil)
		}
		if moved := strings.Count(f.visited(), "b"); moved > 240 {
			t.Errorf("%d of 2,000 calls went to the second", moved)
		}
	})
}

func TestAnEndpointThatLosesSomeWritesIsAvoided(t *testing.T) {
	inBubble(t, "RETRY(2)", func(t *testing.T, r *rig) {
		var calls atomic.Int32
		f := newFleet(r, false, func(context.Context) error {
			if time.Sleep(25 * ms); calls.Add(1)%5 == 0 {
				return errDropped
			}
			return nil
		}, succeed)
		lost := offer(6000, 10*ms, func(int) error { return f.call(t.Context()) })
		if lost > 30 {
			t.Errorf("%d writes were lost, and with that endpoint alone 1,200 are", lost)
		}
	})
}

func TestAFlakyEndpointIsBetterThanAFrozenOne(t *testing.T) {
	inBubble(t, "TIMEOUT(3s)", func(t *testing.T, r *rig) {
		var calls atomic.Int32
		f := newFleet(r, false, hang, func(context.Context) error {
			if calls.Add(1)%5 == 0 {
				return errDropped
			}
			return nil
		})
		call := func(int) error { return f.call(t.Context()) }
		offer(100, 50*ms, call)
		f.visited()
		offer(1000, 10*ms, call)
		if frozen := strings.Count(f.visited(), "a"); frozen > 5 {
			t.Errorf("%d calls went to the frozen one", frozen)
		}
	})
}

func TestARehearsalLeavesTheEndpointsHealthy(t *testing.T) {
	inBubble(t, "RETRY(2)", func(t *testing.T, r *rig) {
		f := newFleet(r, false, succeed, succeed)
		drill := f.group.Under(rebound.MustParse("FAULT(100%)").Engine())
		for range 10 {
			_, _, err := drill.Call(t.Context(), f, nil, driver.Mode{})
			wantIs(t, err, rebound.ErrInjected)
		}
		if err := f.call(t.Context()); err != nil || f.visited() != "a" {
			t.Error(err)
		}
	})
}

func TestAThrottledEndpointIsLeftAloneForItsWait(t *testing.T) {
	inBubble(t, "RETRY(2)", func(t *testing.T, r *rig) {
		f := newFleet(r, false, asks(2500*ms), succeed)
		if offer(4, sec, func(int) error { return f.call(t.Context()) }); f.visited() != "abbbab" {
			t.Error("it was not")
		}
	})
}

func TestAnEndpointThatHedgesKeepOvertakingIsAvoided(t *testing.T) {
	inBubble(t, "HEDGE(50ms)", func(t *testing.T, r *rig) {
		f := newFleet(r, false, work(5*sec), work(10*ms))
		slow := offer(1000, 20*ms, func(int) error { return f.call(within(t, sec)) })
		if slow > 0 {
			t.Errorf("%d calls waited for the slow one", slow)
		}
	})
}

func TestSpreadingGoesByCallsInFlight(t *testing.T) {
	inBubble(t, "RETRY(2)", func(t *testing.T, r *rig) {
		f := newFleet(r, true, succeed, succeed, succeed)
		if offer(6, ms, func(int) error { return f.call(t.Context()) }); f.visited() != "abcabc" {
			t.Error("equals did not take turns")
		}
		f = newFleet(r, true, work(100*ms), work(sec), fail)
		lost := offer(1100, 10*ms, func(int) error { return f.call(t.Context()) })
		visits := f.visited()
		if slow, dead := strings.Count(visits, "b"), strings.Count(visits, "c"); lost > 0 || slow < 70 || slow > 130 || dead > 20 {
			t.Errorf("%d were lost; the slow one got %d, and the dead one %d", lost, slow, dead)
		}
	})
}

func TestAnEndlessLoopKeepsItsEndpointsThroughAnUpdate(t *testing.T) {
	inBubble(t, "RETRY(forever)", func(t *testing.T, r *rig) {
		f := newFleet(r, false, fail, outage(0, 0, 10*sec))
		time.AfterFunc(2500*ms, func() { r.update("RETRY(forever, waitDuration:4s) > CB(minCalls:99)") })
		wantIs(t, f.call(t.Context()), nil)
		if visits := f.visited(); !strings.HasPrefix(visits, "ababa") || !strings.HasSuffix(visits, "b") || r.waits()[4] != 4*sec {
			t.Error(visits, r.waits())
		}
	})
}

func TestAPanicAtAnEndpointReleasesIt(t *testing.T) {
	inBubble(t, "BULKHEAD(1)", func(t *testing.T, r *rig) {
		f := newFleet(r, true, func(context.Context) error { panic("boom") }, succeed)
		for range 4 {
			panics(func() { _ = f.call(t.Context()) })
		}
		if visits := f.visited(); visits != "abab" {
			t.Error(visits)
		}
	})
}
