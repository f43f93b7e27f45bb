package breaker

import (
	"sync/atomic"
	"time"
)

const buckets = 10

// A bucket counts the calls that ended in a stretch of time, and those that started in it.
type bucket struct {
	tally
	started int
}

func (b *bucket) add(other bucket, times int) {
	b.calls += times * other.calls
	b.failures += times * other.failures
	b.started += times * other.started
}

// A timeWindow is a ring with one bucket for each tenth of the window. It judges failures against the
// calls that ended or those that started, whichever are more.
type timeWindow struct {
	sum    bucket
	width  time.Duration
	began  time.Time // the start of the newest bucket
	newest int
	ring   [buckets]bucket
	seen   uint64 // the calls up to this number are counted as started
}

func (w *timeWindow) succeed(now time.Time, _ uint64, started *atomic.Uint64) {
	w.add(now, started.Load(), bucket{tally: tally{calls: 1}})
}

func (w *timeWindow) ignore(now time.Time, _ uint64, started *atomic.Uint64) {
	w.add(now, started.Load(), bucket{started: -1})
}

func (w *timeWindow) fail(now time.Time, _ uint64, started *atomic.Uint64) tally {
	w.add(now, started.Load(), bucket{tally: tally{calls: 1, failures: 1}})
	return tally{w.calls(0), w.sum.failures}
}

func (w *timeWindow) calls(uint64) int { return max(w.sum.calls, w.sum.started) }

func (w *timeWindow) add(now time.Time, started uint64, more bucket) {
	w.age(now)
	more.started += int(started - w.seen)
	w.seen = started
	w.ring[w.newest].add(more, 1)
	w.sum.add(more, 1)
}

// age drops the buckets that have aged out. A time that runs backwards falls
// in the newest bucket.
func (w *timeWindow) age(now time.Time) {
	steps := now.Sub(w.began) / w.width
	if w.sum == (bucket{}) || steps >= buckets {
		w.sum, w.ring, w.began = bucket{}, [buckets]bucket{}, now
		return
	}
	for ; steps > 0; steps-- {
		w.began = w.began.Add(w.width)
		w.newest = (w.newest + 1) % buckets
		w.sum.add(w.ring[w.newest], -1)
		w.ring[w.newest] = bucket{}
	}
}

func (*timeWindow) recovered(uint64, float64) bool { return false }
func (*timeWindow) settled() bool                  { return false }

func (w *timeWindow) failedSince(now time.Time, _ time.Duration) bool {
	return w.total(now, 0).failures > 0
}

func (w *timeWindow) total(now time.Time, _ uint64) tally {
	w.age(now)
	return w.sum.tally
}

func (w *timeWindow) fill(now time.Time, started uint64, t tally) {
	w.add(now, started, bucket{tally: t})
}
