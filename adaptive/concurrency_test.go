package adaptive_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rebound-go/rebound/adaptive"
)

func ExampleConcurrency() {
	var limit adaptive.Concurrency
	if permit := limit.Acquire(start); permit.OK() {
		limit.Release(start.Add(20*time.Millisecond), permit, adaptive.Served)
	}
	fmt.Println(limit.Limit(), limit.Latency())
	// Output: 20 20ms
}

// Whatever a limiter has been through, it stays within its bounds, and lets a healthy service's calls through again.
func TestAConcurrencyRecoversFromAnyHistory(t *testing.T) {
	for seed := range uint64(100) {
		rng, now := rand.New(rand.NewPCG(seed, 0)), start
		var c adaptive.Concurrency
		bounds := adaptive.Bounds{Min: rng.IntN(4), Max: 60 + rng.IntN(1000)}
		c.SetBounds(bounds)
		var held []adaptive.Permit
		for range 20 {
			step, outcomes, eager := time.Duration(rng.IntN(3))<<rng.IntN(28), 1+rng.IntN(3), rng.Float64()
			for range 500 {
				now = now.Add(step)
				if rng.Float64() < eager {
					if p := c.Acquire(now); p.OK() {
						held = append(held, p)
					}
				} else if len(held) > 0 {
					i := rng.IntN(len(held))
					c.Release(now, held[i], adaptive.Outcome(outcomes-1-rng.IntN(2)%outcomes))
					held[i], held = held[len(held)-1], held[:len(held)-1]
				}
				if limit := c.Limit(); limit < max(bounds.Min, 1) || limit > bounds.Max {
					t.Fatalf("seed %d: the limit is %d", seed, limit)
				}
			}
		}
		for _, p := range held {
			c.Release(now, p, adaptive.Served)
		}
		// A call comes each millisecond, and takes 30.
		var running [30]adaptive.Permit
		refused := 0
		for i := range 30_000 {
			now = now.Add(time.Millisecond)
			slot := &running[i%len(running)]
			if slot.OK() {
				c.Release(now, *slot, adaptive.Served)
			}
			if *slot = c.Acquire(now); !slot.OK() && i >= 20_000 {
				refused++
			}
		}
		if refused > 0 {
			t.Errorf("seed %d: %d calls were refused after twenty seconds, at a limit of %d", seed, refused, c.Limit())
		}
	}
}

// The first calls of a batch pile up as those of an overloaded service do.
func TestAConcurrencyLetsAQuietClientStartABatchOfSlowerCalls(t *testing.T) {
	for _, takes := range []int{45, 60, 90, 300} { // in milliseconds, where the earlier calls took 30
		var c adaptive.Concurrency
		now := start
		for range 200 {
			p := c.Acquire(now)
			c.Release(now.Add(30*time.Millisecond), p, adaptive.Served)
			now = now.Add(100 * time.Millisecond)
		}
		running, refused := make([]adaptive.Permit, takes/5), 0
		for i := range 4000 {
			now = now.Add(5 * time.Millisecond)
			slot := &running[i%len(running)]
			if slot.OK() {
				c.Release(now, *slot, adaptive.Served)
			}
			if *slot = c.Acquire(now); !slot.OK() && i >= 2000 {
				refused++
			}
		}
		if refused > 0 {
			t.Errorf("%d calls of %d ms were refused after ten seconds, at a limit of %d", refused, takes, c.Limit())
		}
	}
}
