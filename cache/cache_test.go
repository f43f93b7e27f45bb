package cache_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/cache"
	"github.com/rebound-go/rebound/driver"
)

var errDown, errNotFound = errors.New("down"), errors.New("not found")

func newCache[K comparable, V any](t *testing.T, p *rebound.Policy, config cache.Config, load func(context.Context, K) (V, error)) *cache.Cache[K, V] {
	t.Helper()
	c, err := cache.New(p, load, config)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func once() *rebound.Policy { return rebound.MustParse("RETRY(1)") }

// slow returns a loader that takes d, and answers with the number of its call.
func slow(d time.Duration, calls *atomic.Int64) func(context.Context, string) (int64, error) {
	return func(ctx context.Context, _ string) (int64, error) {
		n := calls.Add(1)
		select {
		case <-time.After(d):
			return n, nil
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func want[V comparable](t *testing.T, c *cache.Cache[string, V], value V) {
	t.Helper()
	if got, err := c.Get(t.Context(), "k"); err != nil || got.Value != value || got.Stale || got.Err != nil {
		t.Errorf("got %+v and %v, want a fresh %v", got, err, value)
	}
}

func TestAThousandCallersOfOneKeyMakeOneCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		c := newCache(t, nil, cache.Config{}, slow(time.Second, &calls))
		var wg sync.WaitGroup
		for range 1000 {
			wg.Go(func() { want(t, c, 1) })
		}
		wg.Wait()
		if calls.Load() != 1 {
			t.Errorf("%d calls", calls.Load())
		}
	})
}

func TestAValueIsFreshThenStaleThenGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls, failure := 0, error(nil)
		c := newCache(t, rebound.MustParse("RETRY(2, waitDuration:0)"), cache.Config{Fresh: time.Minute, Stale: time.Hour}, func(context.Context, string) (int, error) {
			calls++
			return calls, failure
		})
		want(t, c, 1)
		time.Sleep(time.Minute - 1)
		want(t, c, 1)
		time.Sleep(time.Nanosecond)
		want(t, c, 2)

		failure = errDown
		time.Sleep(61*time.Minute - 1)
		if got, err := c.Get(t.Context(), "k"); err != nil || got.Value != 2 || !got.Stale || got.Age != 61*time.Minute-1 || !errors.Is(got.Err, errDown) || calls != 4 {
			t.Errorf("got %+v and %v after %d calls", got, err, calls)
		}
		time.Sleep(time.Nanosecond)
		if got, err := c.Get(t.Context(), "k"); !errors.Is(err, errDown) || got != (cache.Result[int]{}) {
			t.Errorf("too old, but got %+v and %v", got, err)
		}
		failure = nil
		want(t, c, 7)
	})
}

func TestNoneAndHugeAges(t *testing.T) {
	for _, test := range []struct {
		config cache.Config
		stale  bool
	}{
		{cache.Config{Fresh: rebound.None}, true},
		{cache.Config{Fresh: 1, Stale: math.MaxInt64}, true},
		{cache.Config{Fresh: 1, Stale: rebound.None}, false},
		{cache.Config{Fresh: rebound.None, Stale: rebound.None}, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := newCache(t, once(), test.config, func(context.Context, string) (int, error) { return 0, errDown })
			c.Set("k", 1)
			time.Sleep(time.Nanosecond)
			if got, err := c.Get(t.Context(), "k"); got.Stale != test.stale || (err == nil) != test.stale {
				t.Errorf("%+v: got %+v and %v", test.config, got, err)
			}
		})
	}
}

func TestAStaleValueStandsInForFailuresButNotForAnswers(t *testing.T) {
	notFound := rebound.RetryIf(func(err error) bool { return !errors.Is(err, errNotFound) })
	open := rebound.MustParse("RETRY(2) > CB(50%)")
	open.ForceOpen()
	inner := once().Run(t.Context(), func(context.Context) error { return errDown })
	for name, test := range map[string]struct {
		policy  *rebound.Policy
		err     error // nil hangs
		staleIf func(error) bool
		stale   bool
	}{
		"a failure":                    {policy: once(), err: errDown, stale: true},
		"a failure, with no RETRY":     {policy: rebound.MustParse("CB(50%)"), err: errDown, stale: true},
		"a failure, under two RETRYs":  {policy: rebound.MustParse("DEADLINE(1m) > RETRY(2) > RETRY(2)"), err: errDown, stale: true},
		"an inner policy that gave up": {policy: rebound.MustParse("CB(50%)"), err: inner, stale: true},
		"an injected fault":            {policy: rebound.MustParse("RETRY(2) > FAULT(100%, status:404)"), err: errNotFound, stale: true},
		"throttling":                   {policy: once(), err: rebound.RetryAfter(errDown, time.Hour), stale: true},
		"an unknown outcome":           {policy: once(), err: rebound.Unknown(errDown), stale: true},
		"an open breaker":              {policy: open, err: errNotFound, stale: true},
		"a timeout that is filtered":   {policy: rebound.MustParse("TIMEOUT(1s) > RETRY(2)", rebound.RetryOn(errDown)), stale: true},
		"permanent":                    {policy: once(), err: fmt.Errorf("user: %w", rebound.Permanent(errNotFound))},
		"permanent, with no RETRY":     {policy: rebound.MustParse("CB(50%)"), err: rebound.Permanent(errNotFound)},
		"filtered":                     {policy: rebound.MustParse("RETRY(2)", notFound), err: errNotFound},
		"permanent, but wanted":        {policy: once(), err: rebound.Permanent(errNotFound), staleIf: func(error) bool { return true }, stale: true},
		"a failure, but not wanted":    {policy: once(), err: errDown, staleIf: func(error) bool { return false }},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := newCache(t, test.policy, cache.Config{Fresh: rebound.None, StaleIf: test.staleIf}, func(ctx context.Context, _ string) (int, error) {
				if test.err == nil {
					<-ctx.Done()
					return 0, ctx.Err()
				}
				return 0, test.err
			})
			c.Set("k", 1)
			got, err := c.Get(t.Context(), "k")
			if got.Stale != test.stale || (err == nil) != test.stale || (c.Len() == 1) != test.stale {
				t.Errorf("%s: got %+v and %v, and %d are kept", name, got, err, c.Len())
			}
		})
	}
}

func TestOneCallersLeavingFailsNoOther(t *testing.T) {
	type tenant struct{}
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		c := newCache(t, once(), cache.Config{}, func(ctx context.Context, key string) (int64, error) {
			n, err := slow(time.Second, &calls)(ctx, key)
			if _, limited := ctx.Deadline(); limited || ctx.Value(tenant{}) != "a" {
				t.Error("the call has its first caller's deadline, or lacks its values")
			}
			return n, err
		})
		var wg sync.WaitGroup
		wg.Go(func() {
			began := time.Now()
			_, err := c.Get(context.WithValue(within(t, time.Millisecond), tenant{}, "a"), "k")
			if !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != time.Millisecond {
				t.Errorf("%v after %v", err, time.Since(began))
			}
		})
		synctest.Wait()
		want(t, c, 1)
		wg.Wait()
	})
}

func TestTheCallEndsWhenAllHaveLeftAndTheNextCallerStartsAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls, running atomic.Int64
		c := newCache(t, nil, cache.Config{}, func(ctx context.Context, key string) (int64, error) {
			running.Add(1)
			defer running.Add(-1)
			return slow(time.Hour, &calls)(ctx, key)
		})
		var leave []func()
		for range 3 {
			ctx, cancel := context.WithCancel(t.Context())
			leave = append(leave, cancel)
			go func() {
				if _, err := c.Get(ctx, "k"); !errors.Is(err, context.Canceled) {
					t.Error(err)
				}
			}()
		}
		for _, cancel := range leave {
			if synctest.Wait(); running.Load() != 1 {
				t.Errorf("%d calls are running", running.Load())
			}
			cancel()
		}
		if synctest.Wait(); running.Load() != 0 {
			t.Error("the call outlived its callers")
		}
		want(t, c, 2)
	})
}

func TestADeadlineGetsTheStaleValueAndACancellationDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		p := rebound.MustParse("CB(50%)")
		c := newCache(t, p, cache.Config{Fresh: rebound.None, Stale: time.Hour}, slow(time.Hour, &calls))
		c.Set("k", 7)
		for range 30 {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(time.Millisecond, cancel)
			if _, err := c.Get(ctx, "k"); !errors.Is(err, context.Canceled) {
				t.Fatal(err)
			}
		}
		if synctest.Wait(); p.BreakerState().String() != "closed" {
			t.Error("cancellations opened the breaker")
		}
		var got cache.Result[int64]
		for range 100 {
			got, _ = c.Get(within(t, time.Millisecond), "k")
			if synctest.Wait(); got.Value != 7 || !got.Stale {
				t.Fatalf("got %+v", got)
			}
		}
		if !errors.Is(got.Err, rebound.ErrOpen) {
			t.Errorf("calls that hang left the breaker closed: %v", got.Err)
		}
		before := calls.Load()
		if got, _ := c.Get(within(t, 0), "k"); !got.Stale || calls.Load() != before {
			t.Errorf("with no time left, got %+v", got)
		}
	})
}

// stream has a caller with a second's patience arrive twice a second, until one is served. It returns how long that took.
func stream(t *testing.T, c *cache.Cache[string, int64]) time.Duration {
	var wg sync.WaitGroup
	defer wg.Wait()
	began := time.Now()
	for c.Len() == 0 && time.Since(began) < time.Hour {
		wg.Go(func() { _, _ = c.Get(within(t, time.Second), "k") })
		time.Sleep(time.Second / 2)
	}
	return time.Since(began)
}

func TestACallThatHangsDoesNotHoldItsKeyForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		c := newCache(t, nil, cache.Config{}, func(ctx context.Context, _ string) (int64, error) {
			if calls.Add(1) == 1 {
				<-ctx.Done()
			}
			return 1, ctx.Err()
		})
		if took := stream(t, c); took > 11*time.Second || calls.Load() != 2 {
			t.Errorf("served after %v and %d calls", took, calls.Load())
		}
	})
}

func TestACallThatIsSlowerThanItsCallersStillFillsTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		c := newCache(t, nil, cache.Config{}, slow(15*time.Second, &calls))
		if took := stream(t, c); took > 26*time.Second || calls.Load() != 2 {
			t.Errorf("served after %v and %d calls", took, calls.Load())
		}
	})
}

func TestAChangeDuringACallIsNotUndoneByIt(t *testing.T) {
	type ints = cache.Cache[string, int64]
	for name, test := range map[string]struct {
		change func(*ints)
		after  int64
	}{
		"Invalidate": {func(c *ints) { c.Invalidate("k") }, 2},
		"Clear":      {(*ints).Clear, 2},
		"Set":        {func(c *ints) { c.Set("k", 9) }, 9},
	} {
		for _, askMeanwhile := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					var calls atomic.Int64
					c := newCache(t, nil, cache.Config{}, func(context.Context, string) (int64, error) {
						n := calls.Add(1)
						if n == 1 {
							time.Sleep(time.Second)
						}
						return n, nil
					})
					var wg sync.WaitGroup
					wg.Go(func() { want(t, c, 1) })
					synctest.Wait()
					test.change(c)
					if askMeanwhile {
						want(t, c, test.after)
					}
					wg.Wait()
					want(t, c, test.after)
				})
			})
		}
	}
}

func TestAnInvalidatedValueIsNotServedStale(t *testing.T) {
	var c *cache.Cache[string, int]
	c = newCache(t, once(), cache.Config{Fresh: rebound.None}, func(context.Context, string) (int, error) {
		c.Invalidate("k")
		return 0, errDown
	})
	c.Set("k", 1)
	if got, err := c.Get(t.Context(), "k"); !errors.Is(err, errDown) {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestNoReaderSeesAValueFromBeforeAnInvalidation(t *testing.T) {
	const keys = 24
	var source, invalidated [keys]atomic.Int64
	c := newCache(t, once(), cache.Config{Size: 16}, func(_ context.Context, key int) ([2]int64, error) {
		defer runtime.Gosched()
		return [2]int64{int64(key), source[key].Load()}, nil
	})
	var wg sync.WaitGroup
	for worker := range 8 {
		wg.Go(func() {
			dice := rand.New(rand.NewPCG(1, uint64(worker)))
			for range 2000 {
				key := dice.IntN(keys)
				if key%8 == worker {
					version := source[key].Add(1)
					c.Invalidate(key)
					invalidated[key].Store(version)
				}
				least := invalidated[key].Load()
				if got, err := c.Get(t.Context(), key); err != nil || got.Value[0] != int64(key) || got.Value[1] < least {
					t.Errorf("key %d is at version %d, but got %+v and %v", key, least, got, err)
					return
				}
			}
		})
	}
	wg.Wait()
}

func TestAPanicReachesEachCallerAndLeavesTheKeyUsable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int64
		c := newCache(t, rebound.MustParse("RETRY(3) > BULKHEAD(1)"), cache.Config{}, func(context.Context, string) (int64, error) {
			time.Sleep(time.Second)
			switch calls.Add(1) {
			case 1, 2:
				panic(errDown)
			case 3:
				runtime.Goexit()
			}
			return calls.Load(), nil
		})
		for round, ctx := range []context.Context{t.Context(), context.Background(), t.Context()} {
			var wg sync.WaitGroup
			for range 3 {
				wg.Go(func() {
					defer func() {
						e, ok := recover().(*cache.PanicError)
						if !ok || errors.Is(e, errDown) != (round < 2) || !strings.Contains(e.Error(), "cache_test.go") {
							t.Errorf("recovered %v", e)
						}
					}()
					_, _ = c.Get(ctx, "k")
				})
			}
			wg.Wait()
		}
		want(t, c, 4)
	})
}

func TestAPanicAfterAllHaveLeftIsLogged(t *testing.T) {
	var logged bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, nil, cache.Config{}, func(ctx context.Context, _ string) (int, error) {
			<-ctx.Done()
			panic("too late")
		})
		_, _ = c.Get(within(t, time.Second), "k")
		if synctest.Wait(); !strings.Contains(logged.String(), "too late") {
			t.Errorf("logged %q", &logged)
		}
	})
}

func TestALoaderMayGetOtherKeysButNotItsOwn(t *testing.T) {
	var c *cache.Cache[int, int]
	c = newCache(t, once(), cache.Config{}, func(ctx context.Context, n int) (int, error) {
		if n == 0 {
			return 0, nil
		}
		next := n - 1
		if n < 0 {
			next = -3 - n // -1 and -2 need each other
		}
		got, err := c.Get(ctx, next)
		return got.Value + n, err
	})
	if got, err := c.Get(t.Context(), 4); got.Value != 10 {
		t.Errorf("got %+v and %v", got, err)
	}
	if _, err := c.Get(t.Context(), -1); err == nil || !strings.Contains(err.Error(), "needs that same key") {
		t.Error(err)
	}
}

func TestEachCallersServerHearsThatTheCallGaveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, rebound.MustParse("RETRY(2)"), cache.Config{}, func(context.Context, string) (int, error) { return 0, errDown })
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() {
				hop := &driver.Hop{Context: t.Context()}
				if _, err := c.Get(hop, "k"); err == nil || !hop.Spent() {
					t.Errorf("the hop above would retry after %v", err)
				}
			})
		}
		wg.Wait()
	})
}

func TestAFloodStaysWithinTheBoundAndSparesTheKeysInUse(t *testing.T) {
	const size, hot = 1000, 800
	hotLoads := 0
	c := newCache(t, once(), cache.Config{Size: size, Fresh: time.Hour}, func(_ context.Context, key int) (int, error) {
		if key < hot {
			hotLoads++
		}
		return key, nil
	})
	get := func(from, to int) {
		for key := from; key < to; key++ {
			if got, _ := c.Get(context.Background(), key); got.Value != key || c.Len() > size {
				t.Fatalf("got %+v for %d, and %d are kept", got, key, c.Len())
			}
		}
	}
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	get(0, hot)
	get(0, hot)
	before := heap()
	get(hot, 30*size)
	if grown := heap() - before; grown > 200<<10 {
		t.Errorf("the heap grew by %d KiB", grown>>10)
	}
	if get(0, hot); hotLoads != hot {
		t.Errorf("the flood evicted %d keys that were in use", hotLoads-hot)
	}
}

func TestNewKeysInUseDisplaceOldOnes(t *testing.T) {
	loads := 0
	c := newCache(t, once(), cache.Config{Size: 200, Fresh: time.Hour}, func(context.Context, int) (int, error) {
		loads++
		return 0, nil
	})
	for _, first := range []int{0, 1000, 2000} {
		for range 20 {
			loads = 0
			for key := range 150 {
				_, _ = c.Get(context.Background(), first+key)
			}
		}
		if loads > 15 {
			t.Errorf("%d of the 150 keys from %d are still missing", loads, first)
		}
	}
}

func TestValuesTooOldToServeMakeWayBeforeTheCacheIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(t, nil, cache.Config{Fresh: 5 * time.Second, Stale: 5 * time.Second}, func(context.Context, int) (int, error) { return 0, nil })
		for key := range 100 {
			c.Set(key, 0)
			time.Sleep(time.Second)
		}
		if c.Len() != 10 {
			t.Errorf("%d are kept", c.Len())
		}
	})
}

func TestItAgreesWithAMap(t *testing.T) {
	for _, size := range []int{1, 2, 7, 64, 300} {
		dice, model := rand.New(rand.NewPCG(2, uint64(size))), map[int]int{}
		c := newCache(t, once(), cache.Config{Size: size, Fresh: time.Hour}, func(context.Context, int) (int, error) { return 0, errDown })
		for step := range 5000 {
			switch key := dice.IntN(300); dice.IntN(4) {
			case 0:
				c.Invalidate(key)
				delete(model, key)
			case 1:
				got, err := c.Get(context.Background(), key)
				if value, set := model[key]; err == nil && (!set || got.Value != value) || err != nil && set && size == 300 {
					t.Fatalf("size %d, step %d: got %+v and %v, want %d", size, step, got, err, value)
				}
			default:
				c.Set(key, step)
				model[key] = step
			}
			if c.Len() > size || size == 300 && c.Len() != len(model) {
				t.Fatalf("size %d, step %d: %d are kept", size, step, c.Len())
			}
		}
	}
}

func TestAFreshHitAllocatesNothing(t *testing.T) {
	type key struct {
		tenant string
		id     int
	}
	c := newCache(t, nil, cache.Config{Fresh: time.Hour}, func(context.Context, key) ([]byte, error) { return []byte("v"), nil })
	if allocs := testing.AllocsPerRun(100, func() { _, _ = c.Get(t.Context(), key{"a", 1000}) }); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}

func TestBadInputIsRefusedByName(t *testing.T) {
	load := func(context.Context, float64) (int, error) { return 1, nil }
	for name, config := range map[string]cache.Config{"Size": {Size: -1}, "Fresh": {Fresh: -time.Second}, "Stale": {Stale: -time.Second}} {
		if _, err := cache.New(nil, load, config); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := cache.New[int, int](nil, nil, cache.Config{}); err == nil {
		t.Error("a nil function was taken")
	}
	c := newCache(t, nil, cache.Config{}, load)
	c.Set(math.NaN(), 1)
	if _, err := c.Get(t.Context(), math.NaN()); err == nil || c.Len() != 0 {
		t.Errorf("NaN: %v, and %d are kept", err, c.Len())
	}
}
