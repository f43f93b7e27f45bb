package rebound_test

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/config"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/ratelimit"
	"github.com/rebound-go/rebound/reboundhttp"
)

// spend makes a call with an estimate, and returns its context.
func spend(t *testing.T, p *rebound.Policy, estimate int) context.Context {
	t.Helper()
	ctx := rebound.WithCost(t.Context(), estimate)
	if err := p.Run(ctx, succeed); err != nil {
		t.Fatal(err)
	}
	return ctx
}

// wantLeft uses up a policy that does not wait, and checks how many calls that took.
func wantLeft(t *testing.T, p *rebound.Policy, want int) {
	t.Helper()
	left := 0
	for left <= 10_000 && p.Run(t.Context(), succeed) == nil {
		left++
	}
	if left != want {
		t.Errorf("%s had %d left, want %d", p, left, want)
	}
}

// eachAlgorithm runs a test on a limit of 1000 a minute, which starts with its minute.
func eachAlgorithm(t *testing.T, algorithms, keys string, test func(t *testing.T, r *rig)) {
	for algorithm := range strings.FieldsSeq(algorithms) {
		t.Run(algorithm, func(t *testing.T) { inBubble(t, "LIMIT(1000/min, algorithm:"+algorithm+keys+")", test) })
	}
}

const (
	bursting   = "token fixed sliding"
	allFour    = bursting + " leaky"
	neverWaits = ", maxWait:0"
)

func TestALimitByTheCallIgnoresCosts(t *testing.T) {
	const line = "LIMIT(3/min, maxWait:0, charge:call) > LIMIT(1000/min, maxWait:0)"
	typed, err := rebound.New([]rebound.Step{
		rebound.Limit{Limit: 3, Per: time.Minute, MaxWait: rebound.None, PerCall: true}, rebound.Limit{Limit: 1000, Per: time.Minute, MaxWait: rebound.None},
	})
	wantIs(t, err, nil)
	profiles, err := config.LoadBytes([]byte("both: {pipeline: '" + line + "'}\none: {limit: {rate: 3/min, maxWait: 0, charge: call}}\n"))
	if err != nil {
		t.Fatal(err)
	}
	both, _ := profiles.Policy("both")
	one, _ := profiles.Policy("one")
	for _, p := range []*rebound.Policy{rebound.MustParse(line), typed, both, one} {
		rebound.Settle(spend(t, p, 900), 0)
		rebound.Settle(spend(t, p, 900), 50)
		wantLeft(t, p, 1)
	}
	inBubble(t, "LIMIT(auto, max:10/s, charge:call)", func(t *testing.T, r *rig) {
		rebound.Settle(spend(t, r.Policy, 900), 5000)
		spend(t, r.Policy, 900)
		r.wantElapsed(0)
	})
}

func TestSettleCorrectsAChargeEitherWay(t *testing.T) {
	eachAlgorithm(t, bursting, neverWaits, func(t *testing.T, r *rig) {
		type other struct{}
		high := spend(t, r.Policy, 900)
		rebound.Settle(context.WithValue(context.WithoutCancel(high), other{}, 1), 90)
		_ = r.Run(rebound.WithCost(t.Context(), 20), func(ctx context.Context) error {
			rebound.Settle(ctx, 200)
			return nil
		})
		rebound.Settle(spend(t, r.Policy, 0), 10)
		rebound.Settle(spend(t, r.For("key"), 1000), 1)
		wantLeft(t, r.Policy, 700)
		wantLeft(t, r.For("key"), 999)
	})
}

func TestTheLastSettleCountsAndNonsenseIsIgnored(t *testing.T) {
	eachAlgorithm(t, bursting, neverWaits, func(t *testing.T, r *rig) {
		rebound.Settle(t.Context(), 5)
		ctx := rebound.WithCost(t.Context(), 100)
		rebound.Settle(ctx, 5)
		wantIs(t, r.Run(ctx, succeed), nil)
		for _, actual := range []int{10, 10, 5000, math.MaxInt, 300, -1} {
			rebound.Settle(ctx, actual)
		}
		wantLeft(t, r.Policy, 700)
	})
}

func TestADebtAboveTheBurstIsPaidInFull(t *testing.T) {
	eachAlgorithm(t, allFour, "", func(t *testing.T, r *rig) {
		rebound.Settle(spend(t, r.Policy, 100), 5000)
		for r.Run(rebound.WithCost(t.Context(), 1000), succeed) != nil {
			time.Sleep(sec)
		}
		r.wantElapsed(5 * time.Minute)
	})
}

func TestALateRefundGivesNoSecondQuota(t *testing.T) {
	eachAlgorithm(t, bursting, neverWaits, func(t *testing.T, r *rig) {
		ctx := spend(t, r.Policy, 1000)
		time.Sleep(time.Minute)
		wantLeft(t, r.Policy, 1000)
		rebound.Settle(ctx, 0)
		wantLeft(t, r.Policy, 0)
	})
}

func TestAnUpdateKeepsAChargeInProportion(t *testing.T) {
	for line, want := range map[string]int{
		"LIMIT(2000/min, maxWait:0)": 1000, "LIMIT(100/min, maxWait:0)": 50, "LIMIT(1000/min, maxWait:0, charge:call)": 500,
		"LIMIT(1000/min, maxWait:0, algorithm:fixed)": 500, "LIMIT(2000/min, maxWait:0, algorithm:sliding)": 1000,
	} {
		eachAlgorithm(t, bursting, neverWaits, func(t *testing.T, r *rig) {
			spend(t, r.Policy, 400)
			ctx := spend(t, r.Policy, 600)
			r.update(line)
			rebound.Settle(ctx, 100)
			wantLeft(t, r.Policy, want)
		})
	}
}

func TestEachAttemptGetsTheTrueCost(t *testing.T) {
	const limit = " > LIMIT(1000/8000h, maxWait:0)"
	thirdTime := func(settles ...int) func(context.Context) error {
		return func(ctx context.Context) error {
			n := rebound.Attempt(ctx)
			if rebound.Settle(ctx, settles[n-1]); n < 3 {
				return errBoom
			}
			return nil
		}
	}
	for want, settles := range map[int][]int{970: {-1, -1, -1, 10}, 940: {-1, -1, 20, -1}, 975: {0, 5, 20, -1}, 980: {0, -1, -1, 10}} {
		inBubble(t, "RETRY(3)"+limit, func(t *testing.T, r *rig) {
			ctx := rebound.WithCost(t.Context(), 300)
			wantIs(t, r.Run(ctx, thirdTime(settles...)), nil)
			rebound.Settle(ctx, settles[3])
			wantLeft(t, r.Policy, want)
		})
	}
	inBubble(t, "HEDGE(1s)"+limit, func(t *testing.T, r *rig) {
		_, err := rebound.DoConcurrent(rebound.WithCost(t.Context(), 300), r.Policy, func(ctx context.Context) (int, error) {
			if rebound.Attempt(ctx) == 1 {
				defer rebound.Settle(ctx, 7) // after the winner has
				return 0, hang(ctx)
			}
			rebound.Settle(ctx, 100)
			return 0, nil
		})
		wantIs(t, err, nil)
		synctest.Wait()
		wantLeft(t, r.Policy, 893)
	})
}

func TestACallThatALaterStepRefusesCostsNothing(t *testing.T) {
	for _, line := range []string{
		"LIMIT(5/min, maxWait:0, charge:call) > LIMIT(1000/min, maxWait:0) > LIMIT(600/min, maxWait:0)", "LIMIT(auto, max:1000/min) > LIMIT(600/min, maxWait:0)",
	} {
		inBubble(t, line, func(t *testing.T, r *rig) {
			first := spend(t, r.Policy, 500)
			time.Sleep(30 * sec)
			for range 10 {
				wantIs(t, r.Run(rebound.WithCost(t.Context(), 450), succeed), rebound.ErrRateLimited)
			}
			wantIs(t, r.Run(first, succeed), rebound.ErrRateLimited)
			rebound.Settle(first, -1)
			spend(t, r.Policy, 400)
			r.wantElapsed(30 * sec)
		})
	}
	inBubble(t, "LIMIT(1000/min, maxWait:0)", func(t *testing.T, r *rig) { // an inner policy's refusal is the function's error
		refusal := rebound.MustParse("LIMIT(1/s)").Run(rebound.WithCost(t.Context(), 2), succeed)
		wantIs(t, r.Run(rebound.WithCost(t.Context(), 400), failWith(refusal)), ratelimit.ErrTooLarge)
		wantLeft(t, r.Policy, 600)
	})
}

func TestOneContextServesManyCalls(t *testing.T) {
	inBubble(t, "LIMIT(1000/8000h, maxWait:0)", func(t *testing.T, r *rig) {
		ctx := rebound.WithCost(t.Context(), 100)
		for _, actual := range []int{1, 2, -1, 4} {
			wantIs(t, r.Run(ctx, succeed), nil)
			rebound.Settle(ctx, actual)
		}
		wantIs(t, r.Run(ctx, succeed), nil)
		rebound.Settle(ctx, 850)
		wantIs(t, r.Run(ctx, succeed), rebound.ErrRateLimited)
		rebound.Settle(ctx, 0) // is about the call that was refused
		wantLeft(t, r.Policy, 43)
	})
	inBubble(t, "LIMIT(1000/8000h, maxWait:0)", func(t *testing.T, r *rig) {
		ctx := rebound.WithCost(t.Context(), 100)
		var all sync.WaitGroup
		for i := range 4 {
			all.Go(func() {
				wantIs(t, r.Run(ctx, takes(time.Duration(i+1)*sec)), nil)
				rebound.Settle(ctx, i+1)
			})
		}
		all.Wait()
		wantLeft(t, r.Policy, 990)
	})
}

func TestACostsMemoryIsBounded(t *testing.T) {
	p, ctx := rebound.MustParse("LIMIT(1000000000/s)"), rebound.WithCost(t.Context(), 3)
	heapAfter := func(calls int) int64 {
		for i := range calls {
			if _ = p.Run(ctx, succeed); i%1000 == 0 {
				rebound.Settle(ctx, 2)
			}
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heapAfter(12_000)
	if grown := heapAfter(20_000) - before; grown > 3<<20 {
		t.Error("the heap grew by", grown)
	}
	runtime.KeepAlive(ctx)
}

func TestWaitingCallsFollowTheTrueCosts(t *testing.T) {
	for actual, want := range map[int]map[string]time.Duration{
		0:    {"token": sec, "leaky": sec, "fixed": sec, "sliding": sec},
		2000: {"token": 90 * sec, "leaky": 2 * time.Minute, "fixed": 2 * time.Minute, "sliding": 2 * time.Minute},
	} {
		for algorithm, at := range want {
			inBubble(t, "LIMIT(1000/min, maxWait:5m, algorithm:"+algorithm+")", func(t *testing.T, r *rig) {
				if algorithm == "leaky" {
					r.update("LIMIT(1000/min, maxWait:5m, algorithm:leaky, burst:5000)")
				}
				ctx := spend(t, r.Policy, 1000)
				time.AfterFunc(sec, func() { rebound.Settle(ctx, actual) })
				spend(t, r.Policy, 500)
				r.wantElapsed(at)
			})
		}
	}
}

func TestADebtRefusesTheCallsThatItPutsPastMaxWait(t *testing.T) {
	eachAlgorithm(t, allFour, "", func(t *testing.T, r *rig) {
		ctx := spend(t, r.Policy, 1000)
		if strings.Contains(r.String(), "leaky") { // whose queue is one burst long
			rebound.Settle(ctx, 100)
		}
		time.AfterFunc(sec, func() { rebound.Settle(ctx, 9000) })
		var all sync.WaitGroup
		for range 3 {
			all.Go(func() {
				e, _ := errors.AsType[*rebound.RejectedError](r.Run(rebound.WithCost(t.Context(), 300), succeed))
				if e == nil || e.RetryAfter() < 5*time.Minute {
					t.Error(e)
				}
			})
		}
		all.Wait()
		r.wantElapsed(sec)
	})
}

func TestHighEstimatesRefuseNoCallThatTheTrueCostsHaveRoomFor(t *testing.T) {
	eachAlgorithm(t, allFour, "", func(t *testing.T, r *rig) {
		var all sync.WaitGroup
		for range 64 {
			all.Go(func() {
				ctx := rebound.WithCost(t.Context(), 100)
				wantIs(t, r.Run(ctx, takes(sec)), nil)
				rebound.Settle(ctx, 10)
			})
		}
		all.Wait()
	})
}

func TestCallsThatAreNeverSettledKeepTheirTurnsAndAreRefusedAtOnce(t *testing.T) {
	eachAlgorithm(t, bursting, "", func(t *testing.T, r *rig) {
		spend(t, r.Policy, 1000)
		var all sync.WaitGroup
		for range 4 {
			all.Go(func() { wantIs(t, r.Run(rebound.WithCost(t.Context(), 250), succeed), nil) })
		}
		synctest.Wait()
		wantIs(t, r.run(succeed), rebound.ErrRateLimited)
		r.wantElapsed(0)
		all.Wait()
		r.wantElapsed(time.Minute)
	})
}

func TestCallsOfAnyCostAreServedByPriorityAndThenInOrder(t *testing.T) {
	inBubble(t, "LIMIT(1000/min, maxWait:5m)", func(t *testing.T, r *rig) {
		spend(t, r.Policy, 1000)
		var mu sync.Mutex
		var order []int
		var all sync.WaitGroup
		for i, ctx := range []context.Context{
			rebound.WithPriority(rebound.WithCost(t.Context(), 10), rebound.Low), rebound.WithCost(t.Context(), 900), cancelAfter(t, sec),
			t.Context(), rebound.WithPriority(rebound.WithCost(t.Context(), 90), rebound.High),
		} {
			all.Go(func() {
				_ = r.Run(ctx, func(context.Context) error {
					mu.Lock()
					defer mu.Unlock()
					order = append(order, i)
					return nil
				})
			})
			synctest.Wait()
		}
		if all.Wait(); !slices.Equal(order, []int{4, 1, 3, 0}) {
			t.Error(order)
		}
		r.wantElapsed(time.Minute + 60*ms)
	})
}

func TestExactCostsBesideWrongEstimatesAreChargedInFull(t *testing.T) {
	inBubble(t, "LIMIT(1000/min, burst:200)", func(t *testing.T, r *rig) {
		var used [8]int
		var all sync.WaitGroup
		for i := range used {
			all.Go(func() {
				for time.Since(r.began) < 30*time.Minute {
					ctx := rebound.WithCost(t.Context(), 100)
					switch {
					case r.Run(ctx, takes(sec)) != nil:
						time.Sleep(sec)
					case i == 0:
						used[i] += 100
					default:
						rebound.Settle(ctx, 10)
						used[i] += 10
					}
				}
			})
		}
		all.Wait()
		total := 0
		for _, n := range used {
			total += n
		}
		if total < 27_000 || total > 33_000 {
			t.Error(total, "used of 30,000")
		}
	})
}

func TestLimitAutoFollowsTheTrueCosts(t *testing.T) {
	for _, estimate := range []int{1000, 10} {
		inBubble(t, "LIMIT(auto, max:60000/min)", func(t *testing.T, r *rig) {
			var calls [64]int
			var all sync.WaitGroup
			for i := range calls {
				all.Go(func() {
					for time.Since(r.began) < 5*time.Minute {
						ctx := rebound.WithCost(t.Context(), estimate)
						if r.Run(ctx, takes(2*sec)) != nil {
							time.Sleep(sec)
							continue
						}
						rebound.Settle(ctx, 100)
						calls[i]++
					}
				})
			}
			all.Wait()
			total := 0
			for _, n := range calls {
				total += n
			}
			if total < 2700 || total > 3300 {
				t.Error(total, "calls of 3000 with an estimate of", estimate)
			}
		})
	}
}

func TestACostDoesNotReachInnerPolicies(t *testing.T) {
	inBubble(t, "RETRY(2) > LIMIT(1000/8000h, maxWait:0)", func(t *testing.T, r *rig) {
		inner, own := rebound.MustParse("LIMIT(10/8000h, maxWait:0)"), rebound.MustParse("LIMIT(10/8000h, maxWait:0)")
		wantIs(t, r.Run(rebound.WithCost(t.Context(), 400), func(ctx context.Context) error {
			if rebound.Attempt(ctx) == 1 {
				return errBoom
			}
			costly := rebound.WithCost(ctx, 9)
			if n := rebound.Attempt(costly); n != 2 {
				t.Error("a cost made the attempt's number", n)
			}
			wantIs(t, own.Run(costly, succeed), nil)
			rebound.Settle(costly, 3)
			return inner.Run(ctx, func(ctx context.Context) error {
				rebound.Settle(ctx, 50)
				return nil
			})
		}), nil)
		wantLeft(t, inner, 9)
		wantLeft(t, own, 7)
		wantLeft(t, r.Policy, 900)
	})
}

func TestAGuardSettlesEachClientAndHidesTheCostFromItsHandler(t *testing.T) {
	inner := rebound.MustParse("LIMIT(100/8000h, maxWait:0)")
	guard, err := reboundhttp.Middleware(rebound.MustParse("LIMIT(1000/8000h) > TIMEOUT(1m)"))
	wantIs(t, err, nil)
	handler := guard(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		wantIs(t, inner.Run(req.Context(), succeed), nil)
		rebound.Settle(req.Context(), 100)
	}))
	for _, client := range []string{"192.0.2.1:1", "192.0.2.2:1"} {
		served := 0
		for range 12 {
			req, w := httptest.NewRequestWithContext(rebound.WithCost(t.Context(), 500), http.MethodGet, "/", nil), httptest.NewRecorder()
			req.RemoteAddr = client
			if handler.ServeHTTP(w, req); w.Code == http.StatusOK {
				served++
			}
		}
		if served != 6 {
			t.Error(client, "was served", served)
		}
	}
	wantLeft(t, inner, 88)
}

// plainStore is a store whose limiter cannot settle.
type plainStore struct {
	rebound.Store
	all *ratelimit.Limiter
}

func (s plainStore) Limiter(string) driver.Limiter { return s }

func (s plainStore) Reserve(_ context.Context, r driver.Reservation) driver.Turn {
	d := s.all.Reserve(time.Now(), r.Cost, r.MaxWait)
	return driver.Turn{Decision: d, Cancel: func() { s.all.Cancel(time.Now(), d) }}
}

func TestAStoreThatCannotSettleKeepsTheEstimate(t *testing.T) {
	all, _ := ratelimit.New(ratelimit.Config{Limit: 1000, Per: time.Minute})
	inBubble(t, "LIMIT(1000/min, shared:x)", func(t *testing.T, r *rig) {
		rebound.Settle(spend(t, r.Policy, 1000), 1)
		spend(t, r.Policy, 500)
		r.wantElapsed(30 * sec)
	}, rebound.WithStore(plainStore{all: all}))
}

func TestAStreamIsSettledAfterItsEnd(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "usage") }))
	defer server.Close()
	client := reboundhttp.NewClient(rebound.MustParse("TIMEOUT(1m) > LIMIT(1000/8000h, maxWait:0)"))
	served := 0
	for ; served < 20; served++ {
		req, _ := http.NewRequestWithContext(rebound.WithCost(t.Context(), 800), http.MethodGet, server.URL, nil)
		resp, err := client.Do(req)
		if err != nil {
			wantIs(t, err, rebound.ErrRateLimited)
			break
		}
		_, _ = io.Copy(io.Discard, resp.Body)
		_ = resp.Body.Close()
		rebound.Settle(resp.Request.Context(), 50)
	}
	if served != 5 {
		t.Error(served, "were served")
	}
}
