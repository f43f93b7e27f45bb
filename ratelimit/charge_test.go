package ratelimit_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rebound-go/rebound/ratelimit"
)

var (
	minuteStart   = time.Unix(1_800_000_000, 0)
	allAlgorithms = []ratelimit.Algorithm{ratelimit.TokenBucket, ratelimit.LeakyBucket, ratelimit.FixedWindow, ratelimit.SlidingWindow}
)

func hundredIn100s(algorithm ratelimit.Algorithm) *ratelimit.Limiter {
	l, _ := ratelimit.New(ratelimit.Config{Algorithm: algorithm, Limit: 100, Per: 100 * time.Second})
	return l
}

func TestARefundLeavesWhatTheTrueCostWouldHave(t *testing.T) {
	type call struct {
		at     time.Time
		cost   int
		charge *ratelimit.Charge
	}
	for seed := range uint64(300) {
		rng, algorithm := rand.New(rand.NewPCG(seed, 5)), allAlgorithms[seed%4]
		l, now := hundredIn100s(algorithm), minuteStart
		var calls []call
		for range 60 {
			now = now.Add(time.Duration(rng.IntN(80)>>rng.IntN(6)) * time.Second)
			cost := 1 + rng.IntN(100)>>rng.IntN(3)
			if d, c := l.Charge(now, cost, 0); d.OK {
				calls = append(calls, call{now, cost, c})
			}
			if c := &calls[max(len(calls)-1-rng.IntN(5), 0)]; rng.IntN(2) == 0 {
				c.cost = rng.IntN(c.cost + 1)
				c.charge.Settle(now, c.cost)
			}
			replay := hundredIn100s(algorithm)
			for _, c := range calls {
				if !replay.AllowN(c.at, c.cost) {
					t.Fatalf("seed %d: %v passed a call that the true costs had no room for", seed, algorithm)
				}
			}
			if got, want := l.Delay(now, 0, 100), replay.Delay(now, 0, 100); got != want {
				t.Fatalf("seed %d: %v is full in %v, and with the true costs in %v", seed, algorithm, got, want)
			}
		}
	}
}

func TestDelayIsWhatAReservationWaits(t *testing.T) {
	for _, algorithm := range allAlgorithms {
		l, now := hundredIn100s(algorithm), minuteStart.Add(7*time.Second)
		l.Take(now, 20)
		now = now.Add(time.Second)
		said := l.Delay(now, 80, 20)
		for range 4 {
			l.Reserve(now, 20, time.Hour)
		}
		if d := l.Reserve(now, 20, time.Hour); said == 0 || d.Delay != said {
			t.Errorf("%v said %v, and gave %+v", algorithm, said, d)
		}
	}
}

func TestAnAbsurdCostIsBounded(t *testing.T) {
	for _, algorithm := range allAlgorithms {
		for _, cfg := range []ratelimit.Config{{Limit: 100, Per: time.Second}, {Limit: 1, Per: 170_000 * time.Hour}, {Limit: 10_000_000, Per: 1}} {
			cfg.Algorithm = algorithm
			l, _ := ratelimit.New(cfg)
			var charges []*ratelimit.Charge
			for range 20 {
				_, c := l.Charge(minuteStart, 0, 0)
				charges = append(charges, c)
			}
			for _, c := range charges {
				c.Settle(minuteStart, math.MaxInt)
			}
			if d := l.Take(minuteStart, 1); d.OK || d.RetryAfter <= 0 || d.RetryAfter/20/ratelimit.MaxDebt > cfg.Per {
				t.Errorf("%+v: %+v", cfg, d)
			}
		}
	}
}

func TestCancellingATurnUndoesNoSettlement(t *testing.T) {
	for _, algorithm := range allAlgorithms {
		l := hundredIn100s(algorithm)
		_, c := l.Charge(minuteStart, 100, 0)
		booked := l.Reserve(minuteStart, 10, time.Hour)
		c.Settle(minuteStart, 1000)
		l.Cancel(minuteStart, booked)
		if wait := l.Delay(minuteStart, 0, 100); wait < 900*time.Second {
			t.Error(algorithm, "forgot its debt:", wait)
		}
	}
}

func TestALateRefundCancelsOnlyTheDebtsOfItsOwnTime(t *testing.T) {
	l := hundredIn100s(ratelimit.TokenBucket)
	_, high := l.Charge(minuteStart, 50, 0)
	_, low := l.Charge(minuteStart, 10, 0)
	now := minuteStart.Add(time.Hour)
	high.Settle(now, 10)
	low.Settle(now, 30)
	_, later := l.Charge(now, 10, 0)
	later.Settle(now, 30)
	if left := l.Take(now, 0).Remaining; left != 70 {
		t.Error(left)
	}
}

func TestAKeysChargeIsItsOwn(t *testing.T) {
	for _, algorithm := range []ratelimit.Algorithm{ratelimit.TokenBucket, ratelimit.FixedWindow, ratelimit.SlidingWindow} {
		k, _ := ratelimit.NewKeyed(ratelimit.Config{Algorithm: algorithm, Limit: 100, Per: time.Minute, MaxKeys: 2})
		for i, key := range []string{"a", "b", "overflows"} {
			d, c := k.Charge(key, minuteStart, 90, 0)
			c.Settle(minuteStart, 10*(i+1))
			if left := k.Take(key, minuteStart, 0).Remaining; left != 90-10*i || d.Overflow != (i == 2) {
				t.Error(algorithm, key, left, d)
			}
		}
	}
}
