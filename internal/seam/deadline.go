package seam

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// ErrTimeout is the cause of a context that one of a policy's time limits ended.
var ErrTimeout error = timedOut{}

type timedOut struct{}

func (timedOut) Error() string   { return "timed out" }
func (timedOut) Timeout() bool   { return true }
func (timedOut) Temporary() bool { return true }
func (timedOut) Unwrap() error   { return context.DeadlineExceeded }

// standard is a context from the standard library, with its cancel function.
type standard struct {
	context.Context
	cancel context.CancelFunc
}

func (s *standard) End()           { s.cancel() }
func (s *standard) String() string { return Describe(s.Context) }

// The endings of a lazyDeadline that nobody waited on. They hold no values, and
// cancelling them again does nothing.
var cancelled, expired = ended(context.WithCancel(context.Background())),
	ended(context.WithDeadlineCause(context.Background(), time.Time{}, ErrTimeout))

func ended(ctx context.Context, cancel context.CancelFunc) *standard {
	cancel()
	return &standard{ctx, func() {}}
}

// lazyDeadline behaves as context.WithDeadline does, but arms the timer and
// registers with its parent only when Done is first called. Until then it works
// out its state from the clock.
//
// One thing cannot be worked out afterwards. If the parent was cancelled and the
// deadline passed, both while nobody looked, the cancellation is what it reports.
type lazyDeadline struct {
	_      Incomparable
	parent context.Context
	base   *time.Time // the deadline is after this, and is seldom needed as a sum
	after  time.Duration
	actual atomic.Pointer[standard] // set once, and from then on the whole truth
}

func (c *lazyDeadline) at() time.Time { return c.base.Add(c.after) }

func (c *lazyDeadline) Deadline() (time.Time, bool) {
	if at, ok := c.parent.Deadline(); ok && at.Before(c.at()) {
		return at, true
	}
	return c.at(), true
}

func (c *lazyDeadline) Done() <-chan struct{} {
	actual := c.actual.Load()
	switch {
	case actual != nil:
	case c.parent.Err() != nil:
		actual = c.settle()
	default:
		actual = c.arm()
	}
	return actual.Done()
}

func (c *lazyDeadline) Err() error {
	if actual := c.settle(); actual != nil {
		return actual.Err()
	}
	return nil
}

// Value asks the real context first, because that is how the context package
// finds a parent's cause and attaches children without a goroutine.
func (c *lazyDeadline) Value(key any) any {
	actual := c.actual.Load()
	if actual == nil {
		return c.parent.Value(key)
	}
	if value := actual.Value(key); value != nil || actual != cancelled && actual != expired {
		return value
	}
	return c.parent.Value(key)
}

// String keeps fmt from reading the fields, which another goroutine may be setting.
func (c *lazyDeadline) String() string {
	return Describe(c.parent) + ".WithDeadline(" + c.at().String() + ")"
}

// Describe names a context as the standard ones name their parents.
func Describe(ctx context.Context) string {
	if named, ok := ctx.(interface{ String() string }); ok {
		return named.String()
	}
	return "context"
}

func (c *lazyDeadline) End() {
	if c.settle() != nil || !c.actual.CompareAndSwap(nil, cancelled) {
		c.actual.Load().cancel()
	}
}

// settle returns the real context, which it sets if the context has ended
// unseen. It returns nil while the context is live and unarmed.
func (c *lazyDeadline) settle() *standard {
	if actual := c.actual.Load(); actual != nil {
		return actual
	}
	if err := c.parent.Err(); err != nil {
		if at, ok := c.parent.Deadline(); ok && !at.Before(c.at()) && errors.Is(err, context.DeadlineExceeded) {
			return c.become(expired)
		}
		return c.arm()
	}
	if time.Since(*c.base) < c.after {
		return nil
	}
	if at, ok := c.parent.Deadline(); ok && at.Before(c.at()) {
		return c.arm() // the parent is about to end, and with its own cause
	}
	return c.become(expired)
}

func (c *lazyDeadline) arm() *standard {
	ctx, cancel := context.WithDeadlineCause(c.parent, c.at(), ErrTimeout)
	return c.become(&standard{ctx, cancel})
}

func (c *lazyDeadline) become(actual *standard) *standard {
	if c.actual.CompareAndSwap(nil, actual) {
		return actual
	}
	actual.cancel()
	return c.actual.Load()
}
