package rebound_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
)

// traffic offers calls to a service that fails for a while. It returns how each ended, and those that were reported as refused.
func traffic(t *testing.T, line string, cost int) (endings []string, refusals []int) {
	type number struct{}
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		began, service := time.Now(), outage(95*ms, sec+5*ms, sec)
		p := rebound.MustParse(line, rebound.WithObserver(func(ctx context.Context, e rebound.Event) {
			if mu.Lock(); e.Kind == rebound.EventRefusal && e.Shadow == strings.Contains(line, "shadow") && errors.Is(e.Err, rebound.ErrRejected) {
				refusals = append(refusals, ctx.Value(number{}).(int))
			}
			mu.Unlock()
		}))
		endings = make([]string, 400)
		offer(len(endings), 10*ms, func(i int) error {
			ctx := context.WithValue(t.Context(), number{}, i)
			if cost > 0 {
				ctx = rebound.WithCost(ctx, cost)
			}
			err := p.Run(ctx, service)
			endings[i] = fmt.Sprint(time.Since(began), err)
			return err
		})
	})
	slices.Sort(refusals)
	return endings, refusals
}

func TestAShadowChangesNoCallAndReportsTheRefusalsOfTheRealStep(t *testing.T) {
	plain, _ := traffic(t, "TIMEOUT(1h)", 0)
	for _, c := range []struct {
		step  string
		cost  int
		exact bool // all the refusals, and not only the first
	}{
		{"CB(50%", 0, true},
		{"LIMIT(30/s, maxWait:0", 0, true},
		{"LIMIT(30/s, maxWait:500ms", 0, true},
		{"LIMIT(33/s, algorithm:sliding, maxWait:0", 3, true},
		{"LIMIT(90/s, maxWait:205ms", 3, false},
		{"BULKHEAD(4", 0, true},
		{"BULKHEAD(4, queue:3", 0, false},
		{"BULKHEAD(auto, max:4, queue:0", 0, true},
	} {
		_, want := traffic(t, c.step+")", c.cost)
		endings, got := traffic(t, c.step+", shadow:true)", c.cost)
		if !slices.Equal(endings, plain) {
			t.Errorf("%s) changed some call", c.step)
		}
		if len(got) == 0 || len(want) == 0 || got[0] != want[0] || c.exact && !slices.Equal(got, want) {
			t.Errorf("%s) reported the refusals of\n%v, and not\n%v", c.step, got, want)
		}
	}
}

func TestAShadowReportsTheWaitsThatItSpares(t *testing.T) {
	for _, line := range []string{"LIMIT(1/s, shadow:true)", "LIMIT(auto, max:1/s, shadow:true)"} {
		inBubble(t, line, func(t *testing.T, r *rig) {
			r.repeat(2, succeed)
			waits := r.seen(rebound.EventWait)
			if r.wantElapsed(0); len(waits) != 1 || !waits[0].Shadow || waits[0].Delay.Round(100*ms) != sec || waits[0].Line != line {
				t.Errorf("%s: %+v", line, waits)
			}
		})
	}
}

func TestTakingTheShadowOffKeepsTheState(t *testing.T) {
	for step, want := range map[string]error{"CB(minCalls:2, wait:1h": rebound.ErrOpen, "LIMIT(3/h, maxWait:0": rebound.ErrRateLimited, "BULKHEAD(1": rebound.ErrBulkheadFull} {
		inBubble(t, step+", shadow:true)", func(t *testing.T, r *rig) {
			var running sync.WaitGroup
			defer running.Wait()
			r.repeat(2, fail)
			running.Go(func() { r.repeat(1, work(sec)) })
			synctest.Wait()
			wantIs(t, r.run(succeed), nil)
			for _, e := range r.seen(rebound.EventBreakerChange) {
				if !e.Shadow {
					t.Errorf("%+v is not marked", e)
				}
			}
			r.update(step + ")")
			wantIs(t, r.run(succeed), want)
		})
	}
}

func TestAShadowedBreakerMovesNoCallToAnotherEndpoint(t *testing.T) {
	inBubble(t, "RETRY(2) > CB(50%, shadow:true)", func(t *testing.T, r *rig) {
		r.ForceOpen()
		f := newFleet(r, false, fail, succeed)
		if err := f.call(t.Context()); err != nil || f.visited() != "ab" {
			t.Error(err)
		}
		r.wantElapsed(0)
	})
}

func TestForceInALineIsASwitchForEveryKey(t *testing.T) {
	inBubble(t, "CB(minCalls:1)", func(t *testing.T, r *rig) {
		ctx, old, fresh := t.Context(), r.For("old"), r.For("new")
		wantIs(t, old.Run(ctx, succeed), nil)
		r.update("CB(minCalls:1, force:open)")
		wantState(t, fresh, breaker.ForcedOpen)
		for _, p := range []*rebound.Policy{r.Policy, old, fresh, r.For("past the cap")} {
			wantIs(t, p.Run(ctx, succeed), rebound.ErrOpen)
		}
		r.wantCount(rebound.EventBreakerChange, 2)

		old.ForceClosed() // whoever is on call has the last word
		wantIs(t, old.Run(ctx, succeed), nil)
		old.ResetBreaker()
		wantState(t, old, breaker.ForcedOpen)

		r.update("CB(minCalls:1, force:closed)")
		r.repeat(9, fail)
		wantState(t, r.Policy, breaker.ForcedClosed)
		r.update("CB(minCalls:1)")
		wantIs(t, fresh.Run(ctx, succeed), nil)
		r.repeat(1, fail)
		wantState(t, r.Policy, breaker.Open)
	}, rebound.WithMaxKeys(2))
	wantIs(t, rebound.MustParse("CB(force:open)").Run(t.Context(), succeed), rebound.ErrOpen)
}

func TestAFaultFailsItsShareWithNoCall(t *testing.T) {
	eachDo(t, "FAULT(20%, status:503)", func(t *testing.T, r *rig, do doer) {
		calls, failed := 0, 0
		for range 2000 {
			_, err := do(t.Context(), r.Policy, func(context.Context) (int, error) { calls++; return 0, nil })
			if errors.Is(err, rebound.ErrInjected) && !errors.Is(err, rebound.ErrRejected) && !errors.Is(err, rebound.ErrOutcomeUnknown) {
				failed++
			}
		}
		if r.wantCount(rebound.EventFault, failed); calls+failed != 2000 || failed < 350 || failed > 450 {
			t.Errorf("%d calls, and %d failures", calls, failed)
		}
		for _, e := range slices.Concat(r.seen(rebound.EventAttempt), r.seen(rebound.EventCall)) {
			if e.Injected != (e.Err != nil) {
				t.Fatalf("%+v", e)
			}
		}
	}, rebound.WithSeed(1))
}

func TestAFaultIsSeenByTheStepsAroundIt(t *testing.T) {
	for _, c := range []struct {
		line     string
		took     time.Duration
		err      error
		attempts int
		state    breaker.State
	}{
		{"RETRY(3) > CB(minCalls:3) > FAULT(100%)", 2 * sec, rebound.ErrInjected, 3, breaker.Open},
		{"FAULT(100%) > RETRY(3) > CB(minCalls:1)", 0, rebound.ErrInjected, 1, breaker.Closed},
		{"FAULT(0%)", 100 * ms, nil, 1, breaker.Closed},
		{"FAULT(100%, delay:1s)", 1100 * ms, nil, 1, breaker.Closed},
		{"FAULT(100%, delay:1s) > FAULT(100%, delay:2s, status:500)", 3 * sec, rebound.ErrInjected, 1, breaker.Closed},
		{"CB(minCalls:1, slowCall:1s) > FAULT(100%, delay:1s)", 1100 * ms, nil, 1, breaker.Open},
		{"TIMEOUT(1s) > CB(minCalls:1) > FAULT(100%, delay:5s)", sec, rebound.ErrTimeout, 1, breaker.Open},
		{"TIMEOUT(1s) > FAULT(100%, delay:950ms)", sec, rebound.ErrTimeout, 1, breaker.Closed},
	} {
		inBubble(t, c.line, func(t *testing.T, r *rig) {
			wantIs(t, r.run(work(100*ms)), c.err)
			r.wantElapsed(c.took)
			r.wantCount(rebound.EventAttempt, c.attempts)
			wantState(t, r.Policy, c.state)
		})
	}
}

func TestASnapshotShowsEveryStepAndChangesNothing(t *testing.T) {
	inBubble(t, "RETRY(2, waitDuration:0, budget:10%) > CB(minCalls:4, wait:1m) > BULKHEAD(1, queue:5) > LIMIT(10/h)", func(t *testing.T, r *rig) {
		var callers sync.WaitGroup
		defer callers.Wait()
		for range 3 {
			callers.Go(func() { _ = r.For("busy").Run(t.Context(), work(sec)) })
		}
		for _, key := range []string{"down", "down", "secret token"} {
			_ = r.For("eu").For(key).Run(t.Context(), fail)
		}
		synctest.Wait()
		all, got := r.Snapshot(), map[string]string{}
		for _, s := range all {
			text := fmt.Sprint(s.State)
			for i, b := range s.Breakers {
				text += fmt.Sprintf(" %v %d/%d %v, %d left, %d+%d, budget %v", b.State, b.Failures, b.Calls, max(time.Until(b.ReopensAt), 0),
					s.Limiters[i].Remaining, s.Bulkheads[i].Running, s.Bulkheads[i].Waiting, s.Budgets[i].Left)
			}
			got[strings.Join(s.Key.Path(), "/")] = text
		}
		want := map[string]string{
			"":                "open closed 0/0 0s, 10 left, 0+0, budget 20",
			"busy":            "closed closed 0/3 0s, 9 left, 1+2, budget 20",
			"eu":              "open",
			"eu/down":         "open open 0/0 1m0s, 6 left, 0+0, budget 18",
			"eu/secret token": "closed closed 2/2 0s, 8 left, 0+0, budget 19",
		}
		if !reflect.DeepEqual(got, want) || all[0].Key.Path() != nil || strings.Contains(fmt.Sprintf("%v %+v %#v", all, all, all), "secret") {
			t.Errorf("%q", got)
		}
		if len(r.For("nobody").Snapshot()) != 0 || len(r.Snapshot()) != len(all) || len(r.For("eu").Snapshot()) != 3 {
			t.Error("reading made state, or read the wrong keys")
		}
	})
}

func TestAKeyWithNoCallsReportsTheWorstBeneathIt(t *testing.T) {
	inBubble(t, "CB(minCalls:1)", func(t *testing.T, r *rig) {
		r.For("lax").ForceClosed()
		for i := range 5 {
			_ = r.For("a").For(strconv.Itoa(i)).Run(t.Context(), succeed)
		}
		wantState(t, r.Policy, breaker.Closed)
		_ = r.For("a").For("down").Run(t.Context(), fail)
		wantState(t, r.Policy, breaker.Open)
		wantState(t, r.For("a"), breaker.Open)
		wantState(t, r.For("b"), breaker.Closed)
		time.Sleep(time.Hour) // nobody calls it any more
		wantState(t, r.Policy, breaker.Closed)
		r.For("b").ForceOpen()
		wantState(t, r.Policy, breaker.ForcedOpen)
		wantIs(t, r.run(succeed), nil)
		wantState(t, r.Policy, breaker.Closed)
	})
}
