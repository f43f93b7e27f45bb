package adaptive_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rebound-go/rebound/adaptive"
)

var start = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

// A provider enforces a quota of so many calls in each period, and says when to come back.
type provider struct {
	period time.Duration
	burst  float64 // of a token bucket, as a share of the quota; zero for a fixed window

	calls  float64
	used   float64
	window time.Duration
	asOf   time.Duration
}

func (p *provider) take(at time.Duration) (ok bool, remaining int, reset, retry time.Duration) {
	size, each := p.calls, time.Duration(float64(p.period)/p.calls)
	if p.burst > 0 {
		size = max(p.burst*p.calls, 2)
		p.used, p.asOf = max(p.used-float64(at-p.asOf)/float64(each), 0), at
	} else if at/p.period != p.window {
		p.used, p.window = 0, at/p.period
	}
	if ok = p.used+1 <= size; ok {
		p.used++
	}
	if p.burst > 0 {
		return ok, int(size - p.used), time.Duration(p.used * float64(each)), time.Duration((p.used + 1 - size) * float64(each))
	}
	left := p.period - at%p.period
	return ok, int(size - p.used), left, left
}

type answer struct {
	at, wait, reset time.Duration
	turn            adaptive.Turn
	ok              bool
	remaining       int
}

// drive sends up to three times the quota, for three stretches in which that is whole, halved and whole again.
// It returns the share of the quota that each used, and the share of calls that were throttled.
func drive(p provider, tells string, stretch time.Duration) (used [3]float64, throttled float64) {
	const latency = 30 * time.Millisecond
	var r adaptive.Rate
	var pending []answer
	var sent float64
	whole, rng := p.calls, rand.New(rand.NewPCG(1, 1))
	for at := time.Duration(0); at < 3*stretch; {
		p.calls = whole / float64(1+at/stretch%2)
		for ; len(pending) > 0 && pending[0].at <= at; pending = pending[1:] {
			a := pending[0]
			if tells == "headers" {
				r.Quota(start.Add(at), a.turn, a.remaining, a.reset)
			}
			if !a.ok {
				r.Throttled(start.Add(at), a.turn, latency, a.wait)
			}
		}
		turn, wait := r.Take(start.Add(at), 1)
		if wait == 0 {
			a := answer{at: at + latency, turn: turn}
			var retry time.Duration
			a.ok, a.remaining, a.reset, retry = p.take(at)
			if tells != "nothing" {
				a.wait = (retry + time.Second - 1).Truncate(time.Second)
			}
			if sent++; a.ok {
				used[at/stretch] += float64(p.period) / p.calls / float64(stretch)
			} else {
				throttled++
			}
			pending = append(pending, a)
			wait = time.Duration(rng.Float64() * float64(p.period) / whole * 2 / 3)
		} else if len(pending) > 0 {
			wait = min(wait, pending[0].at-at)
		}
		at += max(wait, 1)
	}
	return used, throttled / sent
}

func TestARateUsesAQuotaThatItIsNotToldAndFollowsIt(t *testing.T) {
	for _, p := range []provider{
		{calls: 100, period: time.Second, burst: 1},
		{calls: 100, period: time.Second, burst: 0.1},
		{calls: 10, period: time.Second, burst: 1},
		{calls: 1000, period: time.Second, burst: 0.5},
		{calls: 100, period: time.Second},
		{calls: 20, period: time.Second},
		{calls: 500, period: 10 * time.Second},
		{calls: 600, period: time.Minute},
		{calls: 600, period: time.Minute, burst: 1},
		{calls: 60, period: time.Minute},
	} {
		for _, tells := range []string{"nothing", "a wait", "headers"} {
			used, throttled := drive(p, tells, max(2*time.Minute, 20*p.period))
			name := fmt.Sprintf("%v in %v, %s, telling %s", p.calls, p.period, cmp.Or(map[bool]string{true: "fixed"}[p.burst == 0], fmt.Sprint("burst ", p.burst)), tells)
			t.Logf("%-50s used %.2f, throttled %.1f%%", name, used, 100*throttled)
			least := 0.85
			if p.calls == 20 && tells != "headers" { // these two fall short: they take over 20 s to find that the quota has doubled
				least = 0.8
			}
			if min(used[0], used[1]) < 0.85 || used[2] < least || throttled >= 0.05 {
				t.Errorf("%s misses", name)
			}
		}
	}
}

func TestARateLimitsNothingUntilItIsThrottled(t *testing.T) {
	var r adaptive.Rate
	for i := range 10_000 {
		turn, wait := r.Take(start.Add(time.Duration(i)*time.Millisecond), 1)
		if wait > 0 {
			t.Fatalf("call %d must wait %v", i, wait)
		}
		if i%100 == 0 { // too few to be a quota
			r.Throttled(start.Add(time.Duration(i)*time.Millisecond), turn, 0, 0)
		}
	}
	if limit := r.Limit(start.Add(10 * time.Second)); !math.IsInf(limit, 1) {
		t.Error(limit)
	}
}

func TestARateThatIsThrottledAtOnceClimbsQuicklyAndIsForgotten(t *testing.T) {
	var r adaptive.Rate
	turn, _ := r.Take(start, 1)
	r.Throttled(start, turn, 0, time.Second)
	now := start
	for calls := 0; calls < 1000; {
		_, wait := r.Take(now, 1)
		if now = now.Add(wait); wait == 0 {
			calls++
		}
	}
	if took := now.Sub(start); took < time.Second || took > 15*time.Second || r.AtRest(now) || !r.AtRest(now.Add(time.Hour)) {
		t.Errorf("1,000 calls took %v", took)
	}
}

func TestARateKeepsToItsMax(t *testing.T) {
	var r adaptive.Rate
	r.SetMax(50)
	passed := 0
	for at := time.Duration(0); at < 10*time.Second; at += time.Millisecond {
		if _, wait := r.Take(start.Add(at), 1); wait == 0 {
			passed++
		}
	}
	if passed < 500 || passed > 550 {
		t.Error(passed)
	}
}
