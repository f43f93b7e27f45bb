package rebound_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/backoff"
	"github.com/rebound-go/rebound/ratelimit"
)

func TestAParseErrorGivesLineAndColumn(t *testing.T) {
	_, err := rebound.Parse("TIMEOUT(1µs) >\n TIMEOUT(1µs) > RETRY(maxAtempts:3)")
	const want = `rebound: line 2, column 23: RETRY has no key "maxAtempts"; did you mean maxAttempts?`
	if e, ok := errors.AsType[*rebound.ParseError](err); !ok || e.Error() != want {
		t.Error(err)
	}
	if panics(func() { rebound.MustParse("") }) == nil {
		t.Error("MustParse accepted an empty line")
	}
}

func TestPresets(t *testing.T) {
	p, err := rebound.Preset("Rate-Limit-Aware")
	if err != nil || !strings.Contains(p.String(), "maxWait:2m") {
		t.Error(p, err)
	}
	if _, err := rebound.Preset("agressive"); err == nil || !strings.Contains(err.Error(), "did you mean aggressive?") {
		t.Error(err)
	}
	synctest.Test(t, func(t *testing.T) {
		var none *rebound.Policy
		wantGaveUp(t, none.Run(t.Context(), fail), 4, rebound.ReasonAttempts)
	})
}

func TestTheTypedFormIsTheLine(t *testing.T) {
	for want, steps := range map[string][]rebound.Step{
		"HEDGE(p99.5, max:2, budget:none, methods:GET) > HEDGE(1s) > LIMIT(5/s) > LIMIT(5/10s, algorithm:leaky, burst:2, maxWait:0s) > BULKHEAD(3, queue:1, maxWait:1s)": {
			rebound.Hedge{Quantile: 0.995, Max: 2, Budget: rebound.None, Methods: []string{"GET"}}, rebound.Hedge{After: sec}, rebound.Limit{Limit: 5},
			rebound.Limit{Limit: 5, Per: 10 * sec, Algorithm: ratelimit.LeakyBucket, Burst: 2, MaxWait: rebound.None},
			rebound.Bulkhead{MaxConcurrent: 3, Queue: 1, MaxWait: sec},
		},
		"RETRY > CB": {rebound.Retry{}, &rebound.CircuitBreaker{}},
		"DEADLINE(1m) > TIMEOUT(3s, idle:none)": {
			rebound.Deadline{Duration: time.Minute}, rebound.Timeout{Duration: 3 * sec, Idle: rebound.None},
		},
		"RETRY(forever, waitDuration:0s, jitter:5ms, status:none)": {
			rebound.Retry{MaxAttempts: rebound.Forever, WaitDuration: rebound.None, Jitter: backoff.Absolute(5 * ms), Status: []int{rebound.None}},
		},
		"RETRY(backoff:linear, jitter:equal) > RETRY(backoff:2, jitter:full) > RETRY(jitter:decorrelated)": {
			rebound.Retry{Backoff: backoff.Linear, Jitter: backoff.Equal()},
			rebound.Retry{Backoff: backoff.Exponential, Jitter: backoff.Full()},
			rebound.Retry{Jitter: backoff.Decorrelated()},
		},
		"RETRY(4, waitDuration:2s, backoff:1.1, maxWait:9s, jitter:7%, budget:29%, reserve:5, resetAfter:1m, " +
			"status:429|5xx, methods:POST, exit:5|7, codes:ABORTED)": {rebound.Retry{
			MaxAttempts: 4, WaitDuration: 2 * sec, Multiplier: 1.1, MaxWait: 9 * sec, Jitter: backoff.Proportional(0.07),
			Budget: 0.29, Reserve: 5, ResetAfter: time.Minute, Status: []int{rebound.Any5xx, 429},
			Methods: []string{"post"}, Exit: []int{7, 5}, Codes: []string{"Aborted"},
		}},
		"CB(60%, minCalls:2, window:9, wait:1m, halfOpen:1, timeout:2s, slowCall:1s) > CB(window:30s)": {
			rebound.CircuitBreaker{FailureRate: 0.6, MinCalls: 2, Window: 9, Wait: time.Minute, HalfOpen: 1, Timeout: 2 * sec, SlowCall: sec},
			rebound.CircuitBreaker{TimeWindow: 30 * sec},
		},
	} {
		if p, err := rebound.New(steps); err != nil || p.String() != want {
			t.Errorf("got %v, %v; want %s", p, err, want)
		}
	}
}

func TestTheTypedFormIsCheckedAsALineIs(t *testing.T) {
	for want, steps := range map[string][]rebound.Step{
		"from 1 to 32 steps":         nil,
		"step 2: it is nil":          {rebound.Retry{}, nil},
		"step 1: TIMEOUT needs":      {rebound.Timeout{}},
		"negative":                   {rebound.Retry{MaxAttempts: rebound.None}},
		"50% is 0.5":                 {rebound.CircuitBreaker{FailureRate: 50}},
		"window is given twice":      {rebound.CircuitBreaker{Window: 9, TimeWindow: sec}},
		"contradicts":                {rebound.Retry{Multiplier: 2, Jitter: backoff.Decorrelated()}},
		"backoff.Proportional":       {rebound.Retry{Jitter: backoff.Jitter{Fraction: 0.2}}},
		"one of the named constants": {rebound.Retry{Backoff: 9}},
	} {
		if _, err := rebound.New(steps); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want mention of %s", err, want)
		}
	}
}

func TestFallbackRunsOnAnyFailureButTheCallersCancellation(t *testing.T) {
	inBubble(t, "DEADLINE(2s) > CB(minCalls:2)", func(t *testing.T, r *rig) {
		do := func(ctx context.Context) (error, error) {
			return rebound.Do(ctx, r.Policy, func(ctx context.Context) (error, error) { return nil, hang(ctx) },
				rebound.Fallback(func(_ context.Context, err error) (error, error) { return nil, errors.Join(io.EOF, err) }),
				rebound.Fallback(func(got context.Context, err error) (error, error) {
					if got != ctx {
						t.Error("the fallback did not get the caller's context")
					}
					return err, nil
				}))
		}
		_, err := do(cancelAfter(t, sec))
		wantIs(t, err, context.Canceled)
		r.wantCount(rebound.EventFallback, 0)
		for i, want := range []error{context.DeadlineExceeded, rebound.ErrTimeout, rebound.ErrOpen} {
			saw, err := do(within(t, sec+time.Duration(i)*time.Hour))
			wantIs(t, err, nil)
			wantIs(t, saw, io.EOF, want)
		}
	})
}

// The policy is made outside the bubble, as a package-level variable would be.
func TestAPolicyFromOutsideWorksInABubble(t *testing.T) {
	p := rebound.MustParse("TIMEOUT(3s) > RETRY(2, budget:10%) > CB(minCalls:2, window:1m, halfOpen:1)")
	wantIs(t, p.Run(t.Context(), succeed), nil)
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		wantIs(t, p.For("k").Run(t.Context(), hang), rebound.ErrTimeout)
		wantIs(t, p.For("k").Run(t.Context(), succeed), rebound.ErrOpen)
		time.Sleep(10 * sec)
		if err := p.For("k").Run(t.Context(), succeed); err != nil || time.Since(began) != 17*sec {
			t.Error(err, time.Since(began))
		}
	})
}

func TestAllocations(t *testing.T) {
	observed := rebound.WithObserver(func(context.Context, rebound.Event) {})
	open := rebound.MustParse("CB(minCalls:1, wait:1h)")
	_ = open.Run(t.Context(), fail)
	for _, c := range []struct {
		p    *rebound.Policy
		want float64
	}{
		{rebound.MustParse("RETRY(3) > CB(50%)"), 0},
		{rebound.MustParse("RETRY(3) > CB(50%)", observed), 0},
		{rebound.MustParse("RETRY(3) > CB(window:1m, slowCall:1m)").For("key"), 0},
		{rebound.Default(), 0},
		{rebound.MustParse("HEDGE(1s) > LIMIT(1000000/s) > BULKHEAD(1)"), 0},
		{open, 0},
		{rebound.MustParse("TIMEOUT(3s) > RETRY(3) > CB(50%)"), 1},
		{rebound.MustParse("DEADLINE(3s) > TIMEOUT(1s)", observed), 2},
	} {
		ctx := context.Background()
		got := testing.AllocsPerRun(200, func() {
			local := 1
			_, _ = rebound.Do(ctx, c.p, func(context.Context) (int, error) { local++; return local, nil })
		})
		if got != c.want {
			t.Errorf("%s: %v allocations, want %v", c.p, got, c.want)
		}
	}
}
