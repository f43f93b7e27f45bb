package sim

import (
	"math"
	"slices"
	"time"
)

// A stream gives the time of each call in turn, and the client that makes it, until ok is false.
type stream func() (at time.Duration, client int, ok bool)

// arrivals returns the scenario's calls.
func (t *trial) arrivals() stream {
	rng, poisson := t.chance(arrivalStream), t.Load.Arrivals == "poisson"
	times, due, n := timetable{Scenario: t.Scenario}, 0.0, 0
	return func() (at time.Duration, client int, ok bool) {
		if poisson {
			client, due = rng.IntN(t.Load.Clients), due+rng.ExpFloat64()
		} else {
			client, due = n%t.Load.Clients, float64(n)
		}
		n++
		at = times.when(due)
		return at, client, at < t.Duration
	}
}

// withoutSurges leaves out the calls that surges add. The rest come just when they did.
func (t *trial) withoutSurges(all stream) stream {
	if !slices.ContainsFunc(t.Faults, func(f Fault) bool { return f.Kind == "surge" }) {
		return all
	}
	rng, owed := t.chance(thinningStream), 0.0
	return func() (at time.Duration, client int, ok bool) {
		for at, client, ok = all(); ok; at, client, ok = all() {
			factor, _ := t.factor("surge", at)
			owed += min(1/factor, 1)
			keep := owed >= 1
			if t.Load.Arrivals == "poisson" {
				keep = rng.Float64()*factor < 1
			} else if keep {
				owed--
			}
			if keep {
				break
			}
		}
		return at, client, ok
	}
}

// A timetable turns a count of calls into a time, through any changes of the rate.
// It measures from the latest change, so that an even rate does not drift.
type timetable struct {
	*Scenario
	since, until  time.Duration // the stretch in which the rate holds
	rate, seconds float64       // the calls in a second of it, and its length
	before        float64       // the calls that were due by its start
}

// when returns the time by which a number of calls are due. The number never falls.
func (t *timetable) when(calls float64) time.Duration {
	for {
		if seconds := (calls - t.before) / t.rate; seconds < t.seconds && t.rate > 0 {
			return t.since + time.Duration(math.Round(seconds*1e9))
		}
		if t.until == t.Duration {
			return t.until
		}
		factor, until := t.factor("surge", t.until)
		t.before += t.rate * t.seconds
		t.since, t.until = t.until, min(until, t.Duration)
		t.rate, t.seconds = t.Load.Rate.PerSecond()*factor, (t.until - t.since).Seconds()
	}
}
