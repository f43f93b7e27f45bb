package learn

import "math"

// A level is a latency on a logarithmic scale, where each is about 1% above the last.
const (
	levelsPerOctave = 64
	octaves         = 26  // reach past maxDuration
	levelOffset     = 100 // microseconds, so that 0 has a level. The simulator adds the same.
)

func levelOf(micros float64) int {
	return int(math.Round(levelsPerOctave * math.Log2(1+micros/levelOffset)))
}

func microsOf(level float64) float64 { return levelOffset * (factorOf(level) - 1) }

// factorOf returns how many times slower a latency is that is so many levels higher.
func factorOf(levels float64) float64 { return math.Exp2(levels / levelsPerOctave) }

// A histogram counts calls by level.
type histogram [octaves * levelsPerOctave]float64

func (h *histogram) total() (n float64) {
	for _, count := range h {
		n += count
	}
	return n
}

// quantile returns the level within which a share of the calls lie.
func (h *histogram) quantile(share float64) (level float64) {
	wanted, seen := share*h.total(), 0.0
	for i, count := range h {
		if count == 0 {
			continue
		}
		if level, seen = float64(i), seen+count; seen >= wanted-1e-9 {
			break
		}
	}
	return level
}

// surprise says how unlikely it is that a call of a sample adds its part to a mean level so high. By
// Chernoff's bound, n calls have that mean with a chance of at most exp(-n × surprise), however heavy the tail.
func (h *histogram) surprise(mean float64) (most float64) {
	total := h.total()
	for tilt := 1.0 / 2048; tilt < 0.3; tilt *= 1.5 {
		sum := 0.0
		for level, count := range h {
			if count > 0 {
				sum += count * math.Exp(tilt*(float64(level)-mean))
			}
		}
		most = max(most, -math.Log(sum/total))
	}
	return most
}
