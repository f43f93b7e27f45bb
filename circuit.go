package rebound

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/breaker"
)

// A circuit is the state of one CB step under one key.
type circuit struct {
	*breaker.Breaker
	refusal atomic.Pointer[RejectedError] // reused while it is true, so refusing is free

	mu         sync.Mutex
	announced  uint64   // the Seq of the latest change handed to its hooks
	notices    []notice // changes that wait for their turn
	announcing bool
}

// A notice is a change of state, and the way to tell the hooks of it.
type notice struct {
	seq  uint64
	tell func()
}

// guard is the CB step.
func (c *call) guard(ctx context.Context, s *step, inner []step, fn action) bool {
	b := s.circuit
	if b == nil { // past the cap on keys
		if c.family.forcedState(c.key) == breaker.ForcedOpen {
			return c.refuse(ctx, s, &RejectedError{Err: ErrOpen})
		}
		return c.run(ctx, inner, fn)
	}
	if s.remote != nil {
		return c.guardShared(ctx, s, inner, fn)
	}
	permit, closed := b.TryAllow()
	if c.started {
		permit = c.first.permit
	} else if !closed {
		if until := permit.RetryAt(); !until.IsZero() && c.opts.world.Until(until) > 0 {
			return c.refuse(ctx, s, b.refusalUntil(until))
		}
		return c.guardByClock(ctx, s, inner, fn)
	}
	before := c.attempts
	ok := c.run(ctx, inner, fn)
	if !ok || !b.TrySuccess(permit) {
		c.announce(ctx, b, b.Record(c.opts.world.Now(), permit, c.countsAs(ok, before), 0))
	}
	return ok
}

// guardByClock serves a breaker that is not closed, or that times its calls.
func (c *call) guardByClock(ctx context.Context, s *step, inner []step, fn action) bool {
	b, began, queued := s.circuit, c.opts.world.Now(), c.queued
	permit, change := b.Allow(began)
	if !permit.OK() {
		c.announce(ctx, b, change)
		return c.refuse(ctx, s, b.refusalUntil(permit.RetryAt()))
	}
	counts := breaker.Neither // if it panics, a probe gives its slot back
	defer func() {
		now := c.opts.world.Now()
		c.announce(ctx, b, b.Record(now, permit, counts, now.Sub(began)-(c.queued-queued)))
	}()
	c.announce(ctx, b, change)
	before := c.attempts
	ok := c.run(ctx, inner, fn)
	counts = c.countsAs(ok, before)
	return ok
}

// countsAs is how a breaker counts what the steps inside it did, given the number
// of attempts made before they ran.
func (c *call) countsAs(ok bool, before int) breaker.Outcome {
	switch {
	case ok:
		return breaker.Success
	case c.attempts == before:
		return breaker.Neither
	}
	return c.counts
}

func (b *circuit) refusalUntil(at time.Time) *RejectedError {
	refusal := b.refusal.Load()
	if refusal == nil || refusal.RetryAt != at {
		refusal = &RejectedError{Err: ErrOpen, RetryAt: at}
		b.refusal.Store(refusal)
	}
	return refusal
}

func (c *call) announce(ctx context.Context, b *circuit, change breaker.Change) {
	if change.Happened() {
		c.announceChange(ctx, b, change)
	}
}

func (c *call) announceChange(ctx context.Context, b *circuit, change breaker.Change) {
	b.announce(ctx, c.opts, c.describe(Event{}), change)
}

// announce tells the hooks of a change, in order and with no lock held. If an
// earlier change is still to be told, whoever tells that one tells this one too.
func (b *circuit) announce(ctx context.Context, opts *options, event Event, change breaker.Change) {
	event.Kind, event.From, event.To = EventBreakerChange, change.From, change.To
	b.mu.Lock()
	b.notices = append(b.notices, notice{change.Seq, func() { opts.emit(ctx, event) }})
	b.mu.Unlock()
	for b.tellNext() {
	}
}

func (b *circuit) tellNext() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i, n := range b.notices {
		if n.seq != b.announced+1 || b.announcing {
			continue
		}
		b.notices = append(b.notices[:i:i], b.notices[i+1:]...)
		b.announced, b.announcing = n.seq, true
		b.mu.Unlock()
		defer func() {
			b.mu.Lock()
			b.announcing = false
		}()
		n.tell()
		return true
	}
	return false
}
