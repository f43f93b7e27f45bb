package ratelimit_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rebound-go/rebound/ratelimit"
)

type pass struct {
	at time.Duration
	n  int
}

// legal is each algorithm's definition: may the last of these passes, which are in
// order of time, follow the others? It looks at every one, and never divides.
func legal(cfg ratelimit.Config, passes []pass) bool {
	last, sum := passes[len(passes)-1], 0
	for i, p := range slices.Backward(passes) {
		sum += p.n
		earned := (last.at - p.at) * time.Duration(cfg.Limit)
		ok := map[ratelimit.Algorithm]bool{
			ratelimit.TokenBucket:   time.Duration(sum-cfg.Burst)*cfg.Per <= earned,
			ratelimit.LeakyBucket:   i == len(passes)-1 || time.Duration(sum-last.n)*cfg.Per <= earned,
			ratelimit.FixedWindow:   p.at/cfg.Per != last.at/cfg.Per || sum <= cfg.Limit,
			ratelimit.SlidingWindow: last.at-p.at >= cfg.Per || sum <= cfg.Limit,
		}
		if !ok[cfg.Algorithm] {
			return false
		}
	}
	return true
}

func randomConfig(seed uint64) (*rand.Rand, ratelimit.Config) {
	rng := rand.New(rand.NewPCG(seed, 0))
	cfg := ratelimit.Config{Algorithm: algorithms[seed%4], Limit: 1 + rng.IntN(9), Per: time.Duration(1+rng.IntN(5)) * sec}
	if cfg.Burst = cfg.Limit; cfg.Algorithm <= ratelimit.LeakyBucket {
		cfg.Burst = 1 + rng.IntN(9)
	}
	return rng, cfg
}

func TestEachAlgorithmAgreesWithItsDefinition(t *testing.T) {
	for seed := range uint64(120) {
		rng, cfg := randomConfig(seed)
		l, keyed := must(ratelimit.New(cfg)), must(ratelimit.NewKeyed(cfg))
		var passes []pass
		var at time.Duration
		may := func(at time.Duration, n int) bool { return legal(cfg, append(slices.Clip(passes), pass{at, n})) }
		for op := range 120 {
			at += time.Duration(rng.IntN(2)*rng.IntN(12)) * 100 * ms
			n := 1 + rng.IntN(2)*rng.IntN(cfg.Burst)
			keyed.AllowN("other", start.Add(at), 1)
			d := l.Take(start.Add(at), n)
			if d.OK != may(at, n) || keyed.AllowN("k", start.Add(at), n) != d.OK ||
				!d.OK && (!may(at+d.RetryAfter, n) || may(at+d.RetryAfter-1, n)) {
				t.Fatalf("seed %d, op %d, %+v: %d at %v gave %+v", seed, op, cfg, n, at, d)
			}
			if d.OK {
				passes = append(passes, pass{at, n})
			}
			if r := d.Remaining; r > 0 && !may(at, r) || r == 0 && may(at, 1) || cfg.Algorithm != ratelimit.LeakyBucket && may(at, r+1) {
				t.Fatalf("seed %d, op %d, %+v: %d remain", seed, op, cfg, r)
			}
		}
	}
}

func TestWaitingAndCancellingNeverBreakTheLimit(t *testing.T) {
	for seed := range uint64(200) {
		rng, cfg := randomConfig(seed)
		l := must(ratelimit.New(cfg))
		var passes []pass
		var turns []ratelimit.Decision
		var at time.Duration
		for range 100 {
			at += time.Duration(rng.IntN(2)*rng.IntN(9)) * 100 * ms
			if i := len(passes) - 1 - rng.IntN(5); rng.IntN(3) == 0 && i >= 0 && passes[i].at > at {
				l.Cancel(start.Add(at), turns[i])
				passes, turns = slices.Delete(passes, i, i+1), slices.Delete(turns, i, i+1)
				continue
			}
			n, maxWait := 1+rng.IntN(2)*rng.IntN(cfg.Burst), time.Duration(rng.IntN(20))*sec
			if d := l.Reserve(start.Add(at), n, maxWait); d.Delay > maxWait {
				t.Fatalf("seed %d: a delay of %v", seed, d.Delay)
			} else if d.OK {
				passes, turns = append(passes, pass{at + d.Delay, n}), append(turns, d)
			}
		}
		slices.SortStableFunc(passes, func(a, b pass) int { return int(a.at - b.at) })
		for i := range passes {
			upTo := slices.Clone(passes[:i+1])
			if cfg.Algorithm <= ratelimit.LeakyBucket {
				upTo[i].at++ // turns are rounded to a nanosecond
			}
			if !legal(cfg, upTo) {
				t.Fatalf("seed %d, %+v: %v", seed, cfg, upTo)
			}
		}
	}
}
