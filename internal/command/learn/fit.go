package learn

import (
	"cmp"
	"math"
	"slices"
)

// Bounds on a scenario. Times are in seconds.
const (
	// A log of up to wholeCalls is kept as it is. A larger one loses calm time until it has quickCalls, which is quick to tune.
	wholeCalls = 100_000
	quickCalls = 30_000
	// mostCalls leaves room for as many policies as the simulator takes.
	mostCalls     = 1_000_000
	longestRun    = 24 * 60 * 60
	mostIncidents = 20
	mostFactor    = 10_000
	mostRate      = 1_000_000
	shortestCalm  = 60
)

// A plan is a model's incidents on the scenario's own clock.
type plan struct {
	faults   []fault
	duration float64
	rate     float64
	size     float64 // in calls

	calmCut, troubleCut float64 // the length to which such stretches were cut, or 0 if none was
}

type fault struct {
	incident
	at, end float64
}

func (p *plan) fits(calls float64) bool { return p.size <= calls && p.duration <= longestRun }

// fit makes a model small enough to simulate. It gives up calm time first, then the length of long incidents,
// then the slighter incidents, and the rate last, since limits that are tuned on another rate would be wrong.
func fit(m *model) *plan {
	kept, endless := byWeight(m.incidents), math.Inf(1)
	kept = kept[:min(len(kept), mostIncidents)]
	if p := m.lay(kept, endless, endless); p.fits(wholeCalls) {
		return p
	}
	for calm := float64(longestRun); calm > shortestCalm; calm = math.Floor(calm*0.8/10) * 10 {
		if p := m.lay(kept, calm, endless); p.fits(quickCalls) {
			return p
		}
	}
	for _, trouble := range []float64{endless, 1800, 300} {
		if p := m.lay(kept, shortestCalm, trouble); p.fits(mostCalls) {
			return p
		}
	}
	for ; len(kept) > 1; kept = kept[:len(kept)-1] {
		if p := m.lay(kept, shortestCalm/2, 120); p.fits(mostCalls) {
			return p
		}
	}
	p := m.lay(kept, shortestCalm/4, 60)
	if !p.fits(mostCalls) {
		p.rate, p.size = p.rate*mostCalls/p.size, mostCalls
	}
	return p
}

// byWeight puts the worst incident of each kind first, and then the rest by the calls that they touched.
func byWeight(incidents []incident) []incident {
	var worst, rest []incident
	for _, in := range slices.SortedStableFunc(slices.Values(incidents), func(a, b incident) int { return cmp.Compare(b.calls, a.calls) }) {
		if slices.ContainsFunc(worst, func(w incident) bool { return w.kind == in.kind }) {
			rest = append(rest, in)
		} else {
			worst = append(worst, in)
		}
	}
	return append(worst, rest...)
}

// lay puts incidents in order, with each stretch between two of their edges cut to a longest length.
func (m *model) lay(incidents []incident, calm, trouble float64) *plan {
	p := &plan{rate: min(m.rate, mostRate)}
	edges := []int{0, len(m.cells)}
	for _, in := range incidents {
		edges = append(edges, in.from, in.to)
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	times := map[int]float64{}
	for i, to := range edges[1:] {
		from := edges[i]
		length, longest, cut, factor := m.offset(to)-m.offset(from), calm, &p.calmCut, 1.0
		for _, in := range incidents {
			if in.from > from || in.to < to {
				continue
			}
			if longest, cut = trouble, &p.troubleCut; in.kind == "surge" {
				factor = min(in.amount, mostFactor)
			}
		}
		if length > longest {
			length, *cut = longest, longest
		}
		p.duration += length
		p.size += length * factor * p.rate
		times[to] = p.duration
	}
	for _, in := range incidents {
		p.faults = append(p.faults, fault{in, times[in.from], times[in.to]})
	}
	slices.SortStableFunc(p.faults, func(a, b fault) int { return cmp.Compare(a.at, b.at) })
	// A scenario lasts whole seconds.
	whole := max(math.Round(p.duration), 1)
	p.size += max(whole-p.duration, 0) * p.rate
	p.duration = whole
	return p
}

// offset returns the seconds from the first call to a cell's start.
func (s *series) offset(cell int) float64 {
	if cell == len(s.cells) {
		return s.length
	}
	return min(max(s.seconds(cell)-float64(s.log.first-s.cells[0].at)/second, 0), s.length)
}
