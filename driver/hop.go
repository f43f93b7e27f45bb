package driver

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/internal/attempt"
	"github.com/rebound-go/rebound/internal/seam"
)

// A Hop is the context that a server's adapter gives a handler, so that only one hop of a chain of
// services retries. Set its Context, and pass on a pointer to it.
type Hop struct {
	context.Context
	spent atomic.Bool
}

// Spent reports whether a call under this context has given up after retrying, been refused, ended in
// doubt or been told not to retry. If the handler then fails, the adapter tells its caller not to retry.
func (h *Hop) Spent() bool { return h.spent.Load() }

// Value implements context.Context.
func (h *Hop) Value(key any) any {
	if key == attempt.Spent {
		return func() { h.spent.Store(true) }
	}
	return h.Context.Value(key)
}

func (h *Hop) String() string { return seam.Describe(h.Context) }

// Spend marks the Hop that a context has, if any. The engine does so for a call. An adapter does
// for an answer that fails in such a way after its call has returned.
func Spend(ctx context.Context) { attempt.Spend(ctx) }

// A Patience is the context of a call to a server whose caller will wait only so long for the answer to begin.
//
// A caller that leaves cannot be told not to retry. So once a call under this context has had to retry, the context ends a
// little before the caller would leave, with context.DeadlineExceeded. It has no deadline of its own, since
// the limit is lifted when the answer begins. The methods that a server's adapter calls do nothing on a nil one.
type Patience struct {
	context.Context
	cancel context.CancelFunc
	fuse   fuse
	margin time.Duration
	firm   bool

	mu       sync.Mutex
	due      time.Time // when the caller leaves, unless its deadline comes first
	pausedAt time.Time // zero while the clock runs
	retried  bool
	answered bool
	timer    *time.Timer
}

// Await returns the context for a call whose caller will wait for the given time, or until ctx's deadline. A wait of zero is
// none, and with neither it returns nil. A firm wait ends the context when it runs out, even if nothing has retried.
func Await(ctx context.Context, wait time.Duration, firm bool) *Patience {
	now := time.Now()
	deadline, bounded := ctx.Deadline()
	if wait <= 0 && !bounded {
		return nil
	}
	p := &Patience{due: now.Add(wait), firm: firm}
	if wait <= 0 {
		p.due, p.firm = deadline, false
	}
	p.fuse.parent = ctx
	p.fuse.Context, p.fuse.cancel = context.WithCancelCause(ctx)
	p.Context, p.cancel = context.WithCancel(&p.fuse)
	p.margin = marginOf(p.leaves().Sub(now))
	p.update(func() {})
	return p
}

// marginOf returns the part of a wait that is kept for the answer's way back.
func marginOf(wait time.Duration) time.Duration {
	return min(max(wait/20, 10*time.Millisecond), wait/4, 250*time.Millisecond)
}

// Pause stops the clock, as the request's body or stream begins to be read. A caller is not waiting while it sends.
func (p *Patience) Pause() {
	p.update(func() {
		if p.pausedAt.IsZero() {
			p.pausedAt = time.Now()
		}
	})
}

// Resume lets the clock run on, once the whole request has been read.
func (p *Patience) Resume() {
	p.update(func() {
		if !p.pausedAt.IsZero() {
			p.due, p.pausedAt = p.due.Add(time.Since(p.pausedAt)), time.Time{}
		}
	})
}

// Answered lifts the limit, as the answer begins.
func (p *Patience) Answered() { p.update(func() { p.answered = true }) }

// End ends the context, when the call is over.
func (p *Patience) End() {
	if p != nil {
		p.Answered()
		p.cancel()
		p.fuse.cancel(nil)
	}
}

// update makes a change, and then ends the context or sets the timer for that.
func (p *Patience) update(change func()) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	if p.timer != nil {
		p.timer.Stop()
	}
	if !p.running() || !p.retried && !p.firm {
		return
	}
	left := time.Until(p.due)
	if p.retried {
		left = time.Until(p.leaves()) - p.margin
	}
	if left <= 0 {
		p.fuse.blow()
		return
	}
	p.timer = time.AfterFunc(left, func() { p.update(func() {}) })
}

func (p *Patience) running() bool { return !p.answered && p.pausedAt.IsZero() }

func (p *Patience) leaves() time.Time {
	if deadline, ok := p.fuse.parent.Deadline(); ok && deadline.Before(p.due) {
		return deadline
	}
	return p.due
}

// noteRetry ignores a caller that has outstayed its word, as one does whose own answer has begun since.
func (p *Patience) noteRetry() {
	p.update(func() { p.retried = p.retried || !p.running() || time.Since(p.due) < p.margin })
}

// Value implements context.Context.
func (p *Patience) Value(key any) any {
	switch key {
	case attempt.CallerKey{}:
		return p
	case attempt.Retrying:
		return p.noteRetry
	}
	return p.Context.Value(key)
}

// Err implements context.Context.
func (p *Patience) Err() error {
	if p.fuse.Context.Err() != nil {
		<-p.Done() // which follows on another goroutine
	}
	return p.Context.Err()
}

func (p *Patience) String() string { return seam.Describe(p.fuse.parent) }

// WillWait returns how long an attempt will wait for its answer to begin, for a client's adapter to tell the next hop. That is
// its timeout, or what is left of the Patience in ctx, the call's context, if that is less. Zero means that there is nothing to tell.
func WillWait(ctx context.Context, timeout time.Duration) time.Duration {
	p, _ := ctx.Value(attempt.CallerKey{}).(*Patience)
	if p == nil || ctx.Done() == nil { // work that has been detached from the handler
		return timeout
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	deadline, bounded := ctx.Deadline()
	left := time.Until(p.due)
	if !p.running() || left <= 0 || bounded && !deadline.After(p.due) || timeout > 0 && timeout < left {
		return timeout
	}
	return left
}

// A fuse is a context that can be made to run out of time at any moment, which package context has no way to do.
// Its one child is a standard context, which takes over its error and its cause.
type fuse struct {
	context.Context
	parent  context.Context
	cancel  context.CancelCauseFunc
	blownAt atomic.Pointer[time.Time]
}

func (f *fuse) blow() {
	if f.Context.Err() == nil {
		f.blownAt.Store(new(time.Now()))
		f.cancel(attempt.ErrCallersTime)
	}
}

func (f *fuse) Err() error {
	err := f.Context.Err()
	if err != nil && f.blownAt.Load() != nil {
		return context.DeadlineExceeded
	}
	if err != nil && f.parent.Err() != nil { // an adapter's own context may know better
		return f.parent.Err()
	}
	return err
}

// Deadline owns up to the end once it has come, so that no DEADLINE takes it for its own.
func (f *fuse) Deadline() (time.Time, bool) {
	if at := f.blownAt.Load(); at != nil {
		return *at, true
	}
	return f.parent.Deadline()
}

// Value hides the inner context while that is live. The child would attach itself there, and get its error.
func (f *fuse) Value(key any) any {
	if f.Context.Err() == nil {
		return f.parent.Value(key)
	}
	return f.Context.Value(key)
}

// AfterFunc spares the child a goroutine.
func (f *fuse) AfterFunc(do func()) (stop func() bool) { return context.AfterFunc(f.Context, do) }
