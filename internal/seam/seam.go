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

// A Virtual replaces real time. Its methods mean what World's do. A deadline of
// the zero time is none.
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

// World is a policy's view of time. The zero value is the real one.
type World struct {
	_       Incomparable
	Virtual Virtual

	recent atomic.Pointer[time.Time]
}

// An Instant is a reading of the clock. It is cheaper to take and to pass on than a time.Time.
type Instant struct {
	base  *time.Time
	since time.Duration
}

// Time returns the instant as a time.
//
//go:noinline
func (i Instant) Time() time.Time { return i.base.Add(i.since) }

// Taken reports whether the instant is a reading, and not the zero value.
func (i Instant) Taken() bool { return i.base != nil }

// Now returns the current time.
func (w *World) Now() time.Time {
	if w.Virtual != nil {
		return w.Virtual.Now()
	}
	return w.Mark().Time()
}

// Mark reads the clock.
//
// time.Now reads two clocks and time.Since one, so Mark takes the time elapsed since
// a recent full reading. Renewing that reading each second keeps the wall clock
// true, and follows a policy into and out of a synctest bubble.
func (w *World) Mark() Instant {
	if w.Virtual != nil {
		return Instant{&epoch, w.Virtual.Now().Sub(epoch)}
	}
	if base := w.recent.Load(); base != nil {
		if since := time.Since(*base); since >= 0 && since < time.Second {
			return Instant{base, since}
		}
	}
	base := new(time.Now())
	w.recent.Store(base)
	return Instant{base, 0}
}

var epoch = time.Unix(0, 0).UTC()

// Since returns the time that has passed since an instant.
func (w *World) Since(i Instant) time.Duration {
	if w.Virtual != nil {
		return w.Virtual.Now().Sub(*i.base) - i.since
	}
	return time.Since(*i.base) - i.since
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
	if w.Virtual != nil && d > 0 {
		return w.Virtual.Wait(ctx, d, signal)
	}
	return Sleep(ctx, d, signal)
}

// Sleep is Wait in real time.
func Sleep(ctx context.Context, d time.Duration, signal Signal) error {
	if d <= 0 {
		return ctx.Err()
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

// Await is Wait for a waiter that has no context, and has a Timer to use. If the time is up
// as the signal comes, it may leave another signal behind.
func (w *World) Await(timer *Timer, d time.Duration, signal Signal) {
	if w.Virtual != nil {
		_ = w.Virtual.Wait(context.Background(), d, signal)
		return
	}
	if d != Forever {
		timer.Set(d, signal)
		defer timer.Stop()
	}
	<-signal
}

// Ring sends the signal, in real time. It never blocks.
func (s Signal) Ring() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Notify sends a signal. It never blocks.
func (w *World) Notify(signal Signal) {
	signal.Ring()
	if w.Virtual != nil {
		w.Virtual.Notified(signal)
	}
}

// WithTimeout returns a context that ends a time after the instant, with [ErrTimeout] as its cause.
func (w *World) WithTimeout(parent context.Context, from Instant, limit time.Duration) Bounded {
	if w.Virtual != nil {
		return w.Virtual.WithDeadline(parent, from.Time().Add(limit))
	}
	return &lazyDeadline{parent: parent, base: from.base, after: from.since + limit}
}

// WithCancel returns a context that only End or its parent ends.
func (w *World) WithCancel(parent context.Context) Bounded {
	if w.Virtual != nil {
		return w.Virtual.WithDeadline(parent, time.Time{})
	}
	ctx, cancel := context.WithCancel(parent)
	return &standard{ctx, cancel}
}

// Go runs f concurrently.
func (w *World) Go(f func()) {
	if w.Virtual != nil {
		w.Virtual.Go(f)
		return
	}
	go f()
}

// A Chance draws uniform numbers in [0, 1). A nil one is truly random.
type Chance func() float64

// Seeded returns a Chance whose draws are repeatable.
func Seeded(seed uint64) Chance {
	var state atomic.Uint64
	state.Store(seed)
	// SplitMix64, whose whole state is a counter, so it needs no lock.
	return func() float64 {
		z := state.Add(0x9e3779b97f4a7c15)
		z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
		z = (z ^ z>>27) * 0x94d049bb133111eb
		return float64((z^z>>31)>>11) / (1 << 53)
	}
}

// Draw returns the next number.
func (c Chance) Draw() float64 {
	if c != nil {
		return c()
	}
	return rand.Float64()
}

// Incomparable as a struct's first field spares every program the code that would compare two of them.
type Incomparable [0]func()
