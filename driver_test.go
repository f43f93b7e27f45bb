package rebound_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/ratelimit"
)

// A ledger is a gate that admits every call, and notes how each left.
type ledger struct {
	entered   int
	failures  []*driver.Outcome
	latencies []time.Duration
}

func (l *ledger) Enter(context.Context, driver.Call) (driver.Ticket, driver.Notice, error) {
	l.entered++
	return driver.Ticket{}, nil, nil
}

func (l *ledger) Leave(_ driver.Ticket, failure *driver.Outcome, latency time.Duration) driver.Notice {
	l.failures, l.latencies = append(l.failures, failure), append(l.latencies, latency)
	return nil
}

func (l *ledger) step() rebound.Option {
	return rebound.WithSteps(driver.Step{Name: "LEDGER", New: func(driver.Args, driver.Gate) driver.Gate { return l }})
}

func TestAGateHearsOfEachAttemptOnceWithItsTroubleAndLatency(t *testing.T) {
	l := &ledger{}
	inBubble(t, "TIMEOUT(1s) > RETRY(2) > LEDGER > LIMIT(1/min)", func(t *testing.T, r *rig) {
		_ = r.run(hang)
		_ = r.run(func(context.Context) error { time.Sleep(30 * ms); return nil })
		panics(func() { _ = r.run(func(context.Context) error { panic("boom") }) })
		if l.entered != 4 || len(l.failures) != 4 {
			t.Fatalf("%d entered and %d left", l.entered, len(l.failures))
		}
		if l.failures[1].Trouble != driver.Failing || l.failures[2] != nil || l.failures[3].Trouble != driver.Ours {
			t.Errorf("%+v, %+v, %+v", l.failures[1], l.failures[2], l.failures[3])
		}
		if l.latencies[1] != sec || l.latencies[2] != 30*ms {
			t.Errorf("the latencies %v hold time in the limiter's queue", l.latencies)
		}
	}, l.step())
}

func TestAStepOfOnesOwnIsCheckedAsTheOthersAre(t *testing.T) {
	gate := func(driver.Args, driver.Gate) driver.Gate { return &ledger{} }
	quota := driver.Step{Name: "QUOTA", New: gate, Keys: []driver.Key{{Name: "calls"}, {Name: "per", Type: driver.Duration, Default: "1h"}}}
	for _, c := range []struct {
		step       driver.Step
		line, want string
	}{
		{quota, "quota(per:1min, calls:5)", "QUOTA(5, per:1m)"},
		{quota, "QUOTA", "QUOTA needs its calls"},
		{quota, "QUOTA(5, pre:1s)", "column 10: QUOTA has no key \"pre\"; did you mean per?"},
		{quota, "QUOTE(5)", "did you mean QUOTA?"},
		{driver.Step{Name: "RETRY", New: gate}, "RETRY", "has the name of another"},
		{driver.Step{Name: "mine", New: gate}, "RETRY", "capital letters"},
		{driver.Step{Name: "MINE"}, "RETRY", "no New function"},
		{driver.Step{Name: "MINE", New: gate, Keys: []driver.Key{{Name: "n", Default: "x"}}}, "RETRY", "bad Default for n"},
	} {
		p, err := rebound.Parse(c.line, rebound.WithSteps(c.step))
		if err != nil && !strings.Contains(err.Error(), c.want) || err == nil && p.String() != c.want {
			t.Errorf("%s: %v, want %s", c.line, err, c.want)
		}
	}
	if _, err := rebound.Parse("QUOTA(5)"); err == nil {
		t.Error("the step reached a policy that was not given it")
	}
}

type adapterFunc func() *driver.Outcome

func (f adapterFunc) Attempt(context.Context, any, *driver.Rules) (any, *driver.Outcome) {
	return nil, f()
}

func TestAnOutcomesAnswersAreActedOnSeparately(t *testing.T) {
	for name, c := range map[string]struct {
		said            driver.Outcome
		attempts        int
		unknown, opened bool
	}{
		"only an error": {driver.Outcome{}, 1, true, true},
		"never left":    {driver.Outcome{Helps: driver.Always, Effect: driver.NoEffect, Trouble: driver.Failing}, 3, false, true},
		"in doubt":      {driver.Outcome{Helps: driver.Always, Trouble: driver.Failing}, 1, true, true},
		"under a key":   {driver.Outcome{Helps: driver.Always, Permits: driver.Always, Trouble: driver.Failing}, 3, true, true},
		"throttled":     {driver.Outcome{Helps: driver.Always, Effect: driver.NoEffect, Trouble: driver.Throttling}, 3, false, false},
		"a plain no":    {driver.Outcome{Effect: driver.Repeatable, Trouble: driver.Nobody}, 1, false, false},
		"a spent body":  {driver.Outcome{Helps: driver.Always, Effect: driver.NoEffect, Spent: true, Trouble: driver.Ours}, 1, false, false},
	} {
		inBubble(t, "CB(minCalls:1) > RETRY(3)", func(t *testing.T, r *rig) {
			attempts := 0
			c.said.Err = errBoom
			_, _, err := r.Engine().Call(t.Context(), adapterFunc(func() *driver.Outcome { attempts++; return &c.said }), nil, driver.Mode{})
			unknown, opened := errors.Is(err, rebound.ErrOutcomeUnknown), len(r.seen(rebound.EventBreakerChange)) > 0
			if attempts != c.attempts || unknown != c.unknown || opened != c.opened || !errors.Is(err, errBoom) {
				t.Errorf("%s: %v after %d attempts; opened: %v", name, err, attempts, opened)
			}
		})
	}
}

func TestANilPolicyCostsNoAllocation(t *testing.T) {
	var p *rebound.Policy
	if n := testing.AllocsPerRun(100, func() { _ = p.Run(t.Context(), succeed) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestOddSettingsGiveAnErrorOrTheirPlainMeaning(t *testing.T) {
	if _, err := rebound.New([]rebound.Step{rebound.Deadline{Duration: sec}, (*rebound.Retry)(nil)}); err == nil || !strings.Contains(err.Error(), "step 2: it is nil") {
		t.Error(err)
	}
	if p, err := rebound.New([]rebound.Step{rebound.Bulkhead{MaxConcurrent: 2, MaxWait: rebound.None}}); err != nil || p.String() != "BULKHEAD(2)" {
		t.Error(p, err)
	}
}

func TestACostAboveTheBurstNamesTheNumbersAndTheStep(t *testing.T) {
	err := rebound.MustParse("LIMIT(50/s, burst:20)").Run(rebound.WithCost(t.Context(), 33), succeed)
	wantIs(t, err, ratelimit.ErrTooLarge, rebound.ErrRejected)
	for _, want := range []string{"33", "20", "LIMIT(50/s"} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("%v lacks %s", err, want)
		}
	}
}
