package rebound_test

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
)

const headline = "TIMEOUT(3s) > RETRY(3) > CB(50%)"

// offer starts n calls, evenly spaced, and returns how many failed.
func offer(n int, gap time.Duration, call func(i int) error) int {
	var lost atomic.Int32
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() {
			if call(i) != nil {
				lost.Add(1)
			}
		})
		time.Sleep(gap)
	}
	calls.Wait()
	return int(lost.Load())
}

func work(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// outage returns a service that takes a while, and fails for a stretch of time from now.
func outage(takes, from, length time.Duration) func(context.Context) error {
	began := time.Now()
	return func(ctx context.Context) error {
		if at := time.Since(began); at >= from && at < from+length {
			return errBoom
		}
		return work(takes)(ctx)
	}
}

func TestAnOutageOfASecondLosesFewCalls(t *testing.T) {
	inBubble(t, headline, func(t *testing.T, r *rig) {
		service := outage(10*ms, 2*sec, sec)
		if lost := offer(1400, 10*ms, func(int) error { return r.run(service) }); lost > 200 {
			t.Errorf("%d calls were lost", lost)
		}
	})
}

func TestABlipThatOpensTheBreakerCostsFewerCallsThanNoPolicy(t *testing.T) {
	for _, line := range []string{headline, "RETRY(4, waitDuration:500ms, backoff:2, jitter:full, budget:10%) > CB(50%)"} {
		for _, length := range []time.Duration{60 * ms, 300 * ms, sec, 1900 * ms} {
			inBubble(t, line, func(t *testing.T, r *rig) {
				service := outage(10*ms, 200*ms, length)
				lost := offer(2500, ms, func(int) error { return r.run(service) })
				if anyway := int(length / ms); lost > anyway/4 || len(r.seen(rebound.EventBreakerChange)) == 0 {
					t.Errorf("%s lost %d calls in %v, and no policy loses %d", line, lost, length, anyway)
				}
			})
		}
	}
}

func TestABusyBreakerAddsLittleToAnOutageOfAnyLength(t *testing.T) {
	for _, line := range []string{headline, "CB(50%)"} {
		for _, length := range []time.Duration{2700 * ms, 3600 * ms, 5 * sec, 9 * sec, 30 * sec} {
			inBubble(t, line, func(t *testing.T, r *rig) {
				service, anyway := outage(10*ms, 2*sec, length), int(length/(10*ms))
				if lost := offer(anyway+1400, 10*ms, func(int) error { return r.run(service) }); lost > anyway+anyway/20+5 {
					t.Errorf("%s lost %d calls in %v, and no policy loses %d", line, lost, length, anyway)
				}
			})
		}
	}
}

func TestABreakerRefusesAtOnceUnlessWaitingCanRideOutABlip(t *testing.T) {
	for _, c := range []struct {
		why, line   string
		healthy, at time.Duration // how long the service works, and when the call is made after that
		patience    time.Duration
		waits       time.Duration
	}{
		{"a blip", headline, sec, 600 * ms, time.Minute, 2 * sec},
		{"two probes have failed", headline, sec, 4 * sec, time.Minute, 0},
		{"it never worked", headline, 0, 600 * ms, time.Minute, 0},
		{"the wait was given", "RETRY(3) > CB(wait:1s)", sec, 600 * ms, time.Minute, 0},
		{"the turns are too short", "RETRY(3, waitDuration:100ms) > CB(50%)", sec, 600 * ms, time.Minute, 0},
		{"the deadline is too near", headline, sec, 600 * ms, 500 * ms, 0},
	} {
		inBubble(t, c.line, func(t *testing.T, r *rig) {
			service := outage(0, c.healthy, time.Hour)
			var others sync.WaitGroup
			defer others.Wait()
			others.Go(func() { offer(600, 10*ms, func(int) error { return r.run(service) }) })
			time.Sleep(c.healthy + c.at + ms)
			began := time.Now()
			err := r.Run(within(t, c.patience), service)
			if wantIs(t, err, rebound.ErrOpen); time.Since(began) != c.waits || errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("%s: %v after %v", c.why, err, time.Since(began))
			}
		})
	}
}

func TestAQueueInFrontOfDeadlinesKeepsItsGoodput(t *testing.T) {
	for _, line := range []string{"CB(50%) > LIMIT(100/s)", "CB(50%) > BULKHEAD(5, queue:200)", "LIMIT(100/s) > CB(50%)", "BULKHEAD(5, queue:200) > CB(50%)"} {
		inBubble(t, line, func(t *testing.T, r *rig) {
			served := 14_400 - offer(14_400, sec/120, func(int) error { return r.Run(within(t, sec), work(50*ms)) })
			if r.wantCount(rebound.EventBreakerChange, 0); served < 11_800 {
				t.Errorf("%s served %d of the 12,000 that it could", line, served)
			}
		})
	}
}

func TestTheBudgetDoesNotTurnABlipIntoLostCalls(t *testing.T) {
	for seed := range uint64(10) {
		synctest.Test(t, func(t *testing.T) {
			p, service := rebound.Default(rebound.WithSeed(seed)), outage(10*ms, 0, 50*ms)
			if lost := offer(200, 0, func(int) error { return p.Run(t.Context(), service) }); lost > 20 {
				t.Errorf("seed %d: %d of 200 calls were lost", seed, lost)
			}
		})
	}
}

func TestTheBudgetDoesNotLetABatchRaceThroughAnOutage(t *testing.T) {
	for seed := range uint64(10) {
		synctest.Test(t, func(t *testing.T) {
			p, service, lost := rebound.Default(rebound.WithSeed(seed)), outage(10*ms, 500*ms, 10*sec), 0
			for range 1000 {
				if p.Run(t.Context(), service) != nil {
					lost++
				}
			}
			if lost > 30 {
				t.Errorf("seed %d: %d of 1,000 items were lost", seed, lost)
			}
		})
	}
}

func TestFailuresThatMerelyFinishFirstOpenNoBreaker(t *testing.T) {
	inBubble(t, "CB(50%)", func(_ *testing.T, r *rig) {
		offer(1000, 0, func(i int) error {
			if i%100 == 0 {
				return r.run(func(context.Context) error { time.Sleep(ms); return errBoom })
			}
			return r.run(work(100 * ms))
		})
		r.wantCount(rebound.EventBreakerChange, 0)
	})
}

func TestYesterdaysFailuresOpenNoBreaker(t *testing.T) {
	inBubble(t, headline, func(_ *testing.T, r *rig) {
		_ = r.run(fail)
		time.Sleep(24 * time.Hour)
		r.repeat(10, succeed)
		r.wantCount(rebound.EventBreakerChange, 0)
	})
}

func TestABreakerCostsNoCallAmongVeryManyKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, refused := rebound.MustParse("CB(50%) > LIMIT(1/s, maxWait:0)"), 0
		for i := range 300_000 {
			if errors.Is(p.For(strconv.Itoa(i)).Run(t.Context(), succeed), rebound.ErrRejected) {
				refused++
			}
			if i%50 == 49 {
				time.Sleep(100 * ms)
			}
		}
		if refused > 0 {
			t.Errorf("%d calls were refused", refused)
		}
	})
}

func TestLongKeysTakeLittleMoreMemoryThanShortOnes(t *testing.T) {
	heldBy := func(length int) uint64 {
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		p, padding := rebound.MustParse("CB"), strings.Repeat("k", length)
		for i := range 5000 {
			_ = p.For(padding+strconv.Itoa(i)).Run(t.Context(), fail)
		}
		runtime.GC()
		runtime.ReadMemStats(&after)
		runtime.KeepAlive(p)
		return after.HeapAlloc - before.HeapAlloc
	}
	if short, long := heldBy(8), heldBy(4096); long > short*3/2 {
		t.Errorf("%d bytes for short keys, and %d for long ones", short, long)
	}
}

func TestEachOfManyKeysCanBeForced(t *testing.T) {
	p := rebound.MustParse("CB")
	for i := range 20_000 {
		p.For(strconv.Itoa(2 * i)).ForceOpen()
	}
	wantState(t, p.For("39998").For("beneath"), breaker.ForcedOpen)
	wantState(t, p.For("39997"), breaker.Closed)
}

// The time for one key should not grow with their number.
func BenchmarkForceOpen(b *testing.B) {
	for _, n := range []int{2000, 20_000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			for b.Loop() {
				p := rebound.MustParse("CB")
				for i := range n {
					p.For(strconv.Itoa(i)).ForceOpen()
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/key")
		})
	}
}

func TestProbesThatNeverEndDoNotKeepABreakerShut(t *testing.T) {
	inBubble(t, "CB(50%)", func(t *testing.T, r *rig) {
		r.repeat(5, fail)
		time.Sleep(sec)
		for range 3 {
			go r.run(hang) //nolint:errcheck // they last as long as the test
		}
		time.Sleep(sec)
		r.repeat(3, succeed)
		wantState(t, r.Policy, breaker.Closed)
	})
}

func TestBeingAskedToWaitOpensNoBreaker(t *testing.T) {
	inBubble(t, "CB(50%)", func(t *testing.T, r *rig) {
		r.repeat(20, failWith(rebound.RetryAfter(errBoom, sec)))
		wantState(t, r.Policy, breaker.Closed)
	})
}

func TestALongCallInAQueueDoesNotGetShortOnesRefused(t *testing.T) {
	for _, line := range []string{"BULKHEAD(2, queue:10)", "LIMIT(20/s, burst:1)"} {
		inBubble(t, line, func(t *testing.T, r *rig) {
			offer(3, 0, func(int) error { return r.Run(within(t, sec), work(10*ms)) })
			offer(3, 0, func(int) error { return r.run(work(time.Minute)) })
			if lost := offer(6, 0, func(int) error { return r.Run(within(t, sec), work(10*ms)) }); lost > 0 {
				t.Errorf("%s refused %d calls", line, lost)
			}
		})
	}
}
