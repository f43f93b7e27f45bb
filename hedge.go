package rebound

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/internal/adapter"
	"github.com/rebound-go/rebound/internal/seam"
)

// A race is one call's trip through a HEDGE step.
type race struct {
	parent  call // as it entered, for each branch to copy
	outer   *race
	inner   []step
	signal  seam.Signal
	running []*branch
	kept    *branch // the outcome to return if no better one comes
	inDoubt bool    // some branch may have taken effect
	decided atomic.Bool
}

// A branch is the rest of the steps, run once more.
type branch struct {
	flight
	call
	ctx seam.Bounded
	ok  bool
}

// hedge is the HEDGE step.
func (c *call) hedge(ctx context.Context, s *step, inner []step, fn action) bool {
	var request any
	overlap := false
	if fn == nil {
		request, overlap = c.guest.Overlap(c.guest.request, s.Step)
	}
	if !overlap {
		return c.run(ctx, inner, fn)
	}
	r := &race{parent: *c, outer: c.race, inner: inner, signal: seam.NewSignal()}
	r.parent.spare, r.parent.guest.request, r.parent.race = nil, request, r
	if c.counter == nil {
		r.parent.counter = new(atomic.Int64)
		r.parent.counter.Store(int64(c.attempts))
	}
	defer r.end()
	world := &c.opts.world
	began := world.Now()
	after, due, hedges := s.latency.delay(s.Step), began, 0
	for r.launch(ctx); len(r.running) > 0 && (r.kept == nil || !r.kept.ok); r.collect() {
		wait := seam.Forever
		if after > 0 && hedges < s.Hedges && r.hopeful() {
			wait = world.Until(due.Add(after))
		}
		if wait > 0 {
			// The branches end with the context, and each then sends the signal.
			_ = world.Wait(context.Background(), wait, r.signal)
		} else if due = world.Now(); ctx.Err() != nil || s.budget != nil && s.budget.spend(due) > 0 {
			after = 0
		} else {
			hedges++
			c.emit(ctx, Event{Kind: EventHedge, Attempt: int(r.parent.counter.Load()) + 1, Delay: due.Sub(began)})
			r.launch(ctx)
		}
	}
	if r.kept.ok {
		// If a hedge won, this is the least that the first attempt would have taken.
		s.latency.add(s.Step, world.Now().Sub(began))
		s.budget.earn()
	}
	return c.adopt(r)
}

func (r *race) launch(ctx context.Context) {
	world := &r.parent.opts.world
	b := &branch{call: r.parent, ctx: world.WithDeadline(ctx, time.Time{})}
	r.running = append(r.running, b)
	b.start(world, b.guest.slots, r.signal, func() { b.ok = b.run(b.ctx, r.inner, nil) }, b.drop)
}

func (b *branch) drop() {
	b.ctx.End()
	b.guest.discard()
}

// collect takes in the branches that have ended, and keeps the weightiest outcome.
func (r *race) collect() {
	for i := 0; i < len(r.running); i++ {
		b := r.running[i]
		if !b.hasLanded() {
			continue
		}
		r.running = append(r.running[:i], r.running[i+1:]...)
		i--
		if !b.returned {
			b.drop()
			b.rethrow()
		}
		r.inDoubt = r.inDoubt || b.inDoubt
		if r.kept == nil || r.weight(b) > r.weight(r.kept) || !b.ok && r.weight(b) == r.weight(r.kept) && b.asked >= r.kept.asked {
			b, r.kept = r.kept, b
		}
		if b != nil {
			b.drop()
		}
	}
	// An open response would keep its slot from the others, and could die while it waits.
	if b := r.kept; b != nil && !b.ok && len(r.running) > 0 && !b.guest.mode.Detach {
		b.guest.discard()
	}
}

// weight puts a success first. Then come an error that rules out a retry, any
// other error, and last a refusal, which would say that nothing was called.
func (r *race) weight(b *branch) int {
	switch {
	case b.ok:
		return 3
	case b.attempts == r.parent.attempts:
		return 0
	case b.advice != adapter.Again || b.verdict != nil && b.verdict.Final:
		return 2
	}
	return 1
}

// hopeful reports whether nothing so far speaks against a further attempt.
func (r *race) hopeful() bool { return r.kept == nil || r.weight(r.kept) == 1 && r.kept.asked == 0 }

// adopt makes the kept branch's outcome the call's.
func (c *call) adopt(r *race) bool {
	b := r.kept
	r.kept = nil
	if r.weight(b) > 0 {
		c.attempts = int(b.counter.Load())
	}
	c.outcome, c.queued, c.inDoubt = b.outcome, b.queued, r.inDoubt
	c.guest.value, c.guest.status, c.guest.open = b.guest.value, b.guest.status, b.guest.open
	c.guest.hold(b.ctx.End)
	return b.ok
}

// end cancels the branches that lost, and does not wait for them.
func (r *race) end() {
	r.decided.Store(true)
	if r.kept != nil {
		r.kept.drop()
	}
	var panicked *branch
	for _, b := range r.running {
		if b.abandon() {
			b.ctx.End()
		} else if b.drop(); b.panicked != nil {
			panicked = b
		}
	}
	if panicked != nil {
		panicked.rethrow()
	}
}

// lost reports whether the call is a branch that another has beaten.
func (c *call) lost() bool {
	for r := c.race; r != nil; r = r.outer {
		if r.decided.Load() {
			return true
		}
	}
	return false
}
