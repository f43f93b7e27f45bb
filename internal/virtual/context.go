package virtual

import (
	"context"
	"time"

	"github.com/rebound-go/rebound/internal/seam"
)

// bounded is a context whose deadline is in virtual time.
type bounded struct {
	context.Context // the parent
	clock           *Clock
	at              time.Duration // since Start, or seam.Forever
	err             error
	done            chan struct{} // made on demand
	timer           timer
	watcher         watcher  // of the parent
	watchers        watchers // told in order when it ends
}

// A watcher is the place of a task or a context among those who wait for a context to end.
type watcher struct {
	previous, next *watcher
	list           *watchers
	who            interface{ contextEnded(*Clock, error) }
}

type watchers struct{ first, last *watcher }

func (l *watchers) add(w *watcher) {
	if w.list, w.previous = l, l.last; l.last == nil {
		l.first = w
	} else {
		l.last.next = w
	}
	l.last = w
}

func (w *watcher) leave() {
	if w.list == nil {
		return
	}
	if w.previous == nil {
		w.list.first = w.next
	} else {
		w.previous.next = w.next
	}
	if w.next == nil {
		w.list.last = w.previous
	} else {
		w.next.previous = w.previous
	}
	w.list, w.previous, w.next = nil, nil, nil
}

type boundedKey struct{}

// boundedOf returns the virtual context that can end ctx, if there is one.
func boundedOf(ctx context.Context) *bounded {
	b, ok := ctx.(*bounded)
	if !ok {
		b, _ = ctx.Value(boundedKey{}).(*bounded)
	}
	return b
}

// WithDeadline returns a context that ends at a virtual time. With the zero
// time, only End or the parent ends it.
func (c *Clock) WithDeadline(parent context.Context, at time.Time) seam.Bounded {
	b := &bounded{Context: parent, clock: c, at: seam.Forever, err: parent.Err()}
	if !at.IsZero() {
		b.at = sinceStart(at)
	}
	if b.err != nil {
		return b
	}
	if above := boundedOf(parent); above != nil {
		b.watcher.who = b
		above.watchers.add(&b.watcher)
	}
	if b.at != seam.Forever {
		b.timer.Value = b
		c.schedule(b.at-c.elapsed, &b.timer)
	}
	return b
}

// sinceStart is at.Sub(Start), without the cost of its check for overflow where there can be none.
func sinceStart(at time.Time) time.Duration {
	if seconds := at.Unix() - Start.Unix(); seconds >= 0 && seconds < 1<<32 {
		return time.Duration(seconds)*time.Second + time.Duration(at.Nanosecond())
	}
	return max(at.Sub(Start), 0)
}

func (b *bounded) fire(*Clock) *Task {
	b.end(context.DeadlineExceeded)
	return nil
}

func (b *bounded) contextEnded(_ *Clock, err error) { b.end(err) }

func (b *bounded) end(err error) {
	if b.err != nil {
		return
	}
	b.err = err
	b.clock.later.Remove(&b.timer)
	if b.done != nil {
		close(b.done)
	}
	b.watcher.leave()
	for w := b.watchers.first; w != nil; w = b.watchers.first {
		w.leave()
		w.who.contextEnded(b.clock, err)
	}
}

func (b *bounded) End() { b.end(context.Canceled) }

// Err is where work is counted against the clock's limit, since every loop of the
// engine asks it.
func (b *bounded) Err() error {
	b.clock.count()
	return b.err
}

func (b *bounded) Deadline() (time.Time, bool) {
	outer, ok := b.Context.Deadline()
	if b.at == seam.Forever || ok && sinceStart(outer) < b.at {
		return outer, ok
	}
	return Start.Add(b.at), true
}

func (b *bounded) Done() <-chan struct{} {
	if b.done == nil {
		if b.done = make(chan struct{}); b.err != nil {
			close(b.done)
		}
	}
	return b.done
}

func (b *bounded) Value(key any) any {
	if _, ok := key.(boundedKey); ok {
		return b
	}
	return b.Context.Value(key)
}
