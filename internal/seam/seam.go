// Package seam is the one place where the engine meets time and chance. It reads
// the clock, blocks, makes deadline contexts, starts goroutines and draws random
// numbers here, so a [Virtual] can stand in for all of them at once.
package seam

import (
	"context"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// Forever is the length of a wait that only a signal or the context ends.
const Forever = time.Duration(math.MaxInt64)

// A Virtual replaces real time. Its methods mean what World's do.
type Virtual interface {
	Now() time.Time
	Wait(ctx context.Context, d time.Duration, signal Signal) error
	Notified(signal Signal)
	WithDeadline(parent context.Context, at time.Time) Bounded
	Go(f func())
}

// A Bounded is a context that its maker must end.
type Bounded interface {
	context.Context
	End()
}

// A Signal wakes one waiter. One that is sent while nobody waits is kept.
type Signal chan struct{}

// NewSignal returns a signal that has not been sent.
func NewSignal() Signal { return make(Signal, 1) }

// World is a policy's view of time and chance. The zero value is the real one.
type World struct {
	Virtual Virtual
	Chance  func() float64 // if set, it makes the draws

	recent atomic.Pointer[time.Time]
}

// Now returns the current time.
//
// time.Now reads two clocks and time.Since one, so Now adds the time elapsed to
// a recent full reading. Renewing that reading each second keeps the wall clock
// true, and follows a policy into and out of a synctest bubble.
func (w *World) Now() time.Time {
	if w.Virtual != nil {
		return w.Virtual.Now()
	}
	base, since := w.read()
	return base.Add(since)
}

func (w *World) read() (base *time.Time, since time.Duration) {
	if base = w.recent.Load(); base != nil {
		if since = time.Since(*base); since >= 0 && since < time.Second {
			return base, since
		}
	}
	base = new(time.Now())
	w.recent.Store(base)
	return base, 0
}

// Within calls f with a context that ends after the limit, or when f returns. It is a faster
// WithDeadline, for the real clock alone. If f fails, it also gives the time of the call.
func (w *World) Within(parent context.Context, limit time.Duration, f func(context.Context) error) (began time.Time, err error) {
	base, since := w.read()
	ctx := &lazyDeadline{parent: parent, base: base, after: since + limit}
	defer ctx.End()
	if err = f(ctx); err != nil {
		began = base.Add(since)
	}
	return began, err
}

// Until returns the time left until t.
func (w *World) Until(t time.Time) time.Duration {
	if w.Virtual != nil {
		return t.Sub(w.Virtual.Now())
	}
	return time.Until(t)
}

// Wait blocks until d has passed or the signal, which may be nil, is sent. If
// the context ends first, it returns the context's error.
func (w *World) Wait(ctx context.Context, d time.Duration, signal Signal) error {
	if d <= 0 {
		return ctx.Err()
	}
	if w.Virtual != nil {
		return w.Virtual.Wait(ctx, d, signal)
	}
	var elapsed <-chan time.Time
	if d != Forever {
		timer := time.NewTimer(d)
		defer timer.Stop()
		elapsed = timer.C
	}
	select {
	case <-elapsed:
	case <-signal:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Notify sends a signal. It never blocks.
func (w *World) Notify(signal Signal) {
	select {
	case signal <- struct{}{}:
	default:
	}
	if w.Virtual != nil {
		w.Virtual.Notified(signal)
	}
}

// WithDeadline returns a context that ends at the given time, with [ErrTimeout]
// as its cause. With the zero time, only End or the parent ends it.
func (w *World) WithDeadline(parent context.Context, at time.Time) Bounded {
	switch {
	case w.Virtual != nil:
		return w.Virtual.WithDeadline(parent, at)
	case at.IsZero():
		ctx, cancel := context.WithCancel(parent)
		return &standard{ctx, cancel}
	}
	both := &struct { // in one allocation
		lazyDeadline
		at time.Time
	}{at: at}
	both.parent, both.base = parent, &both.at
	return &both.lazyDeadline
}

// Go runs f concurrently.
func (w *World) Go(f func()) {
	if w.Virtual != nil {
		w.Virtual.Go(f)
		return
	}
	go f()
}

// Seed makes the draws repeatable. Call it before the World is in use.
func (w *World) Seed(seed uint64) {
	var state atomic.Uint64
	state.Store(seed)
	// SplitMix64, whose whole state is a counter, so it needs no lock.
	w.Chance = func() float64 {
		z := state.Add(0x9e3779b97f4a7c15)
		z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
		z = (z ^ z>>27) * 0x94d049bb133111eb
		return float64((z^z>>31)>>11) / (1 << 53)
	}
}

// Draw returns a uniform number in [0, 1).
func (w *World) Draw() float64 {
	if w.Chance != nil {
		return w.Chance()
	}
	return rand.Float64()
}
