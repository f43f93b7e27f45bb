package learn

import (
	"maps"
	"slices"
)

// A gap with no calls is a silence if it is this long, and also this many times as long as nine gaps in ten.
const shortestSilence, silenceFactor = minute, 30

// A cell is a tally, and what its failures come to now that the usual latency is known.
type cell struct {
	tally
	at       int64  // in the log
	timeouts sample // calls that waited long, and got no answer
	slow     sample // those, the answers and the errors that came late
	refusals float64
}

// A sample is a number of calls, and the sum of some measure over them.
type sample struct{ n, sum float64 }

func (s sample) plus(other sample) sample { return sample{s.n + other.n, s.sum + other.sum} }

func (s sample) minus(other sample) sample { return sample{s.n - other.n, s.sum - other.sum} }

func (s sample) mean() float64 {
	if s.n == 0 {
		return 0
	}
	return s.sum / s.n
}

func (t *tally) sample(o outcome) sample { return sample{float64(t.count[o]), float64(t.levels[o])} }

// A series is a log as cells of one width, end to end, without its silences.
type series struct {
	log     *timeline
	cells   []cell
	width   int64
	length  float64 // in seconds
	silence int64   // that was taken out
}

// A span is the cells from one index up to another.
type span struct{ from, to int }

func (s span) size() int { return s.to - s.from }

func (s *series) seconds(cells int) float64 { return float64(cells) * float64(s.width) / second }

// cellsIn returns how many cells make up a time, and at least one.
func (s *series) cellsIn(micros int64) int { return int(max(micros/s.width, 1)) }

// blocks adds up a measure over each run of so many cells in a span.
func (s *series) blocks(over span, cells int, measure func(*cell) sample) (sums []sample) {
	for i := over.from; i+cells <= over.to; i += cells {
		sums = append(sums, s.sum(span{i, i + cells}, measure))
	}
	return sums
}

func (s *series) whole() span { return span{0, len(s.cells)} }

// sum adds up a measure over a span.
func (s *series) sum(over span, measure func(*cell) sample) (total sample) {
	for i := over.from; i < over.to; i++ {
		total = total.plus(measure(&s.cells[i]))
	}
	return total
}

func newSeries(t *timeline) *series {
	keys := slices.Sorted(maps.Keys(t.bins))
	runs := t.runs(keys)
	s := &series{log: t, width: max(t.width, t.grain)}
	var busy int64
	for i, run := range runs {
		if busy += run.to - run.from; i > 0 {
			s.silence += run.from - runs[i-1].to
		}
	}
	// Past a few thousand, more cells than calls would show nothing more.
	for busy/s.width > min(max(t.calls, 4096), maxBins) {
		s.width *= 2
	}
	s.cells = make([]cell, 0, int(busy/s.width)+2*len(runs))
	for _, run := range runs {
		base, first := len(s.cells), floorDiv(run.from+t.width-1, s.width)
		for i := first; i <= floorDiv(run.to-1, s.width); i++ {
			s.cells = append(s.cells, cell{at: i * s.width})
		}
		for ; len(keys) > 0 && keys[0]*t.width < run.to; keys = keys[1:] {
			if start := keys[0] * t.width; start >= run.from {
				s.cells[base+int(floorDiv(start+t.width-1, s.width)-first)].merge(t.bins[keys[0]])
			}
		}
	}
	t.bins = nil
	// From the first call to the last there is one gap fewer than there are calls.
	between := float64(max(t.last-t.first-s.silence, 1000))
	s.length = (between + max(between/float64(t.calls-1), float64(t.grain))) / second
	s.sortFailures()
	return s
}

// A run is a stretch of the log that has no silence.
type run struct{ from, to int64 }

func (t *timeline) runs(keys []int64) (runs []run) {
	var starts, gaps []int64
	for _, key := range keys {
		if t.bins[key].calls() == 0 {
			continue
		}
		if starts = append(starts, key*t.width); len(starts) > 1 {
			gaps = append(gaps, key*t.width-starts[len(starts)-2])
		}
	}
	longest := int64(shortestSilence)
	if slices.Sort(gaps); len(gaps) > 0 {
		longest = max(longest, silenceFactor*min(gaps[(len(gaps)-1)*9/10], 1000*hour))
	}
	for i, start := range starts {
		if i == 0 || start-starts[i-1] > longest {
			runs = append(runs, run{from: start})
		}
		runs[len(runs)-1].to = start + t.width
	}
	return runs
}

// sortFailures tells the calls that ran out of time from those that were refused.
func (s *series) sortFailures() {
	answers := &s.log.answers
	late := max(float64(levelOf(second/10)), min(answers.quantile(0.9), answers.quantile(0.5)+2*levelsPerOctave))
	for i := range s.cells {
		c := &s.cells[i]
		if left := c.sample(abandoned); left.mean() >= late {
			c.timeouts = left
		}
		if none := c.sample(unanswered); none.mean() >= late {
			c.timeouts = c.timeouts.plus(none)
		} else {
			c.refusals = none.n
		}
		c.slow = c.sample(answered).plus(c.timeouts)
		if errs := c.sample(failed); errs.mean() >= late && errs.n > c.slow.n {
			c.slow = c.slow.plus(errs)
		}
	}
}

// The measures of a cell.

func arrivals(c *cell) sample { return sample{1, float64(c.calls())} }

func slowness(c *cell) sample { return c.slow }

func timeouts(c *cell) sample { return c.timeouts }

func failures(c *cell) sample {
	bad := float64(c.count[failed]) + c.refusals
	return sample{bad + float64(c.count[answered]), bad}
}

func throttles(c *cell) sample {
	n := float64(c.count[throttled])
	return sample{n + failures(c).n + c.timeouts.n, n}
}

// latencyOutside returns the latencies of the calls in the cells that are not marked.
//
// A cell knows only the octave of each answer. Within an octave they are taken to lie as all the log's do.
func (s *series) latencyOutside(marked []bool) *histogram {
	h := &histogram{}
	var kept, all [octaves]float64
	for i := range s.cells {
		c := &s.cells[i]
		for octave, n := range c.octaves {
			if all[octave] += float64(n); !marked[i] {
				kept[octave] += float64(n)
			}
		}
		if !marked[i] {
			h[int(c.timeouts.mean()+0.5)] += c.timeouts.n
		}
	}
	for level, n := range s.log.answers {
		if octave := level / levelsPerOctave; n > 0 {
			h[level] += n * kept[octave] / all[octave]
		}
	}
	return h
}
