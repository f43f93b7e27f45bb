package learn

import (
	"math"
	"slices"
)

// throttling finds where calls were answered 429. That may be all through the log.
func (s *series) throttling() (found []incident) {
	parts := slices.DeleteFunc(s.segments(throttles, binomial), func(p segment) bool { return p.mean() < leastThrottle })
	for _, p := range tidy(s.bridge(parts), segment.mean) {
		if p.sum < fewestCalls {
			continue
		}
		waits := s.sum(p.span, func(c *cell) sample { return sample{float64(c.waiters), float64(c.waits)} })
		in := incident{span: p.span, kind: "throttle", amount: p.mean(), calls: p.sum, admitted: (p.n - p.sum) / s.seconds(p.size())}
		if waits.n >= p.sum/2 {
			in.retryAfter = math.Round(waits.mean())
		}
		found = append(found, in)
	}
	return found
}

// bridge joins each short segment to those near it, since a quota for each second throttles only the end of one.
func (s *series) bridge(parts []segment) (joined []segment) {
	isShort := func(over span) bool { return s.seconds(over.size()) < 3 }
	for i, p := range parts {
		if i == 0 || s.seconds(p.from-parts[i-1].to) >= 2 || !isShort(p.span) && !isShort(parts[i-1].span) {
			joined = append(joined, p)
			continue
		}
		last := &joined[len(joined)-1]
		*last = segment{span{last.from, p.to}, last.plus(s.sum(span{last.to, p.to}, throttles))}
	}
	return joined
}

// findQuota puts a limit in the place of the throttling that it explains. A policy can stay under a limit,
// while a throttle fault refuses its share of the calls however few there are.
func (m *model) findQuota() {
	for _, in := range m.incidents {
		if in.kind == "throttle" && (m.quota == nil || in.calls > m.quota.calls) && m.isQuota(in) {
			m.quota = &in
		}
	}
	if m.quota != nil {
		m.incidents = slices.DeleteFunc(m.incidents, func(in incident) bool { return in.kind == "throttle" && in.admitted > 0.7*m.quota.admitted })
	}
}

// isQuota reports whether a throttle let calls through steadily, and the service never took many more.
func (s *series) isQuota(in incident) bool {
	cells := s.cellsIn(10 * second)
	tookMore := func(b sample) bool { return (b.n-b.sum)/s.seconds(cells) > 1.25*in.admitted }
	if in.amount > 0.98 || slices.ContainsFunc(s.blocks(s.whole(), cells, throttles), tookMore) {
		return false
	}
	// A quota may start afresh at any point of our seconds.
	for phase := range s.cellsIn(second) {
		if isSteady(s.blocks(span{in.from + phase, in.to}, s.cellsIn(second), throttles), in.amount) {
			return true
		}
	}
	return false
}

// isSteady reports whether the calls that got through vary far less than if a share had been throttled by chance.
func isSteady(blocks []sample, throttled float64) bool {
	var steps, byChance []float64
	for i := 1; i < len(blocks); i++ {
		a, b, passed := blocks[i-1], blocks[i], 1-throttled
		steps = append(steps, square((a.n-a.sum)-(b.n-b.sum)))
		byChance = append(byChance, square(passed*(a.n-b.n))+passed*throttled*(a.n+b.n))
	}
	return len(steps) >= 12 && noise(steps) < noise(byChance)/8
}
