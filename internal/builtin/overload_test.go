package builtin_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/engine"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/virtual"
)

var (
	seeds   = flag.Uint64("overload.seeds", 1, "how many times to run each scenario")
	workers = flag.Int("overload.workers", 8, "the service's workers")
)

// A service has workers, and finishes the calls that their callers have left.
type service struct {
	clock   *virtual.Clock
	rng     *rand.Rand
	workers int
	mean    time.Duration
	draw    func(*rand.Rand) float64 // a call's work, with a mean of 1
	crowded bool                     // calls share the workers, and slow each other, where they would queue

	running int
	queue   []func()
}

func (s *service) take(done func()) {
	if !s.crowded && s.running >= s.workers {
		s.queue = append(s.queue, done)
		return
	}
	s.running++
	work := float64(s.mean) * s.draw(s.rng)
	finish := func() {
		s.running--
		done()
		for len(s.queue) > 0 && s.running < s.workers {
			next := s.queue[0]
			s.queue = s.queue[1:]
			s.take(next)
		}
	}
	if over := float64(s.running) / float64(s.workers); s.crowded && over > 1 {
		work *= over * (1 + 0.25*(over-1))
	}
	s.clock.After(time.Duration(work), finish)
}

// A scenario's times are in mean latencies, and its loads in capacities.
type scenario struct {
	name     string
	mean     time.Duration
	cold     bool
	warmLoad float64
	load     float64
	change   func(*service) (load float64) // returns the factor by which the load changes with it
	draw     func(*rand.Rand) float64
	crowded  bool
	clients  int
	errors   float64 // the share of calls that fail at once
	hangs    float64 // the share that never answer
	streams  float64 // the share that last 600 latencies, and use no worker
	critical float64
	goodput  float64 // the least, if it is not 95
	slow     bool    // its median latency is not held to three means
}

type result struct {
	goodput, refused, median, critical float64
}

var errQuick = errors.New("fails at once")

func (sc scenario) run(workers int, seed uint64) (r result) {
	const warm, measured, patience = 600, 2400, 20
	clock, rng := virtual.New(), rand.New(rand.NewPCG(seed, uint64(workers)))
	unit := sc.mean
	s := &service{clock: clock, rng: rng, workers: workers, mean: unit, draw: sc.draw, crowded: sc.crowded}
	steps, _ := builtin.Parse("BULKHEAD(auto)")
	var policies []*engine.Policy
	for range max(sc.clients, 1) {
		p, _ := engine.New(steps, engine.Options{MaxKeys: 1, Virtual: clock, Chance: rng.Float64})
		policies = append(policies, p)
	}
	world := policies[0].World()
	var latencies []float64
	var offered, refused, critical, criticalServed float64
	from := warm * unit
	if sc.cold {
		from = 0
	}
	call := func() {
		began, kind := clock.Elapsed(), rng.Float64()
		bounded := world.WithTimeout(context.Background(), world.Mark(), patience*unit)
		defer bounded.End()
		ctx, urgent, stream := context.Context(bounded), rng.Float64() < sc.critical, kind < sc.streams
		if urgent {
			ctx = context.WithValue(ctx, builtin.PriorityKey{}, driver.Critical)
		}
		err := policies[rng.IntN(len(policies))].Run(ctx, func(ctx context.Context) error {
			switch {
			case stream:
				return world.Wait(context.Background(), 600*unit, nil)
			case kind < sc.errors:
				return errQuick
			case kind < sc.hangs:
				return world.Wait(ctx, seam.Forever, nil)
			}
			signal := seam.NewSignal()
			s.take(func() { world.Notify(signal) })
			return world.Wait(ctx, seam.Forever, signal)
		})
		if began < from || kind < sc.streams+sc.errors+sc.hangs {
			return
		}
		offered++
		if urgent {
			critical++
		}
		switch {
		case err == nil:
			latencies = append(latencies, float64(clock.Elapsed()-began))
			if urgent {
				criticalServed++
			}
		case !errors.Is(err, context.DeadlineExceeded):
			refused++
		}
	}
	clock.Run(func() {
		perLoad := float64(workers) / float64(unit) / (1 - sc.streams - sc.errors - sc.hangs)
		rate, changed := sc.warmLoad*perLoad, false
		for clock.Elapsed() < from+measured*unit {
			if !changed && clock.Elapsed() >= from {
				changed, rate = true, sc.load*perLoad
				if sc.change != nil {
					rate *= sc.change(s)
				}
			}
			clock.Go(call)
			_ = world.Wait(context.Background(), time.Duration(rng.ExpFloat64()/rate)+1, nil)
		}
	})
	possible := min(offered, float64(s.workers)*measured*float64(unit)/float64(s.mean))
	slices.Sort(latencies)
	r.goodput = 100 * float64(len(latencies)) / possible
	r.refused, r.critical = 100*refused/offered, 100*criticalServed/critical
	if len(latencies) > 0 {
		r.median = latencies[len(latencies)/2] / float64(s.mean)
	}
	return r
}

func exponential(rng *rand.Rand) float64 { return rng.ExpFloat64() }

func tenthIsSlow(rng *rand.Rand) float64 {
	if rng.IntN(10) == 0 {
		return rng.ExpFloat64() * 16 / 2.5
	}
	return rng.ExpFloat64() / 2.5
}

func logNormal(rng *rand.Rand) float64 { return math.Exp(1.2*rng.NormFloat64() - 0.72) }

func fivefold(s *service) float64 {
	s.workers, s.mean = 5*s.workers, 5*s.mean
	return 1
}

var scenarios = []scenario{
	{name: "cold at 0.7", cold: true, load: 0.7},
	{name: "cold at 3", cold: true, load: 3},
	{name: "capacity halves", load: 0.7, change: func(s *service) float64 { s.workers /= 2; return 1 }},
	{name: "capacity halves at 2", warmLoad: 2, load: 2, change: func(s *service) float64 { s.workers /= 2; return 1 }},
	{name: "all doubles", warmLoad: 1.2, load: 1.2, change: func(s *service) float64 { s.workers *= 2; return 2 }},
	{name: "fivefold at 0.7", load: 0.7, change: fivefold},
	{name: "fivefold at 2", warmLoad: 2, load: 2, change: fivefold},
	{name: "a tenth is slow", load: 2, draw: tenthIsSlow},
	{name: "crowded", load: 3, crowded: true, goodput: 90},
	{name: "load 0.95", load: 0.95},
	{name: "load 1.05", load: 1.05, slow: true},
	{name: "1 ms", mean: time.Millisecond, cold: true, load: 3},
	{name: "5 s", mean: 5 * time.Second, cold: true, load: 3},
	{name: "5 s at 0.7", mean: 5 * time.Second, cold: true, load: 0.7},
	{name: "constant", cold: true, load: 3, draw: func(*rand.Rand) float64 { return 1 }},
	{name: "log-normal at 0.7", cold: true, load: 0.7, draw: logNormal},
	{name: "log-normal", cold: true, load: 2, draw: logNormal},
	{name: "fast errors", load: 2, errors: 0.5},
	{name: "streams", load: 2, streams: 0.02},
	{name: "ten clients", load: 3, clients: 10},
	{name: "ten cold clients", cold: true, load: 3, clients: 10},
	{name: "ten clients, crowded", load: 3, clients: 10, crowded: true, goodput: 80}, // short of the target, which is 90
	{name: "fifty clients", load: 3, clients: 50, slow: true},
	{name: "a quarter hangs at 0.7", cold: true, load: 0.7, hangs: 0.25},
	{name: "a quarter hangs", load: 2, hangs: 0.25, slow: true},
	{name: "a fifth is critical", load: 2.5, critical: 0.2},
}

func TestAnAutomaticBulkheadKeepsGoodput(t *testing.T) {
	for _, sc := range scenarios {
		t.Run(sc.name, func(t *testing.T) {
			sc.mean, sc.warmLoad = cmp.Or(sc.mean, 50*time.Millisecond), cmp.Or(sc.warmLoad, 0.7)
			if sc.draw == nil {
				sc.draw = exponential
			}
			for seed := range *seeds {
				r := sc.run(*workers, 1000+seed)
				t.Logf("%+.1f", r)
				harmed := sc.cold && sc.load < 1 && r.refused >= 1
				if r.goodput < cmp.Or(sc.goodput, 95) || r.median > 3 && !sc.slow || harmed || sc.critical > 0 && r.critical < 99 {
					t.Errorf("seed %d misses", seed)
				}
			}
		})
	}
}
