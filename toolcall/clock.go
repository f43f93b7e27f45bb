package toolcall

import (
	"context"
	"sync"
	"time"
)

// Asking notes that the tool has put a question to the user or the model, during the attempt
// that ctx belongs to. The attempt's TIMEOUT stands still until answered is called. If the
// attempt fails, it is not repeated, since that would ask again, and it counts against no breaker.
//
// It returns nil if ctx belongs to no attempt.
func Asking(ctx context.Context) (answered func()) {
	c, ok := ctx.Value(clockKey{}).(*clock)
	if !ok {
		return nil
	}
	c.pause()
	return sync.OnceFunc(c.resume)
}

type clockKey struct{}

// A clock is an attempt's context. Its time limit can stand still, so Deadline does not report it.
type clock struct {
	context.Context // the call's
	inner           context.Context
	end             context.CancelCauseFunc

	mu        sync.Mutex
	timer     *time.Timer // nil without a limit
	left      time.Duration
	since     time.Time
	questions int // those that are open
	asked     bool
}

// startClock takes a limit of zero as none.
func startClock(ctx context.Context, limit time.Duration) *clock {
	c := &clock{Context: ctx, left: limit, since: time.Now()}
	c.inner, c.end = context.WithCancelCause(ctx)
	if limit > 0 {
		c.timer = time.AfterFunc(limit, func() { c.end(errTimedOut) })
	}
	return c
}

func (c *clock) Done() <-chan struct{} { return c.inner.Done() }

func (c *clock) Err() error {
	if c.timedOut() {
		return context.DeadlineExceeded
	}
	return c.inner.Err()
}

func (c *clock) Value(key any) any {
	if key == (clockKey{}) {
		return c
	}
	return c.Context.Value(key)
}

func (c *clock) timedOut() bool { return context.Cause(c.inner) == errTimedOut } //nolint:errorlint // it is never wrapped

func (c *clock) pause() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.asked = true
	c.questions++
	if c.timer != nil && c.timer.Stop() {
		c.left -= time.Since(c.since)
	}
}

func (c *clock) resume() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.questions--
	if c.questions == 0 && c.timer != nil && c.inner.Err() == nil {
		c.since = time.Now()
		c.timer.Reset(c.left)
	}
}

func (c *clock) hasAsked() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.asked
}

func (c *clock) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end(nil)
	if c.timer != nil {
		c.timer.Stop()
	}
}
