package learn

import "slices"

// fewestAlone is how many calls a slow stretch needs to be judged against the rest of the log. With fewer it
// may be a part of the usual tail, so it is judged against a distribution that has it.
const fewestAlone = 50

// slowdowns finds where calls were slow, and tells the stalls among them.
func (s *series) slowdowns() (found []incident) {
	variance, crowding := s.levelVariance()
	parts, usual := above(s.segments(slowness, normal(variance*crowding)), func(p segment, usual float64) bool {
		return p.n > 0 && factorOf(p.mean()-usual) >= leastFactor && microsOf(p.mean())-microsOf(usual) >= leastDelay
	})
	episodes := touching(parts)
	var large []incident
	for _, e := range episodes {
		if whole := joined(e); whole.n >= fewestAlone {
			large = append(large, incident{span: whole.span, kind: "slow"})
		}
	}
	rest := s.latencyOutside(s.mark(large, "slow"))
	for _, e := range episodes {
		whole := joined(e)
		if whole.n < fewestCalls || !(whole.n*rest.surprise(whole.mean()) >= crowding*s.evidence()) {
			continue
		}
		stall, stalled := s.stallIn(whole)
		if !stalled {
			for _, p := range tidy(e, func(p segment) float64 { return factorOf(p.mean() - usual) }) {
				found = append(found, s.slowdown(p, usual, rest))
			}
			continue
		}
		found = append(found, incident{span: stall, kind: "stall", calls: s.sum(stall, slowness).n})
		for _, side := range []span{{whole.from, stall.from}, {stall.to, whole.to}} {
			if p := (segment{side, s.sum(side, slowness)}); s.isLong(side) && p.n >= fewestCalls && factorOf(p.mean()-usual) >= leastFactor {
				in := s.slowdown(p, usual, rest)
				in.backlog = side.from == stall.to
				found = append(found, in)
			}
		}
	}
	return found
}

// isLong reports whether a span is more than the blurred edge of another.
func (s *series) isLong(over span) bool { return over.size() > 1 && s.seconds(over.size()) > 1 }

func (s *series) slowdown(p segment, usual float64, rest *histogram) incident {
	lost := s.sum(p.span, timeouts)
	in := incident{span: p.span, kind: "slow", amount: factorOf(p.mean() - usual), calls: p.n, timedOut: lost.n / p.n}
	// A time limit hides how slow the slowest were. But the share that met it says which quantile was moved there.
	if in.timedOut >= 0.1 {
		in.amount = max(in.amount, factorOf(lost.mean()-rest.quantile(max(1-in.timedOut, 0.01))))
	}
	return in
}

// stallIn finds the longest part of a slow stretch in which no answer came.
//
// A sudden slowdown begins with such a part too. So it is a stall only if it is most of the stretch, or if the
// calls at the end are much quicker, as they are when a backlog drains.
func (s *series) stallIn(slow segment) (stall span, ok bool) {
	for from, i := slow.from, slow.from; i < slow.to; i++ {
		if s.cells[i].finished > 0 {
			from = i + 1
		} else if i+1-from > stall.size() {
			stall = span{from, i + 1}
		}
	}
	held := s.sum(stall, slowness)
	if held.n < fewestCalls {
		return stall, false
	}
	last := s.sum(span{slow.to - slow.size()/4, slow.to}, slowness)
	drains := !s.isLong(span{slow.from, stall.from}) && held.n >= 2*fewestCalls && last.n > 0 && last.mean() < held.mean()-1.5*levelsPerOctave
	return stall, drains || stall.size()*10 >= slow.size()*6
}

// levelVariance is that of one call's level, going by how neighbouring cells differ.
//
// Calls that share a queue are slow together, so that many of them are no more evidence than a few. Then longer
// stretches differ more than their cells would have them, and crowding is by how many times.
func (s *series) levelVariance() (variance, crowding float64) {
	const (
		least         = 8 * 8 // about 10%, for a service that always takes the same time
		medianSquare  = 0.455 // of a normal deviate
		fewestSquares = 30
	)
	variance = max(noise(s.levelSteps(1)), least)
	crowding = 1
	for _, stretch := range []int64{second, 4 * second} {
		if squares := s.levelSteps(s.cellsIn(stretch)); len(squares) >= fewestSquares {
			slices.Sort(squares)
			crowding = max(crowding, squares[len(squares)/2]/medianSquare/variance)
		}
	}
	return variance, crowding
}

// levelSteps returns the squared differences of neighbouring blocks, each scaled to one call.
func (s *series) levelSteps(cells int) (squares []float64) {
	blocks := slices.DeleteFunc(s.blocks(s.whole(), cells, slowness), func(b sample) bool { return b.n == 0 })
	for i := 1; i < len(blocks); i++ {
		a, b := blocks[i-1], blocks[i]
		squares = append(squares, square(a.mean()-b.mean())/(1/a.n+1/b.n))
	}
	return squares
}

// touching groups the segments that have no gap between them.
func touching(parts []segment) (groups [][]segment) {
	from := 0
	for i := range parts {
		if i+1 == len(parts) || parts[i].to != parts[i+1].from {
			groups, from = append(groups, slices.Clip(parts[from:i+1])), i+1
		}
	}
	return groups
}

func joined(parts []segment) segment {
	whole := parts[0]
	for _, p := range parts[1:] {
		whole = whole.join(p)
	}
	return whole
}
