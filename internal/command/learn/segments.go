package learn

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
)

// A segment is a span in which a measure keeps one mean.
type segment struct {
	span
	sample
}

func (s segment) join(next segment) segment {
	return segment{span{s.from, next.to}, s.plus(next.sample)}
}

// A likelihood is the logarithm of a sample's chance under its own mean, less terms that no cut changes.
type likelihood func(sample) float64

func xLogRatio(x, n float64) float64 {
	if x <= 0 {
		return 0
	}
	return x * math.Log(x/n)
}

func binomial(s sample) float64 { return xLogRatio(s.sum, s.n) + xLogRatio(s.n-s.sum, s.n) }

func poisson(dispersion float64) likelihood {
	return func(s sample) float64 { return xLogRatio(s.sum, s.n) / dispersion }
}

func normal(variance float64) likelihood {
	return func(s sample) float64 { return s.sum * s.mean() / (2 * variance) }
}

// evidence is the likelihood that a cut must gain. Chance has more tries in a longer log.
func (s *series) evidence() float64 {
	return math.Log(float64(min(int64(len(s.cells)), s.log.calls))) + 7
}

// segments cuts the series wherever a measure changes by more than chance explains.
func (s *series) segments(measure func(*cell) sample, fit likelihood) []segment {
	parts := make([]segment, len(s.cells))
	for i := range s.cells {
		parts[i] = segment{span{i, i + 1}, measure(&s.cells[i])}
	}
	// Joining is greedy, and can leave a cut a little off. So the cuts are moved before the doubtful ones go.
	for _, evidence := range []float64{s.evidence() / 2, s.evidence(), s.evidence()} {
		parts = joinAlike(parts, fit, evidence)
		for i := 1; i < len(parts); i++ {
			parts[i-1], parts[i] = s.bestCut(parts[i-1].join(parts[i]), measure, fit)
		}
	}
	return parts
}

// bestCut divides a segment in two. Among cuts that are as good, it takes the middle one.
func (s *series) bestCut(whole segment, measure func(*cell) sample, fit likelihood) (before, after segment) {
	var left sample
	best, first, last := math.Inf(-1), 0, 0
	for cut := whole.from + 1; cut < whole.to; cut++ {
		added := measure(&s.cells[cut-1])
		left = left.plus(added)
		if gain := fit(left) + fit(whole.minus(left)); gain > best {
			best, first, last, before.sample = gain, cut, cut, left
		} else if added.n == 0 && last == cut-1 {
			last = cut
		}
	}
	before.span = span{whole.from, (first + last + 1) / 2}
	return before, segment{span{before.to, whole.to}, whole.minus(before.sample)}
}

// A seam is where two segments meet. It is out of date once either has grown.
type seam struct {
	left, right, to int
	loss            float64
}

type seams []seam

func (h seams) Len() int           { return len(h) }
func (h seams) Less(i, j int) bool { return h[i].loss < h[j].loss }
func (h seams) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *seams) Push(x any)        { *h = append(*h, x.(seam)) }
func (h *seams) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// joinAlike joins the two neighbours that differ least, until all differ by the evidence.
func joinAlike(parts []segment, fit likelihood, evidence float64) []segment {
	var open seams
	previous, next := make([]int, len(parts)), make([]int, len(parts))
	offer := func(left, right int) {
		if left >= 0 && right < len(parts) {
			a, b := parts[left], parts[right]
			next[left], previous[right] = right, left
			heap.Push(&open, seam{left, right, b.to, fit(a.sample) + fit(b.sample) - fit(a.plus(b.sample))})
		}
	}
	for i := range parts {
		previous[i], next[i] = i-1, i+1
		offer(i-1, i)
	}
	for len(open) > 0 && open[0].loss < evidence {
		s := heap.Pop(&open).(seam)
		if parts[s.left].size() == 0 || parts[s.right].to != s.to {
			continue
		}
		parts[s.left], parts[s.right] = parts[s.left].join(parts[s.right]), segment{}
		next[s.left] = next[s.right]
		offer(previous[s.left], s.left)
		offer(s.left, next[s.left])
	}
	return slices.DeleteFunc(parts, func(s segment) bool { return s.size() == 0 })
}

// meanAt returns the mean below which lie the segments that have a share of all the weight.
func meanAt(parts []segment, share float64) float64 {
	parts = slices.SortedFunc(slices.Values(parts), func(a, b segment) int { return cmp.Compare(a.mean(), b.mean()) })
	wanted := 0.0
	for _, p := range parts {
		wanted += share * p.n
	}
	for _, p := range parts {
		if wanted -= p.n; wanted <= 0 && p.n > 0 {
			return p.mean()
		}
	}
	return 0
}

func square(x float64) float64 { return x * x }

// noise estimates a variance from the squared differences of neighbours. It leaves out the largest, which are changes.
func noise(squares []float64) float64 {
	if len(squares) == 0 {
		return 0
	}
	slices.Sort(squares)
	const keptOfNormal = 0.76 // the mean of the lowest 95% of a normal deviate's squares
	var kept sample
	for _, s := range squares[:len(squares)-len(squares)/20] {
		kept = kept.plus(sample{1, s})
	}
	return kept.mean() / keptOfNormal
}
