package learn

import (
	"cmp"
	"slices"
)

// What is too slight to be an incident, however sure it is.
const (
	fewestCalls   = 5
	leastErrors   = 0.03 // of the calls, beyond the usual
	leastThrottle = 0.01
	leastFactor   = 1.5  // of a slowdown or a surge
	leastDelay    = 5000 // microseconds that a slowdown adds
	shortestSurge = 2    // seconds
)

// wellShare is how much of a log must show the service well. People often save little more than the incident.
const wellShare = 0.15

// An incident is a fault of the scenario, at its place in the log.
type incident struct {
	span
	kind       string
	amount     float64 // its rate or its factor
	calls      float64 // that it touched
	retryAfter float64 // in seconds
	admitted   float64 // calls a second that a throttle let through
	timedOut   float64 // the share of its calls
	backlog    bool    // a slowdown that follows a stall
}

func newModel(s *series) *model {
	m := &model{series: s}
	m.incidents = slices.Concat(s.failing(), s.throttling(), s.slowdowns(), s.surges())
	slices.SortStableFunc(m.incidents, func(a, b incident) int { return cmp.Compare(a.from, b.from) })
	m.measureLoad()
	m.findQuota()
	m.measureService()
	return m
}

// mark returns the cells of the incidents of some kinds, and those next to them, where they may have begun.
func (s *series) mark(incidents []incident, kinds ...string) []bool {
	marked := make([]bool, len(s.cells))
	for _, in := range incidents {
		for i := max(in.from-1, 0); i < min(in.to+1, len(marked)) && slices.Contains(kinds, in.kind); i++ {
			marked[i] = true
		}
	}
	return marked
}

func (s *series) sumOutside(marked []bool, measure func(*cell) sample) (total sample) {
	for i := range s.cells {
		if !marked[i] {
			total = total.plus(measure(&s.cells[i]))
		}
	}
	return total
}

func (m *model) measureService() {
	slow := m.mark(m.incidents, "slow", "stall")
	if m.latency = m.latencyOutside(slow); m.latency.total() == 0 {
		m.latency = &m.log.answers
	}
	m.timeoutRate = m.sumOutside(slow, timeouts).n / m.latency.total()
	m.failureRate = m.sumOutside(m.mark(m.incidents, "errors", "down", "stall"), failures).mean()
	if m.quota == nil { // a stray 429 is a failure like another
		stray := m.sumOutside(m.mark(m.incidents, "throttle"), throttles).mean()
		m.failureRate = 1 - (1-m.failureRate)*(1-stray)
	}
}

// above returns the segments that are incidents, and the mean of the others.
func above(parts []segment, isIncident func(part segment, usual float64) bool) (found []segment, usual float64) {
	usual = meanAt(parts, wellShare)
	for range 2 {
		var well sample
		found = nil
		for _, p := range parts {
			if isIncident(p, usual) {
				found = append(found, p)
			} else {
				well = well.plus(p.sample)
			}
		}
		usual = well.mean()
	}
	return found, usual
}

// tidy joins neighbours whose sizes are alike. A single cell at the edge of a longer segment is one in which
// that began or ended, so it goes to the side that it is nearer to.
func tidy(parts []segment, size func(segment) float64) (tidied []segment) {
	for _, p := range parts {
		n := len(tidied) - 1
		if n < 0 || tidied[n].to != p.from {
			tidied = append(tidied, p)
			continue
		}
		switch last, ratio := &tidied[n], size(p)/size(tidied[n]); {
		case p.size() == 1 && last.size() > 2 && ratio < 1:
			if ratio >= 0.5 {
				last.to = p.to
			}
		case last.size() == 1 && p.size() > 2 && ratio > 1:
			if ratio <= 2 {
				p.from = last.from
			}
			*last = p
		case ratio < leastFactor && ratio > 1/leastFactor:
			*last = last.join(p)
		default:
			tidied = append(tidied, p)
		}
	}
	return tidied
}

// failing finds outages and bursts of errors.
func (s *series) failing() (found []incident) {
	extra := func(p segment, usual float64) float64 { return (p.mean() - usual) / (1 - usual) }
	parts, usual := above(s.segments(failures, binomial), func(p segment, usual float64) bool {
		return p.sum >= fewestCalls && extra(p, usual) >= leastErrors && p.mean() >= leastFactor*usual
	})
	typical := s.log.answers.quantile(0.5)
	for _, p := range tidy(parts, func(p segment) float64 { return extra(p, usual) }) {
		in := incident{span: p.span, kind: "errors", amount: extra(p, usual), calls: p.sum}
		errs := s.sum(p.span, func(c *cell) sample { return c.sample(failed) })
		if atOnce := errs.n < p.sum/2 || errs.mean() < typical-2*levelsPerOctave; atOnce && p.mean() >= 0.95 {
			in.kind = "down"
		}
		found = append(found, in)
	}
	return found
}
