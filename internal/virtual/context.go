package virtual

import (
	"container/list"
	"context"
	"time"

	"github.com/rebound-go/rebound/internal/seam"
)

// bounded is a context whose deadline is in virtual time.
type bounded struct {
	context.Context // the parent
	clock           *Clock
	at              time.Time
	err             error
	done            chan struct{} // made on demand
	timer           *event
	watchers        list.List // of func(), called in order when it ends
	leaveParent     func()
}

type boundedKey struct{}

// boundedOf returns the virtual context that can end ctx, if there is one.
func boundedOf(ctx context.Context) *bounded {
	b, _ := ctx.Value(boundedKey{}).(*bounded)
	return b
}

// WithDeadline returns a context that ends at a virtual time. With the zero
// time, only End or the parent ends it.
func (c *Clock) WithDeadline(parent context.Context, at time.Time) seam.Bounded {
	b := &bounded{Context: parent, clock: c, at: at, err: parent.Err()}
	if b.err != nil {
		return b
	}
	if above := boundedOf(parent); above != nil {
		b.leaveParent = above.watch(func() { b.end(above.err) })
	}
	if !at.IsZero() {
		b.timer = c.after(at.Sub(c.Now()), func() { b.end(context.DeadlineExceeded) })
	}
	return b
}

// watch has f called when the context ends, and returns the way to stop that.
func (b *bounded) watch(f func()) (stop func()) {
	entry := b.watchers.PushBack(f)
	return func() { b.watchers.Remove(entry) }
}

func (b *bounded) end(err error) {
	if b.err != nil {
		return
	}
	b.err = err
	b.clock.drop(b.timer)
	if b.done != nil {
		close(b.done)
	}
	if b.leaveParent != nil {
		b.leaveParent()
	}
	for b.watchers.Len() > 0 {
		b.watchers.Remove(b.watchers.Front()).(func())()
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
	if at, ok := b.Context.Deadline(); b.at.IsZero() || ok && at.Before(b.at) {
		return at, ok
	}
	return b.at, true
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
	if key == (boundedKey{}) {
		return b
	}
	return b.Context.Value(key)
}
