package breaker

import (
	"math/bits"
	"sync/atomic"
	"time"
)

const (
	// cells is the most cells in a window. In a longer one, each cell holds several calls.
	cells = 128
	// maxMarks bounds a window's memory.
	maxMarks = 4096
	// forgetAfter is the time without a failure after which the earlier ones are forgotten.
	forgetAfter = 10 * time.Minute
	// minEvidence is how many later calls it takes to show a recovery.
	minEvidence = 5
)

// A countWindow judges a failure by the worst stretch of calls, in the order of their starts, that holds it.
// It keeps a mark only for the calls that failed or that count neither way. The rest have succeeded, or still may.
type countWindow struct {
	size, grain uint64 // the calls in a stretch, and in a cell
	before      uint64 // the number before its first call
	ignored     uint64 // how many of its calls count neither way
	marks       []mark // in order

	lateness    uint64 // the most calls that have started while one that failed was running
	lastFailed  uint64 // the highest number that has failed, or zero if no failure is held
	lastFailure time.Time
	successes   successes // since it has held a failure
}

// A mark is one cell.
type mark struct {
	number          uint64 // its first call's
	failed, ignored uint32
}

// successes says which of the 64 calls up to the latest success have succeeded.
type successes struct{ first, latest, bits uint64 }

func (w *countWindow) resize(cfg *Config) {
	size := uint64(cfg.Window)
	w.grain = (size + cells - 1) / cells
	w.size = (size + w.grain - 1) / w.grain * w.grain
}

func (w *countWindow) succeed(_ time.Time, number uint64, _ *atomic.Uint64) {
	s := &w.successes
	switch {
	case w.lastFailed == 0:
		return
	case number > w.lastFailed+w.reach():
		w.forget()
		return
	case number > s.latest:
		s.bits = s.bits<<(number-s.latest) | 1
		s.latest = number
	default:
		s.bits |= 1 << (s.latest - number)
	}
	if s.first == 0 || number < s.first {
		s.first = number
	}
}

// reach is how far back a stretch may yet be judged. It leaves room for calls that count neither way.
func (w *countWindow) reach() uint64 { return 4*w.size + w.lateness }

func (w *countWindow) forget() {
	w.marks, w.lastFailed, w.successes = nil, 0, successes{}
	w.lateness /= 2
}

func (w *countWindow) ignore(_ time.Time, number uint64, started *atomic.Uint64) {
	if started.CompareAndSwap(number, number-1) { // the next call can have its number
		return
	}
	w.ignored++
	at := w.markFor(number, started.Load())
	w.marks[at].ignored++
}

func (w *countWindow) fail(now time.Time, number uint64, started *atomic.Uint64) tally {
	if w.lastFailed != 0 && !w.failedSince(now, forgetAfter) {
		w.forget()
	}
	latest := started.Load()
	w.lateness = max(w.lateness, latest-number)
	w.lastFailed, w.lastFailure = max(w.lastFailed, number), now
	at := w.markFor(number, latest)
	w.marks[at].failed++
	return tally{w.calls(latest), w.worstStretch(at)}
}

func (w *countWindow) calls(started uint64) int { return int(min(w.size, started-w.before-w.ignored)) }

// markFor returns the index of a call's mark, which it adds if need be. It drops those that are out of reach.
func (w *countWindow) markFor(number, started uint64) int {
	cell := number - (number-w.before-1)%w.grain
	for len(w.marks) > 0 && w.marks[0].number+w.reach() < started {
		w.marks = w.marks[1:]
	}
	if len(w.marks) >= maxMarks { // failures that come late will fill their stretch again
		at := w.search(cell)
		w.marks = append([]mark(nil), w.marks[max(at-cells, 0):min(at+cells, len(w.marks))]...)
	}
	at := w.search(cell)
	if at == len(w.marks) || w.marks[at].number != cell {
		w.marks = append(w.marks, mark{})
		copy(w.marks[at+1:], w.marks[at:])
		w.marks[at] = mark{number: cell}
	}
	return at
}

// search returns the index of the first mark that is not before the number. Most belong at the end.
func (w *countWindow) search(number uint64) int {
	at := len(w.marks)
	for at > 0 && w.marks[at-1].number >= number {
		at--
	}
	return at
}

// worstStretch returns the most failures in any stretch that holds the mark at an index.
func (w *countWindow) worstStretch(at int) int {
	var failed, ignored, worst uint64
	fits := func(from, to int, ignored uint64) bool {
		return w.marks[to].number-w.marks[from].number+w.grain <= w.size+ignored
	}
	from := at + 1
	for from > 0 && fits(from-1, at, ignored+uint64(w.marks[from-1].ignored)) {
		from--
		failed += uint64(w.marks[from].failed)
		ignored += uint64(w.marks[from].ignored)
	}
	for to := at + 1; from <= at; to++ {
		worst = max(worst, failed)
		if to == len(w.marks) {
			break
		}
		failed += uint64(w.marks[to].failed)
		ignored += uint64(w.marks[to].ignored)
		for ; !fits(from, to, ignored); from++ {
			failed -= uint64(w.marks[from].failed)
			ignored -= uint64(w.marks[from].ignored)
		}
	}
	return int(worst)
}

// recovered keeps a breaker closed whose failures are old news, as when calls that hung in a blip time out after it.
func (w *countWindow) recovered(sampled uint64, failureRate float64) bool {
	s := w.successes
	if s.latest > w.lastFailed {
		if later := min(64, s.latest-w.lastFailed, s.latest-s.first+1); later >= minEvidence {
			return float64(bits.OnesCount64(s.bits<<(64-later)))/float64(later) > 1-failureRate
		}
	}
	return sampled >= w.lastFailed+minEvidence
}

func (w *countWindow) settled() bool { return w.lastFailed == 0 }

func (w *countWindow) failedSince(now time.Time, ago time.Duration) bool {
	return w.lastFailed != 0 && now.Sub(w.lastFailure) <= ago
}

func (w *countWindow) total(now time.Time, started uint64) tally {
	t := tally{calls: w.calls(started)}
	for _, m := range w.marks {
		if m.number+w.size > started && w.failedSince(now, forgetAfter) {
			t.failures += int(m.failed)
		}
	}
	return t
}

func (w *countWindow) fill(now time.Time, started uint64, t tally) {
	kept, failures := min(uint64(t.calls), w.size, started), uint64(0)
	w.before = started - kept
	for i := uint64(1); i <= kept; i++ {
		if i*uint64(t.failures)/uint64(t.calls) > failures {
			failures++
			w.lastFailed, w.lastFailure = w.before+i, now
			at := w.markFor(w.lastFailed, started)
			w.marks[at].failed++
		}
	}
}
