package breaker

import "time"

type tally struct{ calls, failures int }

// A window holds the outcomes that a closed breaker judges.
type window interface {
	add(now time.Time, failed bool) tally
	total(now time.Time) tally
	// clean reports whether adding a success would leave it as it is.
	clean() bool
}

func newWindow(cfg *Config) window {
	if cfg.TimeWindow > 0 {
		return &timeWindow{width: max(cfg.TimeWindow/buckets, 1)}
	}
	return &countWindow{size: cfg.Window}
}

// countWindow is a ring with one bit for each call.
type countWindow struct {
	tally
	size, next int
	bits       []uint64 // made at the first failure
}

func (w *countWindow) add(_ time.Time, failed bool) tally {
	if w.failed(w.next) != failed {
		if w.bits == nil {
			w.bits = make([]uint64, (w.size+63)/64)
		}
		w.bits[w.next/64] ^= 1 << (w.next % 64)
		if failed {
			w.failures++
		} else {
			w.failures--
		}
	}
	if w.next++; w.next == w.size {
		w.next = 0
	}
	w.calls = min(w.calls+1, w.size)
	return w.tally
}

func (w *countWindow) failed(i int) bool     { return w.bits != nil && w.bits[i/64]>>(i%64)&1 == 1 }
func (w *countWindow) total(time.Time) tally { return w.tally }
func (w *countWindow) clean() bool           { return w.calls == w.size && w.failures == 0 }

const buckets = 10

// timeWindow is a ring with one tally for each tenth of the window.
type timeWindow struct {
	tally
	width  time.Duration
	began  time.Time // the start of the newest bucket
	newest int
	ring   [buckets]tally
}

func (w *timeWindow) add(now time.Time, failed bool) tally {
	one := tally{calls: 1}
	if failed {
		one.failures = 1
	}
	return w.addAll(now, one)
}

func (w *timeWindow) addAll(now time.Time, t tally) tally {
	w.total(now)
	w.ring[w.newest].calls += t.calls
	w.ring[w.newest].failures += t.failures
	w.calls += t.calls
	w.failures += t.failures
	return w.tally
}

// total drops the buckets that have aged out. A time that runs backwards falls
// in the newest bucket.
func (w *timeWindow) total(now time.Time) tally {
	steps := now.Sub(w.began) / w.width
	if w.calls == 0 || steps >= buckets {
		*w = timeWindow{width: w.width, began: now}
		return w.tally
	}
	for ; steps > 0; steps-- {
		w.began = w.began.Add(w.width)
		w.newest = (w.newest + 1) % buckets
		w.calls -= w.ring[w.newest].calls
		w.failures -= w.ring[w.newest].failures
		w.ring[w.newest] = tally{}
	}
	return w.tally
}

func (w *timeWindow) clean() bool { return false }

// carryOver fills an empty window from another. Between two count windows the
// order of calls is kept. Otherwise the share of failures is, as if the calls had
// just ended.
func carryOver(now time.Time, from, to window) window {
	t := from.total(now)
	ring, counted := to.(*countWindow)
	if !counted {
		to.(*timeWindow).addAll(now, t)
		return to
	}
	old, ordered := from.(*countWindow)
	kept := min(t.calls, ring.size)
	for i := range kept {
		if ordered {
			ring.add(now, old.failed((old.next-kept+i+old.size)%old.size))
		} else {
			due := int64(i+1) * int64(t.failures) / int64(t.calls)
			ring.add(now, due > int64(ring.failures))
		}
	}
	return to
}
