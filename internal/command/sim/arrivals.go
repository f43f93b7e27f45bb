package sim

import (
	"iter"
	"math"
	"time"
)

// arrivals yields the time of each call, and the client that makes it.
func (t *trial) arrivals() iter.Seq2[time.Duration, int] {
	return func(yield func(time.Duration, int) bool) {
		rng, poisson := t.chance(arrivalStream), t.Load.Arrivals == "poisson"
		times, due := timetable{Scenario: t.Scenario}, 0.0
		for n := 0; ; n++ {
			client := n % t.Load.Clients
			if poisson {
				client, due = rng.IntN(t.Load.Clients), due+rng.ExpFloat64()
			} else {
				due = float64(n)
			}
			if at := times.when(due); at >= t.Duration || !yield(at, client) {
				return
			}
		}
	}
}

// withoutSurges leaves out the calls that surges add. The rest come just when they did.
func (t *trial) withoutSurges(all iter.Seq2[time.Duration, int]) iter.Seq2[time.Duration, int] {
	return func(yield func(time.Duration, int) bool) {
		rng, owed := t.chance(thinningStream), 0.0
		for at, client := range all {
			factor, _ := t.factor("surge", at)
			owed += min(1/factor, 1)
			keep := owed >= 1
			if t.Load.Arrivals == "poisson" {
				keep = rng.Float64()*factor < 1
			} else if keep {
				owed--
			}
			if keep && !yield(at, client) {
				return
			}
		}
	}
}

// A timetable turns a count of calls into a time, through any changes of the rate.
// It measures from the latest change, so that an even rate does not drift.
type timetable struct {
	*Scenario
	since  time.Duration
	before float64 // the calls that were due by then
}

// when returns the time by which a number of calls are due. The number never falls.
func (t *timetable) when(calls float64) time.Duration {
	for {
		factor, until := t.factor("surge", t.since)
		until = min(until, t.Duration)
		rate := t.Load.Rate.perSecond() * factor
		if seconds := (calls - t.before) / rate; seconds < (until - t.since).Seconds() {
			return t.since + time.Duration(math.Round(seconds*1e9))
		}
		if t.before, t.since = t.before+rate*(until-t.since).Seconds(), until; until == t.Duration {
			return until
		}
	}
}
