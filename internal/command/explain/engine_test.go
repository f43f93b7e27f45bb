package explain_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/builtin/randomline"
	"github.com/rebound-go/rebound/internal/engine"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/virtual"
)

type run struct{ attempts, ms float64 }

const mostAttempts = 2000 // a run is cancelled here, since it may have no end

// A script is one call in virtual time, whose attempts all fail.
type script struct {
	attempt func() float64 // how much of its time limit an attempt uses
	wait    func() float64 // where in its range a wait falls
	skip    func() bool    // whether a step declines to retry, as if a status were not in its list
	closed  bool           // breakers stay closed, as other calls' successes would keep them
	timing  bool           // it keeps TIMEOUT itself, as the HTTP client does
	blip    bool           // just before it, one call succeeds and others fail, so that it finds a breaker newly open

	world  *seam.World
	caller seam.Bounded
	run
}

func (s *script) Attempt(ctx context.Context, _ any, rules *driver.Rules) (any, *driver.Outcome) {
	if s.attempts++; s.attempts == mostAttempts {
		s.caller.End()
	}
	limit := time.Hour
	if at, ok := ctx.Deadline(); ok {
		limit = s.world.Until(at)
	}
	if s.timing && rules.Timeout > 0 {
		limit = min(limit, rules.Timeout)
	}
	_ = s.world.Wait(ctx, time.Duration(s.attempt()*float64(limit)), nil)
	helps := func(*driver.Retry) bool { return s.skip == nil || !s.skip() }
	return nil, &driver.Outcome{Err: errors.New("failed"), Helps: helps, Effect: driver.Repeatable, Trouble: driver.Failing}
}

func (s *script) play(line string) run {
	clock := virtual.New()
	p := rebound.MustParse(line, func(o *engine.Options) {
		o.Virtual, o.Chance = clock, func() float64 { return min(s.wait(), 1-1e-12) }
	})
	s.world = (*engine.Policy)(p).World()
	if s.closed {
		p.ForceClosed()
	}
	clock.Run(func() {
		s.caller = s.world.WithCancel(context.Background())
		if s.blip {
			_ = p.Run(s.caller, func(context.Context) error { return nil })
			for range 3 {
				s.world.Go(func() { _ = p.Run(s.caller, func(context.Context) error { return errors.New("failed") }) })
			}
			_ = s.world.Wait(s.caller, time.Millisecond, nil)
		}
		began := clock.Elapsed()
		_, _, _ = p.Engine().Call(s.caller, s, nil, driver.Mode{OwnTimeout: s.timing})
		s.ms = float64(clock.Elapsed()-began) / 1e6
		s.caller.End()
	})
	return s.run
}

// worst searches for the longest run, until it is within 1% of the goal. Slower is
// not always longer, since it can leave no room for the last wait. So it looks
// closely wherever the number of attempts drops.
func worst(line string, goal float64) (most run) {
	for seed := uint64(0); seed < 3000 && (seed == 0 || most.ms < 0.99*goal); seed++ {
		try := func(share float64) run {
			rng := rand.New(rand.NewPCG(seed, 0))
			s := script{closed: true, attempt: func() float64 { return max(share, float64(seed%2)) }, wait: func() float64 { return share }}
			if seed > 1 {
				s.skip = func() bool { return rng.IntN(2+int(seed%7)) == 0 }
			}
			if seed%4 == 3 { // an attempt that ends just short of resetAfter lengthens the next wait
				s.attempt = func() float64 { return 1 - 0.001*float64(rng.IntN(2)) }
			}
			r := s.play(line)
			most = run{max(most.attempts, r.attempts), max(most.ms, r.ms)}
			return r
		}
		const steps = 8
		for i, before := 0.0, try(0); i < steps; i++ {
			lo, hi := i/steps, (i+1)/steps
			after := try(hi)
			for n := 0; n < 14 && after.attempts < before.attempts; n++ {
				if mid := (lo + hi) / 2; try(mid).attempts > after.attempts {
					lo = mid
				} else {
					hi = mid
				}
			}
			before = after
		}
	}
	return most
}

func bounds(t *testing.T, line string) run {
	r, bound := report(t, line), run{math.Inf(1), math.Inf(1)}
	if r.MaxAttempts != nil {
		bound.attempts = *r.MaxAttempts
	}
	if r.WorstCaseMs != nil {
		bound.ms = *r.WorstCaseMs
	}
	return bound
}

func randomLine(rng *rand.Rand) string {
	steps, _ := builtin.Parse([]string{"", "", "DEADLINE(7s) > ", "TIMEOUT(300ms) > ", "DEADLINE(9s) > TIMEOUT(50ms) > "}[rng.IntN(5)] + randomline.Line(rng))
	return steps.String()
}

func TestNoRunGoesPastWhatExplainSays(t *testing.T) {
	rng := rand.New(rand.NewPCG(6, 6))
	draw := func() float64 { return []float64{0, 1, rng.Float64()}[rng.IntN(3)] }
	for range 400 {
		line := randomLine(rng)
		bound := bounds(t, line)
		for i := 0; i < 12 && min(bound.attempts, bound.ms) < math.Inf(1); i++ {
			s := script{attempt: draw, wait: draw, closed: i%2 == 0, timing: i%3 == 0, skip: func() bool { return rng.IntN(12) < i/4 }}
			if r := s.play(line); r.attempts > bound.attempts || r.ms > bound.ms+1e-6 {
				t.Fatalf("%s: a run of %+v, but explain says %+v", line, r, bound)
			}
		}
	}
}

func TestAScriptedRunComesWithinOnePercentOfWhatExplainSays(t *testing.T) {
	rng, tried := rand.New(rand.NewPCG(7, 7)), 0
	// A lone call cannot refill a budget, as other calls' successes would.
	reserve := regexp.MustCompile(`(budget:[\d.]+%)(, reserve:\d+)?`)
	waitsOut := regexp.MustCompile(`forever([^)]*budget:\d|.*CB)`)
	alone := regexp.MustCompile(`^((TIMEOUT|DEADLINE|RETRY|CB)(\([^)]*\))?( > |$))+$`) // the next test has the steps that need other calls
	for range 1500 {
		line := reserve.ReplaceAllString(randomLine(rng), "$1, reserve:999999")
		bound := bounds(t, line)
		// How long RETRY(forever) waits out a refusal or a budget is up to other calls.
		if math.IsInf(bound.ms, 1) || waitsOut.MatchString(line) || strings.Contains(line, "force:open") || !alone.MatchString(line) {
			continue
		}
		got := worst(line, bound.ms)
		if got.attempts == mostAttempts {
			continue
		}
		// Under a DEADLINE, the count for nested or resetting retries is a ceiling.
		exact := !strings.Contains(line, "DEADLINE") || strings.Count(line, "RETRY") == 1 && !strings.Contains(line, "resetAfter")
		if tried++; got.ms < 0.99*bound.ms || got.ms > bound.ms+1e-6 || got.attempts > bound.attempts || exact && got.attempts != bound.attempts {
			t.Errorf("%s: the worst run is %+v, but explain says %+v", line, got, bound)
		}
	}
	if tried < 300 {
		t.Errorf("only %d policies were bounded", tried)
	}
}

// crowd makes calls at once that each fail when their time is up, and returns the
// most attempts and the longest time of any.
func crowd(line string, calls int) (most run) {
	clock := virtual.New()
	p := rebound.MustParse(line, func(o *engine.Options) { o.Virtual = clock })
	world := (*engine.Policy)(p).World()
	clock.Run(func() {
		for range calls {
			world.Go(func() {
				ctx := world.WithCancel(context.Background())
				defer ctx.End()
				attempts := 0.0
				_, _ = rebound.DoConcurrent(ctx, p, func(attempt context.Context) (int, error) {
					if attempts++; attempts == mostAttempts {
						ctx.End()
					}
					return 0, world.Wait(attempt, seam.Forever, nil)
				})
				most = run{max(most.attempts, attempts), max(most.ms, float64(clock.Elapsed())/1e6)}
			})
		}
	})
	return most
}

func TestExplainCountsQueuesAndHedges(t *testing.T) {
	for _, line := range []string{
		"TIMEOUT(1s) > LIMIT(10/s, maxWait:3s)",
		"TIMEOUT(1s) > LIMIT(10/s, algorithm:leaky)",
		"DEADLINE(2s) > LIMIT(10/s)",
		"TIMEOUT(1s) > BULKHEAD(1, queue:99, maxWait:5001ms)",
		"TIMEOUT(1s) > RETRY(2) > HEDGE(300ms, max:3, budget:none)",
		"DEADLINE(1s) > HEDGE(400ms, max:9, budget:none)",
		"TIMEOUT(1s) > HEDGE(2s)",
	} {
		if got, bound := crowd(line, 100), bounds(t, line); got.attempts != bound.attempts || got.ms > bound.ms || got.ms < 0.99*bound.ms {
			t.Errorf("%s: the worst run is %+v, but explain says %+v", line, got, bound)
		}
	}
	rng := rand.New(rand.NewPCG(8, 8))
	for range 300 {
		line := "TIMEOUT(2s) > " + randomLine(rng)
		if bound := bounds(t, line); bound.ms < math.Inf(1) {
			if got := crowd(line, 8); got.attempts > bound.attempts || got.ms > bound.ms+1e-6 {
				t.Errorf("%s: a run of %+v, but explain says %+v", line, got, bound)
			}
		}
	}
}

func TestExplainCountsAFaultsDelayAndNoShadowsWait(t *testing.T) {
	all, none := func() float64 { return 1 }, func() float64 { return 0 }
	for line, want := range map[string]run{
		"TIMEOUT(1s) > RETRY(2) > FAULT(100%, delay:400ms)":                              {2, 3800},
		"TIMEOUT(1s) > FAULT(100%, delay:400ms) > FAULT(100%, delay:700ms)":              {1, 2100},
		"TIMEOUT(1s) > FAULT(100%, delay:5s)":                                            {1, 1000},
		"TIMEOUT(1s) > FAULT(0%, delay:400ms)":                                           {1, 1000},
		"FAULT(100%, delay:5s, status:503) > DEADLINE(1s)":                               {1, 5000},
		"TIMEOUT(1s) > LIMIT(1/min, shadow:true) > BULKHEAD(1, queue:9, shadow:true)":    {1, 1000},
		"DEADLINE(9s) > TIMEOUT(1s) > RETRY(forever, waitDuration:5s) > CB(shadow:true)": {2, 7000},
	} {
		s := script{attempt: all, wait: none, timing: true}
		if got, bound := s.play(line), bounds(t, line); bound != want || got.ms != want.ms {
			t.Errorf("%s: a run of %+v, and explain says %+v, want %+v", line, got, bound, want)
		}
	}
}

func TestTurnsSpentOnABreakersRefusalsStayWithinWhatExplainSays(t *testing.T) {
	rng, satOut := rand.New(rand.NewPCG(9, 9)), 0
	pick := func(choices ...string) string { return choices[rng.IntN(len(choices))] }
	for range 400 {
		line := pick("", "DEADLINE(3s) > ", "RETRY(2) > ") + "TIMEOUT(200ms) > RETRY(" + pick("2", "4", "9") + pick("", ", waitDuration:300ms") +
			pick("", ", backoff:2", ", backoff:2, jitter:full", ", jitter:decorrelated", ", jitter:20%, budget:10%") + ") > CB(minCalls:1)"
		s := script{attempt: rng.Float64, wait: rng.Float64, blip: true}
		got, bound := s.play(line), bounds(t, line)
		if got.attempts > bound.attempts || got.ms > bound.ms+1e-6 {
			t.Fatalf("%s: a run of %+v, but explain says %+v", line, got, bound)
		}
		if got.ms > 0 {
			satOut++
		}
	}
	if satOut < 100 {
		t.Errorf("only %d calls waited for the breaker", satOut)
	}
}
