package overload

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
)

// A size says how large and how long a trial is. Its times are in beats.
type size struct{ workers, warm, measured, seeds int }

// A trial is one run of a scenario.
type trial struct {
	scenario
	server server
	beat   time.Duration

	mu      sync.Mutex
	tallies []tally // by the beat in which calls arrived
}

// run returns the worst of each figure over the seeds.
func (sc scenario) run(t *testing.T, c contender, s size) (worst result) {
	sc.mean = cmp.Or(sc.mean, 50*time.Millisecond)
	if sc.draw == nil {
		sc.draw = (*rand.Rand).ExpFloat64
	}
	if sc.server == nil {
		sc.server = newPool
	}
	if sc.cold {
		s.warm = 0
	}
	for seed := range s.seeds {
		synctest.Test(t, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(uint64(seed), uint64(s.workers)))
			time.Sleep(time.Duration(rng.Int64N(int64(time.Hour)))) // Rebound's probes follow the time of day
			tr := trial{scenario: sc, server: sc.server(), beat: 20 * sc.mean, tallies: make([]tally, s.measured)}
			tr.offer(c, s, rng)
			r := score(tr.tallies, sc.target())
			t.Logf("%s, %s, seed %d: %v; goodput by 5 beats: %.0f", sc.name, c.name, seed, r, timeline(tr.tallies))
			if seed == 0 {
				worst = r
			}
			worst = worst.worse(r)
		})
	}
	return worst
}

func (sc scenario) target() float64 { return cmp.Or(sc.goodput, 95) }

// offer makes calls as a Poisson process, and waits for the last.
func (tr *trial) offer(c contender, s size, rng *rand.Rand) {
	guards := make([]guard, max(tr.clients, 1))
	for i := range guards {
		guards[i] = c.build()
	}
	var calls sync.WaitGroup
	defer calls.Wait()
	for n, beat := 0, -float64(s.warm); beat < float64(s.measured); n++ {
		load, workers, cost := tr.load.at(beat), tr.workers.at(beat), tr.cost.at(beat)
		g := guards[rng.IntN(len(guards))]
		if rng.Float64() < tr.oddShare {
			calls.Go(func() { tr.odd(tr, g) })
		} else {
			unloaded := cost * float64(tr.mean)
			a := arrival{
				beat: beat, workers: int(workers * float64(s.workers)), unloaded: unloaded, possible: min(workers/cost/load, 1), lag: time.Duration(1 + n%4096),
				work: time.Duration(unloaded*tr.draw(rng)) + 1, backoff: time.Duration(rng.Int64N(int64(tr.beat / 5))),
			}
			calls.Go(func() { tr.call(g, a) })
		}
		gap := rng.ExpFloat64() * (1 - tr.oddShare) / (20 * load * float64(s.workers))
		beat += gap
		time.Sleep(time.Duration(gap*float64(tr.beat)) + 1)
	}
}

// An arrival is an ordinary call.
type arrival struct {
	beat          float64
	workers       int
	work, backoff time.Duration
	unloaded      float64 // the mean latency without a queue
	possible      float64 // the share of such calls that the capacity allows
	// lag is a few nanoseconds of its own. Without it, calls that leave a queue together would reach the server
	// in the scheduler's order, and a seed would not repeat.
	lag time.Duration
}

func (tr *trial) call(g guard, a arrival) {
	serve := func(ctx context.Context) error {
		time.Sleep(a.lag)
		return tr.server.serve(ctx, a.workers, a.work)
	}
	began := time.Now()
	err := tr.attempt(g, serve)
	for n := 1; err != nil && n < tr.attempts; n++ {
		time.Sleep(a.backoff)
		err = tr.attempt(g, serve)
	}
	if a.beat < 0 {
		return
	}
	if tr.fits {
		a.possible = 1
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	count := &tr.tallies[int(a.beat)]
	count.offered++
	count.possible += a.possible
	if err == nil {
		count.latencies = append(count.latencies, float64(time.Since(began))/a.unloaded)
	} else if errors.Is(err, rebound.ErrRejected) {
		count.refused++
	}
}

func (tr *trial) attempt(g guard, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(cmp.Or(tr.patience, 1)*float64(tr.beat)))
	defer cancel()
	if tr.silent {
		return g(withoutDeadline{ctx}, func(context.Context) error { return call(ctx) })
	}
	return g(ctx, call)
}

type withoutDeadline struct{ context.Context }

func (withoutDeadline) Deadline() (time.Time, bool) { return time.Time{}, false }

var errFast = errors.New("fails at once")

func (tr *trial) fastError(g guard) {
	_ = tr.attempt(g, func(context.Context) error { return errFast })
}

func (tr *trial) hang(g guard) {
	_ = tr.attempt(g, func(ctx context.Context) error { return await(ctx, nil) })
}

func (tr *trial) stream(g guard) {
	_ = g(context.Background(), func(context.Context) error {
		time.Sleep(30 * tr.beat)
		return nil
	})
}
