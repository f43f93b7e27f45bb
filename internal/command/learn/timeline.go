package learn

import (
	"maps"
	"math"
)

const (
	// maxBins bounds memory. It leaves a day in bins of a second, and a week in bins of eight.
	maxBins    = 100_000
	finestBins = second / 8
)

// A tally is what happened in a stretch of time. It is all sums of whole numbers, so the order of the rows cannot matter.
type tally struct {
	count    [outcomes]int64  // of the calls that started in it
	levels   [throttled]int64 // the sums of their latencies' levels
	octaves  [octaves]uint32  // of those that were answered
	finished int64            // answers that came in it
	waits    int64            // the seconds of Retry-After, over so many calls:
	waiters  int64
}

func (t *tally) merge(other *tally) {
	for i, n := range other.count {
		t.count[i] += n
	}
	for i, n := range other.levels {
		t.levels[i] += n
	}
	for i, n := range other.octaves {
		t.octaves[i] += n
	}
	t.finished += other.finished
	t.waits += other.waits
	t.waiters += other.waiters
}

func (t *tally) calls() (n int64) {
	for _, count := range t.count {
		n += count
	}
	return n
}

// A timeline is tallies of one width, which doubles whenever there are too many.
type timeline struct {
	bins    map[int64]*tally // by their start over their width
	width   int64
	answers histogram

	calls                 int64
	first, last           int64  // starts
	firstStamp, lastStamp int64  // as the log has them
	grain                 int64  // a minute or a second if every stamp is a whole one, or else 1
	digest                uint64 // equal for equal calls
}

func newTimeline() *timeline {
	return &timeline{
		bins: map[int64]*tally{}, width: finestBins, grain: minute,
		first: math.MaxInt64, last: math.MinInt64, firstStamp: math.MaxInt64, lastStamp: math.MinInt64,
	}
}

func (t *timeline) clone() *timeline {
	c := *t
	c.bins = maps.Clone(t.bins)
	for i, b := range c.bins {
		c.bins[i] = new(*b)
	}
	return &c
}

func (t *timeline) add(c call) {
	t.calls++
	t.first, t.last = min(t.first, c.start), max(t.last, c.start)
	t.firstStamp, t.lastStamp = min(t.firstStamp, c.stamp), max(t.lastStamp, c.stamp)
	t.digest = (t.digest*1_000_003+uint64(c.start))*1_000_003 + uint64(c.duration)
	if c.stamp%t.grain != 0 {
		if t.grain = second; c.stamp%second != 0 {
			t.grain = 1
		}
	}
	b, level := t.bin(c.start), levelOf(float64(c.duration))
	if b.count[c.outcome]++; c.outcome < throttled {
		b.levels[c.outcome] += int64(level)
	}
	if c.retryAfter > 0 {
		b.waits += int64(c.retryAfter)
		b.waiters++
	}
	if c.outcome == answered {
		b.octaves[level/levelsPerOctave]++
		t.answers[level]++
		t.bin(c.start+c.duration).finished++
	}
	for len(t.bins) > maxBins {
		t.widen()
	}
}

func (t *timeline) bin(at int64) *tally {
	i := floorDiv(at, t.width)
	b := t.bins[i]
	if b == nil {
		b = &tally{}
		t.bins[i] = b
	}
	return b
}

func (t *timeline) widen() {
	wider := make(map[int64]*tally, maxBins)
	for i, b := range t.bins {
		if twin := wider[i>>1]; twin != nil {
			twin.merge(b)
		} else {
			wider[i>>1] = b
		}
	}
	t.bins, t.width = wider, 2*t.width
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}
