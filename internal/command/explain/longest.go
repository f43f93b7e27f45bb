package explain

import (
	"cmp"
	"math"
	"slices"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/ratelimit"
)

// The longest time under a DEADLINE is often less than the DEADLINE, because
// RETRY starts no wait that would cross it. So it is worked out from the set of
// all the times that a call can take, which has gaps where the waits lie.

// A span is a range of times.
type span struct{ lo, hi float64 }

// spans is a set of times: sorted, and with gaps between them.
type spans []span

const (
	// maxSpans bounds the work. Past it the narrowest gaps are filled, which can
	// only make the answer longer.
	maxSpans = 24
	// maxRounds is how many retries are followed one by one under a DEADLINE.
	// After so many, one wait is too small a part of the whole to matter.
	maxRounds = 500
)

func (s spans) longest() float64 { return s[len(s)-1].hi }

// tidy merges what overlaps, and drops what cannot start before the deadline.
func (s spans) tidy(deadline float64) spans {
	slices.SortFunc(s, func(a, b span) int { return cmp.Compare(a.lo, b.lo) })
	out := s[:0]
	for _, next := range s {
		if next.lo >= deadline {
			break
		}
		next.hi = min(next.hi, deadline)
		if last := len(out) - 1; last >= 0 && next.lo <= out[last].hi {
			out[last].hi = max(out[last].hi, next.hi)
		} else {
			out = append(out, next)
		}
	}
	if len(out) <= maxSpans {
		return out
	}
	gaps := make([]float64, len(out)-1)
	for i := range gaps {
		gaps[i] = out[i+1].lo - out[i].hi
	}
	widest := slices.Sorted(slices.Values(gaps))[len(gaps)-maxSpans]
	for i, gap := range gaps {
		if gap <= widest {
			out[i].hi = out[i+1].lo
		}
	}
	return out.tidy(deadline)
}

// then returns the times that one thing followed by another can take.
func (s spans) then(next spans, deadline float64) spans {
	sums := make(spans, 0, len(s)*len(next))
	for _, a := range s {
		for _, b := range next {
			sums = append(sums, span{a.lo + b.lo, a.hi + b.hi})
		}
	}
	return sums.tidy(deadline)
}

// retriedTimes returns the times that a call can take under the first step, a RETRY. It
// may stop after any attempt: its budget can run out, or a status may be in
// an outer step's list and not in its own.
func (v view) retriedTimes(inner spans, rounds float64) spans {
	all, latest := slices.Clone(inner), inner
	for n := 1; float64(n) < rounds && len(latest) > 0; n++ {
		if n == maxRounds || v.deadline == unbounded {
			rest := v.totalWait(n, rounds) + (rounds-float64(n))*inner.longest()
			return append(all, span{latest[0].lo, latest.longest() + rest}).tidy(v.deadline)
		}
		latest = latest.then(spans{v.pause(n)}, v.deadline).then(inner, v.deadline)
		all = append(all, latest...).tidy(v.deadline)
	}
	return all
}

// delay returns how long the first step, which is no RETRY, can put off the start
// of what is inside it.
func (v view) delay(inner spans) float64 {
	s := v.steps[0]
	switch rate, hedge := builtin.LimitOf(s).Rate, builtin.HedgeOf(s); {
	case s.Shadow:
		return 0
	case rate.Algorithm == ratelimit.LeakyBucket:
		return min(float64(s.MaxDelay), math.Ceil(float64(rate.Burst)*float64(rate.Per)/float64(rate.Limit)))
	case hedge.Quantile > 0:
		return v.hedges(inner) * inner.longest()
	case hedge.After > 0:
		return v.hedges(inner) * float64(hedge.After)
	}
	return float64(s.MaxDelay)
}

// pause is wait, but allows for RETRY(forever) waiting out a refusal or an empty budget.
func (v view) pause(n int) span {
	s, wait := v.retry(), v.wait(n)
	refuses := func(s *spec.Step) bool { return s.Kind.Refuses && !s.Shadow }
	if s.Attempts == builtin.Forever && (s.Budget > 0 || slices.ContainsFunc(v.steps, refuses)) {
		wait.hi = unbounded
	}
	return wait
}

// totalWait adds up the longest waits from the nth to the last. Late ones are taken in runs, each as
// the mean of its ends, which is exact for linear growth and a trace too long for exponential.
func (v view) totalWait(n int, rounds float64) (total float64) {
	last := v.pause(steady).hi
	for float64(n) < rounds {
		wait := v.pause(n).hi
		if rounds == unbounded {
			return unbounded
		}
		if wait == last || n >= steady {
			return total + (rounds-float64(n))*v.pause(int(min(rounds, 1<<30))).hi
		}
		run := int(min(float64(n/maxRounds+1), rounds-float64(n)))
		end := v.pause(n + run - 1).hi
		if end == last { // the cap lies within it
			run, end = 1, wait
		}
		total += float64(run) * (wait + end) / 2
		n += run
	}
	return total
}
