package breaker_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rebound-go/rebound/breaker"
)

const ms = time.Millisecond

// A service says how a call that starts at a time ends, and how long it takes.
type service func(at time.Duration) (breaker.Outcome, time.Duration)

// opensAt starts calls an interval apart, and returns when the breaker opened, or -1.
func opensAt(t *testing.T, cfg breaker.Config, calls int, interval time.Duration, answer service) time.Duration {
	type step struct {
		at      time.Duration
		call    int
		ends    bool
		outcome breaker.Outcome
	}
	var steps []step
	for i := range calls {
		at := time.Duration(i) * interval
		outcome, took := answer(at)
		steps = append(steps, step{at: at, call: i}, step{at + took, i, true, outcome})
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	r, permits := newRig(t, cfg), make([]breaker.Permit, calls)
	for _, s := range steps {
		switch permit := &permits[s.call]; {
		case !s.ends:
			*permit, _ = r.TryAllow()
		case s.outcome == breaker.Success && r.TrySuccess(*permit):
		case r.Record(r.now.Add(s.at), *permit, s.outcome, 0).Happened():
			return s.at
		}
	}
	return -1
}

// mix is healthy, but from the first second until a time it fails some calls at once and lets others time out.
func mix(fast, hung float64, until time.Duration) service {
	rng := rand.New(rand.NewPCG(1, 2))
	return func(at time.Duration) (breaker.Outcome, time.Duration) {
		switch draw := rng.Float64(); {
		case at < time.Second || at >= until || draw >= fast+hung:
			return breaker.Success, 20 * ms
		case draw < fast:
			return breaker.Failure, ms
		}
		return breaker.Failure, 3 * time.Second
	}
}

func TestFailuresThatMerelyFinishFirstDoNotOpenIt(t *testing.T) {
	for _, cfg := range []breaker.Config{{}, {Window: 1000}, {TimeWindow: 10 * time.Second}} {
		for _, every := range []int{100, 5} {
			n := 0
			if at := opensAt(t, cfg, 1000, 0, func(time.Duration) (breaker.Outcome, time.Duration) {
				if n++; n%every == 1 || n <= 10 {
					return breaker.Failure, ms
				}
				return breaker.Success, 100 * ms
			}); at >= 0 {
				t.Errorf("%+v, with one failure in %d: it opened at %v", cfg, every, at)
			}
		}
	}
}

func TestWhenABusyBreakerOpens(t *testing.T) {
	const never, always = -1, time.Hour
	for name, c := range map[string]struct {
		answer service
		by     time.Duration
	}{
		"dead":                     {mix(1, 0, always), 1100 * ms},
		"hung":                     {mix(0, 1, always), 4100 * ms},
		"hung, with a few errors":  {mix(0.01, 0.99, always), 4100 * ms},
		"mostly hung":              {mix(0, 0.7, always), 4200 * ms},
		"a third each way":         {mix(0.33, 0.33, always), 7300 * ms},
		"a tenth each way":         {mix(0.1, 0.1, always), never},
		"hung, and long recovered": {mix(0, 1, 2*time.Second), never},
	} {
		for _, interval := range []time.Duration{ms, 50 * time.Microsecond} {
			at := opensAt(t, breaker.Config{}, int(8*time.Second/interval), interval, c.answer)
			if at > c.by || (at == never) != (c.by == never) {
				t.Errorf("%s, a call every %v: it opened at %v, want %v", name, interval, at, c.by)
			}
		}
	}
}

func TestItOpensWithinOneWindowWhateverElseIsGoingOn(t *testing.T) {
	for name, between := range map[string]func(*rig){
		"one call a minute":        func(r *rig) { r.pass(time.Minute) },
		"mostly refused inside it": func(r *rig) { r.calls(99, breaker.Neither) },
		"half of them throttled": func(r *rig) {
			first, second := r.allow(), r.allow()
			r.Record(r.now, first, breaker.Neither, 0)
			r.Record(r.now, second, breaker.Neither, 0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, breaker.Config{Wait: time.Hour})
			for range 500 {
				r.allow() // streams that stay open
			}
			for range 50 {
				r.want(breaker.Closed)
				between(r)
				r.calls(1, breaker.Failure)
			}
			r.want(breaker.Open)
		})
	}
}

func TestOldFailuresAreForgotten(t *testing.T) {
	r := newRig(t, breaker.Config{})
	r.calls(4, breaker.Failure)
	if r.AtRest(r.now) {
		t.Error("it is at rest with fresh failures")
	}
	r.pass(24 * time.Hour)
	if !r.AtRest(r.now) {
		t.Error("it is not at rest a day later")
	}
	r.calls(2, breaker.Success)
	r.calls(3, breaker.Failure)
	r.want(breaker.Closed)
}
