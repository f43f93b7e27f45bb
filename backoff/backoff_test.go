package backoff_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rebound-go/rebound/backoff"
)

const ms, sec = time.Millisecond, time.Second

func Example() {
	waits := backoff.Schedule{Initial: 100 * time.Millisecond, Multiplier: 2, Max: time.Second}.Start()
	for range 5 {
		fmt.Println(waits.Next())
	}
	// Output:
	// 100ms
	// 200ms
	// 400ms
	// 800ms
	// 1s
}

func TestBounds(t *testing.T) {
	type S = backoff.Schedule
	for _, c := range []struct {
		s      S
		n      int
		lo, hi time.Duration
	}{
		{S{}, 1, sec, sec},
		{S{}, 50, sec, sec},
		{S{Initial: backoff.None, Multiplier: 2}, 5000, 0, 0},
		{S{Initial: time.Hour}, 3, time.Hour, time.Hour},
		{S{Growth: backoff.Linear}, 3, 3 * sec, 3 * sec},
		{S{Growth: backoff.Linear}, math.MaxInt, time.Minute, time.Minute},
		{S{Growth: backoff.Exponential}, 4, 8 * sec, 8 * sec},
		{S{Initial: 500 * ms, Multiplier: 1.5}, 3, 1125 * ms, 1125 * ms},
		{S{Multiplier: 2}, 34, time.Minute, time.Minute},
		{S{Multiplier: 2}, 64, time.Minute, time.Minute},
		{S{Multiplier: 2}, 10_000, time.Minute, time.Minute},
		{S{Multiplier: 2, Max: math.MaxInt64}, 64, math.MaxInt64, math.MaxInt64},
		{S{Multiplier: 2, Max: 10 * time.Minute}, 1, sec, sec},
		{S{Multiplier: 2, Max: 10 * time.Minute}, 10, 512 * sec, 512 * sec},
		{S{Jitter: backoff.Proportional(0)}, 1, sec, sec},
		{S{Jitter: backoff.Proportional(0.2)}, 1, sec, 1200 * ms},
		{S{Jitter: backoff.Absolute(250 * ms)}, 1, sec, 1250 * ms},
		{S{Jitter: backoff.Absolute(time.Hour)}, 1, 0, time.Minute},
		{S{Jitter: backoff.Full()}, 1, 0, sec},
		{S{Jitter: backoff.Equal()}, 1, 500 * ms, sec},
		{S{Jitter: backoff.Decorrelated()}, 2, sec, 9 * sec},
		{S{Initial: 800 * ms, Max: 1200 * ms, Jitter: backoff.Proportional(0.5)}, 1, 800 * ms, 1200 * ms},
		{S{Initial: 800 * ms, Multiplier: 2, Max: 1200 * ms, Jitter: backoff.Proportional(0.5)}, 2, 600 * ms, 1200 * ms},
	} {
		if lo, hi := c.s.Bounds(c.n); lo != c.lo || hi != c.hi {
			t.Errorf("%+v, retry %d: [%v, %v], want [%v, %v]", c.s, c.n, lo, hi, c.lo, c.hi)
		}
	}
}

func TestJitterAtTheCapStaysSpreadOut(t *testing.T) {
	s := backoff.Schedule{Multiplier: 2, Max: 10 * sec, Jitter: backoff.Proportional(0.2)}
	rng := rand.New(rand.NewPCG(1, 1))
	var quarters [4]int
	for range 1000 {
		wait := s.Wait(30, 0, rng.Float64())
		if wait < 8*sec || wait > 10*sec {
			t.Fatalf("waited %v", wait)
		}
		quarters[min((wait-8*sec)/(500*ms), 3)]++
	}
	if slices.Min(quarters[:]) < 200 {
		t.Errorf("samples in each quarter of [8s, 10s]: %v", quarters)
	}
}

func TestWaitsStayWithinTheirBounds(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	span := func() time.Duration { return 1 + time.Duration(rng.Int64N(math.MaxInt64>>rng.IntN(62))) }
	for seed := range uint64(3000) {
		s := backoff.Schedule{Initial: span(), Max: span(), Jitter: []backoff.Jitter{
			{}, backoff.Proportional(rng.Float64()), backoff.Absolute(span()), backoff.Full(), backoff.Equal(), backoff.Decorrelated(),
		}[rng.IntN(6)]}
		decorrelated := s.Jitter == backoff.Decorrelated()
		if s.Growth = backoff.Growth(rng.IntN(3)); decorrelated {
			s.Growth = backoff.Fixed
		} else if s.Growth == backoff.Exponential {
			s.Multiplier = 1 + 9*rng.Float64()
		}
		if err := s.Validate(); err != nil {
			t.Fatal(err)
		}
		waits, last := s.StartSeeded(seed), s.Initial
		for n := 1; n <= 80; n++ {
			wait := waits.Next()
			lo, hi := s.Bounds(n)
			slack := lo >> 50 // float64 holds 53 bits
			if wait < lo-slack || wait > hi || lo < 0 || hi > s.Max || decorrelated && wait/3 > max(last, s.Initial) {
				t.Fatalf("%+v, retry %d: %v after %v, bounds [%v, %v]", s, n, wait, last, lo, hi)
			}
			last = wait
		}
	}
}

func TestOnlyASeedRepeatsTheWaits(t *testing.T) {
	s := backoff.Schedule{Jitter: backoff.Full()}
	three := func(q *backoff.Sequence) [3]time.Duration { return [3]time.Duration{q.Next(), q.Next(), q.Next()} }
	seven, again, eight := three(s.StartSeeded(7)), three(s.StartSeeded(7)), three(s.StartSeeded(8))
	random, other := three(s.Start()), three(s.Start())
	if seven != again || seven == eight || random == other {
		t.Errorf("seed 7: %v and %v; seed 8: %v; unseeded: %v and %v", seven, again, eight, random, other)
	}
}

func TestResetStartsAgain(t *testing.T) {
	q := backoff.Schedule{Multiplier: 2}.Start()
	q.Next()
	q.Next()
	if q.Reset(); q.Next() != sec {
		t.Error("the wait after Reset is not the first")
	}
}

func TestValidateNamesTheSetting(t *testing.T) {
	for want, s := range map[string]backoff.Schedule{
		"Initial":      {Initial: -sec},
		"Max":          {Max: -sec},
		"Growth":       {Growth: 9},
		"below 1":      {Multiplier: math.NaN()},
		"Linear":       {Growth: backoff.Linear, Multiplier: 2},
		"decorrelated": {Multiplier: 2, Jitter: backoff.Decorrelated()},
		"20% is 0.2":   {Jitter: backoff.Proportional(20)},
		"Amount":       {Jitter: backoff.Absolute(-1)},
		"Kind":         {Jitter: backoff.Jitter{Fraction: 0.2}},
	} {
		if err := s.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v, want mention of %s", s, err, want)
		}
		if wait := s.Wait(3, 0, 0.5); wait < 0 || wait > time.Minute {
			t.Errorf("%+v waits %v", s, wait)
		}
	}
}
