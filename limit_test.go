package rebound_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
)

func takes(d time.Duration) func(context.Context) error {
	return func(context.Context) error { time.Sleep(d); return nil }
}

// together starts n calls in order, and returns when each was admitted or why not.
func (r *rig) together(n int, fn func(context.Context) error) string {
	results := make([]string, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			err := r.run(func(ctx context.Context) error {
				results[i] = time.Since(r.began).String()
				return fn(ctx)
			})
			if errors.Is(err, rebound.ErrRejected) {
				results[i] = "no@" + time.Since(r.began).String()
			}
		})
		synctest.Wait()
	}
	wg.Wait()
	return strings.Join(results, " ")
}

func TestWhenCallsAreAdmitted(t *testing.T) {
	for line, want := range map[string]string{
		"LIMIT(2/s)":                                    "0s 0s 500ms 1s 1.5s",
		"LIMIT(2/s, burst:1, maxWait:1s)":               "0s 500ms 1s no@0s no@0s",
		"LIMIT(2/s, maxWait:0)":                         "0s 0s no@0s no@0s no@0s",
		"LIMIT(2/s, algorithm:leaky)":                   "0s 500ms 1s no@0s no@0s",
		"LIMIT(2/s, algorithm:fixed)":                   "0s 0s 1s 1s 2s",
		"LIMIT(2/s, algorithm:sliding)":                 "0s 0s 1s 1s 2s",
		"DEADLINE(1s) > LIMIT(2/s)":                     "0s 0s 500ms no@0s no@0s",
		"BULKHEAD(2)":                                   "0s 0s no@0s no@0s no@0s",
		"BULKHEAD(1, queue:3)":                          "0s 1s 2s 3s no@0s",
		"BULKHEAD(1, queue:9, maxWait:2500ms)":          "0s 1s 2s no@2.5s no@2.5s",
		"DEADLINE(1500ms) > BULKHEAD(1, queue:9)":       "0s 1s no@1.5s no@1.5s no@1.5s",
		"RETRY(forever, waitDuration:0) > BULKHEAD(99)": "0s 0s 0s 0s 0s",
	} {
		inBubble(t, line, func(t *testing.T, r *rig) {
			if got := r.together(5, takes(sec)); got != want {
				t.Errorf("%s: %s, want %s", line, got, want)
			}
		})
	}
}

func TestTimeInAQueueIsNoTimeoutAndNoSlowness(t *testing.T) {
	for _, queue := range []string{"LIMIT(1/s)", "BULKHEAD(1, queue:9)"} {
		inBubble(t, "TIMEOUT(2s) > CB(1%, minCalls:1, slowCall:1500ms) > "+queue, func(t *testing.T, r *rig) {
			r.together(6, func(ctx context.Context) error { time.Sleep(sec); return ctx.Err() })
			r.wantElapsed(6 * sec)
			wantState(t, r.Policy, breaker.Closed)
		})
	}
}

func TestARefusalSaysWhenToComeBack(t *testing.T) {
	inBubble(t, "RETRY(3, waitDuration:0) > LIMIT(2/min, maxWait:0)", func(t *testing.T, r *rig) {
		err := r.run(fail)
		wantGaveUp(t, err, 2, rebound.ReasonRefused)
		wantNot(t, err, rebound.ErrRateLimited)
		err = r.run(fail)
		if e, _ := errors.AsType[*rebound.RejectedError](err); !errors.Is(err, rebound.ErrRateLimited) || e.RetryAfter() != 30*sec {
			t.Error(err)
		}
	})
}

func TestACallCanStateItsCost(t *testing.T) {
	inBubble(t, "RETRY(forever) > LIMIT(1000/min)", func(t *testing.T, r *rig) {
		for _, cost := range []int{1000, 0, 500} {
			wantIs(t, r.Run(rebound.WithCost(t.Context(), cost), succeed), nil)
		}
		err := r.Run(rebound.WithCost(t.Context(), 1001), succeed)
		if r.wantElapsed(30 * sec); !errors.Is(err, rebound.ErrRateLimited) || !strings.Contains(err.Error(), "more than the limiter's burst") {
			t.Error(err)
		}
	})
}

func TestACancellationOrAPanicLosesNoTurnOrSlot(t *testing.T) {
	for line, want := range map[string]time.Duration{"LIMIT(1/10s)": 20 * sec, "BULKHEAD(1, queue:1)": 10 * sec} {
		inBubble(t, line, func(t *testing.T, r *rig) {
			go r.repeat(1, takes(10*sec))
			synctest.Wait()
			for range 5 {
				wantIs(t, r.Run(cancelAfter(t, sec), succeed), rebound.ErrRejected, context.Canceled)
			}
			panics(func() { r.repeat(1, func(context.Context) error { panic("boom") }) })
			wantIs(t, r.run(succeed), nil)
			r.wantElapsed(want)
		})
	}
}

func TestABulkheadHoldsUnderRacingCancellations(t *testing.T) {
	p, running := rebound.MustParse("BULKHEAD(3, queue:8)"), make(chan struct{}, 3)
	var wg sync.WaitGroup
	for range 16 {
		wg.Go(func() {
			for i := range 300 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i%30)*time.Microsecond)
				_, _ = rebound.DoConcurrent(ctx, p, func(context.Context) (int, error) {
					select {
					case running <- struct{}{}:
						time.Sleep(time.Microsecond)
						<-running
					default:
						t.Error("four at once")
					}
					return 0, nil
				})
				cancel()
			}
		})
	}
	wg.Wait()
	var nest func(context.Context) error // needs all three slots
	depth := 0
	nest = func(ctx context.Context) error {
		if depth++; depth == 3 {
			return nil
		}
		return p.Run(ctx, nest)
	}
	wantIs(t, p.Run(t.Context(), nest), nil)
}

func TestAFullBulkheadNeitherOpensTheBreakerNorIsRetried(t *testing.T) {
	inBubble(t, "RETRY > CB > BULKHEAD(1)", func(t *testing.T, r *rig) {
		r.together(20, takes(sec))
		r.wantCount(rebound.EventRefusal, 19)
		r.wantCount(rebound.EventRetry, 0)
		wantState(t, r.Policy, breaker.Closed)
	})
}

func TestUpdateKeepsALimiterSpentAndABulkheadCounting(t *testing.T) {
	inBubble(t, "LIMIT(2/min, maxWait:0)", func(t *testing.T, r *rig) {
		r.repeat(2, succeed)
		r.update("TIMEOUT(1s) > LIMIT(2/min, maxWait:0)")
		wantIs(t, r.run(succeed), rebound.ErrRateLimited)
		r.update("LIMIT(10/s)")
		wantIs(t, r.run(succeed), nil)
		r.wantElapsed(100 * ms)
	})
	for next, want := range map[string]string{"BULKHEAD(1, queue:9)": "0s 0s 1s 2s", "BULKHEAD(3, queue:9)": "0s 0s 1ms 1s"} {
		inBubble(t, "BULKHEAD(2, queue:9)", func(t *testing.T, r *rig) {
			time.AfterFunc(ms, func() { r.update(next) })
			if got := r.together(4, takes(sec)); got != want {
				t.Errorf("%s: %s", next, got)
			}
		})
	}
}

func TestAFloodOfKeysFreesNoKeyFromItsLimit(t *testing.T) {
	inBubble(t, "LIMIT(10/10h, maxWait:0)", func(t *testing.T, r *rig) {
		_ = r.For("client").Run(rebound.WithCost(t.Context(), 10), succeed)
		passed := [2]int{}
		for round := range passed {
			for i := range 1000 {
				if r.For(fmt.Sprint(round, strconv.Itoa(i))).Run(t.Context(), succeed) == nil {
					passed[round]++
				}
			}
			time.Sleep(time.Hour)
		}
		err := r.For("client").Run(rebound.WithCost(t.Context(), 3), succeed)
		if passed != [2]int{9 + 10, 9 + 1} || !errors.Is(err, rebound.ErrRateLimited) {
			t.Error(passed, err)
		}
	}, rebound.WithMaxKeys(10))
}
