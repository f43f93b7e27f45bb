package ratelimit_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound/ratelimit"
)

const ms, sec = time.Millisecond, time.Second

var (
	start      = time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	algorithms = []ratelimit.Algorithm{ratelimit.TokenBucket, ratelimit.LeakyBucket, ratelimit.FixedWindow, ratelimit.SlidingWindow}
)

func Example() {
	l, err := ratelimit.New(ratelimit.Config{Algorithm: ratelimit.TokenBucket, Limit: 100, Per: time.Second, Burst: 20})
	if err != nil {
		panic(err)
	}
	now := time.Now()
	fmt.Println(l.AllowN(now, 15))
	d := l.Take(now, 10)
	fmt.Println(d.OK, d.Remaining, d.RetryAfter) // false 5 50ms
	// Output:
	// true
	// false 5 50ms
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func limiter(a ratelimit.Algorithm, limit int, per time.Duration) *ratelimit.Limiter {
	return must(ratelimit.New(ratelimit.Config{Algorithm: a, Limit: limit, Per: per}))
}

// drain returns how many calls pass at one time.
func drain(l *ratelimit.Limiter, at time.Duration) (n int) {
	for l.AllowN(start.Add(at), 1) {
		n++
	}
	return n
}

func TestTenASecondUnderEachAlgorithm(t *testing.T) {
	// Callers press from 900 ms to 2 s. These are the calls that pass in each 100 ms.
	for i, want := range []string{"[10 1 1 1 1 1 1 1 1 1 1]", "[1 1 1 1 1 1 1 1 1 1 1]", "[10 10 0 0 0 0 0 0 0 0 0]", "[10 0 0 0 0 0 0 0 0 0 10]"} {
		l, passed := limiter(algorithms[i], 10, sec), make([]int, 11)
		for at := 900 * ms; at < 2*sec; at += ms {
			passed[(at-900*ms)/(100*ms)] += drain(l, at)
		}
		if fmt.Sprint(passed) != want {
			t.Errorf("%v: %v", algorithms[i], passed)
		}
	}
}

func TestRatesAreRightFromOneADayToTenMillionASecond(t *testing.T) {
	for _, c := range []struct {
		limit     int
		per, over time.Duration
		batch     int
	}{
		{1, 24 * time.Hour, 2000 * 24 * time.Hour, 1}, {3, sec, 5 * time.Hour, 1}, {7, 3 * sec, 2 * time.Hour, 1},
		{10_000_000, sec, 2000 * sec, 1_000_000}, {7_000_003, sec, 2000 * sec, 7_000_003}, {7, time.Microsecond, 5 * ms, 1},
	} {
		for _, a := range algorithms {
			l, passed := limiter(a, c.limit, c.per), 0
			for at := time.Duration(0); at < c.over; passed += c.batch {
				at += l.Reserve(start.Add(at), c.batch, math.MaxInt64).Delay
			}
			if want := float64(c.limit) * float64(c.over) / float64(c.per); math.Abs(float64(passed)/want-1) > 0.001 {
				t.Errorf("%v, %+v: %d passed, want %.0f", a, c, passed, want)
			}
		}
	}
}

func TestSixtyFourGoroutinesNeverGetMoreThanTheBound(t *testing.T) {
	for i, want := range []int64{100 + 1000, 1 + 1000, 1100, 1100} {
		l, keyed := limiter(algorithms[i], 100, sec), must(ratelimit.NewKeyed(ratelimit.Config{Algorithm: algorithms[i], Limit: 100}))
		var passed, passedKeyed atomic.Int64
		var wg sync.WaitGroup
		for range 64 {
			wg.Go(func() {
				for at := time.Duration(0); at <= 10*sec; at += 10 * ms { // each at its own pace, so times come out of order
					if l.AllowN(start.Add(at), 1) {
						passed.Add(1)
					}
					if keyed.AllowN("k", start.Add(at), 1) {
						passedKeyed.Add(1)
					}
				}
			})
		}
		if wg.Wait(); max(passed.Load(), passedKeyed.Load()) > want || min(passed.Load(), passedKeyed.Load()) < 900 {
			t.Errorf("%v: %d and %d passed, with a bound of %d", algorithms[i], passed.Load(), passedKeyed.Load(), want)
		}
	}
}

func TestATimeFromThePastEarnsNothing(t *testing.T) {
	for _, a := range algorithms {
		l := limiter(a, 10, sec)
		if first := drain(l, sec); first == 0 || drain(l, 0)+drain(l, sec) != 0 {
			t.Error(a)
		}
	}
}

func TestWhatCanNeverPassIsRefusedWithTheReason(t *testing.T) {
	for want, cfg := range map[string]ratelimit.Config{
		"at least 1": {}, "negative": {Limit: 1, Per: -1}, "Algorithm": {Limit: 1, Algorithm: 9},
		"no Burst": {Algorithm: ratelimit.FixedWindow, Limit: 5, Burst: 2}, "20 years": {Limit: 1, Per: time.Hour, Burst: 1e9},
	} {
		if _, err := ratelimit.New(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", cfg, err)
		}
	}
	for _, a := range algorithms {
		l := limiter(a, 10, sec)
		for _, n := range []int{11, -1, math.MaxInt} {
			if err := l.WaitN(t.Context(), n); !errors.Is(err, ratelimit.ErrTooLarge) || l.AllowN(time.Now(), n) || !l.Full(time.Now()) {
				t.Errorf("%v, %d: %v", a, n, err)
			}
		}
	}
}

func TestACancelledTurnGoesToALaterCaller(t *testing.T) {
	for _, a := range algorithms {
		cfg := ratelimit.Config{Algorithm: a, Limit: 1}
		if a == ratelimit.LeakyBucket {
			cfg.Burst = 100
		}
		keyed := must(ratelimit.NewKeyed(cfg))
		for _, wait := range []func(context.Context) error{
			must(ratelimit.New(cfg)).Wait, func(ctx context.Context) error { return keyed.Wait(ctx, "k") },
		} {
			synctest.Test(t, func(t *testing.T) {
				began, turns := time.Now(), make(chan time.Duration, 99)
				join := func(ctx context.Context) {
					go func() {
						if wait(ctx) == nil {
							turns <- time.Since(began)
						}
					}()
					synctest.Wait()
				}
				leavers, leave := context.WithCancel(t.Context())
				for i := range 50 { // the first and the third stay
					join(map[bool]context.Context{true: t.Context(), false: leavers}[i == 0 || i == 2])
				}
				leave()
				synctest.Wait()
				join(t.Context())
				join(t.Context())
				if got := fmt.Sprint(<-turns, <-turns, <-turns, <-turns); got != "0s 1s 2s 3s" {
					t.Errorf("%v: %s", a, got)
				}
				soon, cancel := context.WithTimeout(t.Context(), sec)
				defer cancel()
				if err := wait(soon); !errors.Is(err, ratelimit.ErrLimited) || !errors.Is(err, context.DeadlineExceeded) || soon.Err() != nil {
					t.Errorf("%v: %v", a, err)
				}
			})
		}
	}
}

func TestUpdateLeavesALimiterAsSpentInProportion(t *testing.T) {
	for _, from := range algorithms {
		for _, to := range algorithms {
			for _, spent := range []int{0, 4, 10} {
				l, keyed := limiter(from, 10, sec), must(ratelimit.NewKeyed(ratelimit.Config{Algorithm: from, Limit: 10}))
				if l.AllowN(start, spent); from == ratelimit.LeakyBucket && spent == 10 {
					continue // nine are queued
				}
				keyed.AllowN("k", start, spent)
				next := ratelimit.Config{Algorithm: to, Limit: 100}
				if l.Update(start, next) != nil || keyed.Update(start, next) != nil || l.Update(start, ratelimit.Config{}) == nil {
					t.Fatal("wrong errors")
				}
				want := 100 - 10*spent
				if spent > 0 && (from == ratelimit.LeakyBucket || to == ratelimit.LeakyBucket) {
					want = 0
				} else if to == ratelimit.LeakyBucket {
					want = 1
				}
				if left, got := keyed.Take("k", start, 0).Remaining, drain(l, 0); got != want || left != want || drain(l, 2*sec) == 0 {
					t.Errorf("%v to %v with %d spent: %d and %d left, want %d", from, to, spent, got, left, want)
				}
			}
		}
	}
}

func TestAllowAllocatesNothing(t *testing.T) {
	l, keyed := limiter(ratelimit.TokenBucket, 1e9, sec), must(ratelimit.NewKeyed(ratelimit.Config{Limit: 1e9}))
	if n := testing.AllocsPerRun(100, func() { _, _ = l.Allow(), keyed.Allow("k") }); n != 0 {
		t.Error(n)
	}
}

func TestAfterAnUpdateTheOldAndNewRatesDoNotAddUp(t *testing.T) {
	for _, a := range []ratelimit.Algorithm{ratelimit.TokenBucket, ratelimit.FixedWindow, ratelimit.SlidingWindow} {
		l, inSecond := limiter(a, 10, sec), map[time.Duration]int{}
		for i := range 500 {
			if i == 200 && l.Update(start, ratelimit.Config{Algorithm: a, Limit: 20}) != nil {
				t.Fatal("refused")
			}
			at := l.Reserve(start, 1, time.Hour).Delay / sec
			if inSecond[at]++; inSecond[at] > 20 {
				t.Fatalf("%v: too many in second %d", a, at)
			}
		}
	}
}

func TestACostlyTurnThatIsCancelledServesSeveralCallers(t *testing.T) {
	l := limiter(ratelimit.TokenBucket, 100, sec)
	l.AllowN(start, 100)
	large := l.Reserve(start, 80, time.Hour)
	l.Reserve(start, 1, time.Hour)
	l.Cancel(start, large)
	for range 4 {
		if d := l.Reserve(start, 20, time.Hour); d.Delay != large.Delay {
			t.Error(d.Delay)
		}
	}
}

func TestAZeroTimeDoesNotTurnTheLimiterOff(t *testing.T) {
	for _, a := range algorithms {
		l, passed := limiter(a, 10, 1000*time.Hour), 0
		for l.AllowN(time.Time{}, 1); passed < 100 && l.Allow(); {
			passed++
		}
		if passed < 1 || passed > 10 || !l.AllowN(time.Now().Add(1000*time.Hour), 1) {
			t.Errorf("%v: %d passed", a, passed)
		}
	}
}
