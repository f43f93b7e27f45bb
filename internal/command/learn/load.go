package learn

import (
	"math"
	"sort"
)

// surroundings is how far to each side the usual load is taken from, so that a day's rise and fall is no surge.
const surroundings = 20 * minute

// surges finds where calls came faster than they did around that time.
func (s *series) surges() (found []incident) {
	parts := s.segments(arrivals, poisson(max(s.dispersion(s.cellsIn(second)), 1)))
	reach := max(int(surroundings/s.width), 50)
	step := reach / 4
	usualAt := map[int]float64{}
	usual := func(p segment) float64 {
		block := (p.from + p.to) / 2 / step
		if _, known := usualAt[block]; !known {
			usualAt[block] = medianWithin(parts, span{block*step + step/2 - reach, block*step + step/2 + reach})
		}
		return usualAt[block]
	}
	var high []segment
	for _, p := range parts {
		if usual(p) > 0 && p.mean() >= leastFactor*usual(p) {
			high = append(high, p)
		}
	}
	for _, p := range tidy(high, segment.mean) {
		if factor := p.mean() / usual(p); s.seconds(p.size()) >= shortestSurge && factor >= leastFactor && !math.IsInf(factor, 0) {
			found = append(found, incident{span: p.span, kind: "surge", amount: factor, calls: p.sum})
		}
	}
	return found
}

// medianWithin returns the median, over time, of the calls in a cell.
func medianWithin(parts []segment, window span) float64 {
	var within []segment
	first := sort.Search(len(parts), func(i int) bool { return parts[i].to > window.from })
	for _, p := range parts[first:] {
		if p.from >= window.to {
			break
		}
		cells := float64(min(p.to, window.to) - max(p.from, window.from))
		within = append(within, segment{p.span, sample{cells, cells * p.mean()}})
	}
	return meanAt(within, 0.5)
}

// dispersion is the variance of the calls in so many cells, over their mean: 1 if they come at random, 0 if
// evenly, and more if in bursts. It takes enough cells to hold several calls, and is 1 if the log is too short to say.
func (s *series) dispersion(cells int) float64 {
	cells = max(cells, int(8*int64(len(s.cells))/s.log.calls))
	var squares []float64
	blocks := s.blocks(s.whole(), cells, arrivals)
	for i := 1; i < len(blocks); i++ {
		if a, b := blocks[i-1].sum, blocks[i].sum; a+b > 0 {
			squares = append(squares, (a-b)*(a-b)/(a+b))
		}
	}
	if len(squares) < 8 {
		return 1
	}
	return noise(squares)
}

func (m *model) measureLoad() {
	calls, seconds := float64(m.log.calls), m.length
	for _, in := range m.incidents {
		if in.kind == "surge" {
			calls -= m.sum(in.span, arrivals).sum * (1 - 1/in.amount)
		}
	}
	m.rate = calls / seconds
	m.even = m.dispersion(m.cellsIn(second/4)) < 0.3
}

// busiestMinute returns the calls a second in it, or in a cell if those are wider.
func (s *series) busiestMinute() (rate float64) {
	for _, block := range s.blocks(s.whole(), s.cellsIn(minute), arrivals) {
		rate = max(rate, block.mean()/s.seconds(1))
	}
	return rate
}
