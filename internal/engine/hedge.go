package engine

import (
	"context"
	"sync/atomic"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/seam"
)

// A race is one call's trip through a HEDGE step.
type race struct {
	parent   call // as it entered, for each branch to copy
	outer    *race
	inner    *node
	signal   seam.Signal
	attempts *atomic.Int64 // numbers the attempts of all the branches
	decided  atomic.Bool

	running []*branch
	kept    *branch // has the outcome to return if no better one comes
}

// A branch is the rest of the steps, run once more.
type branch struct {
	flight flight
	call   call
	ctx    seam.Bounded
	out    outcome
}

// offer is the HEDGE step for a call of any kind, or a group's routing. A function's attempts never overlap.
func (c *call) offer(ctx context.Context, n *node, fn action) outcome {
	if c.extras == nil {
		return c.run(ctx, n.next, fn)
	}
	copied, out := c.extras.step(ctx, *c, n)
	c.takeOver(&copied)
	return out
}

func (adapterExtras) step(ctx context.Context, c call, n *node) (call, outcome) {
	return c.onCopy(func() outcome { return c.hedge(ctx, n) })
}

// onCopy runs a step on a copy of a call, and returns the copy.
func (c *call) onCopy(step func() outcome) (call, outcome) {
	returned := false
	defer func() {
		if !returned { // a hook panicked, and the caller will not get this copy of the call
			c.discard()
		}
	}()
	out := step()
	returned = true
	return *c, out
}

// hedge is the HEDGE step.
func (c *call) hedge(ctx context.Context, n *node) outcome {
	var request any
	overlapper, overlap := c.adapter.(driver.Overlapper)
	if overlap {
		request, overlap = overlapper.Overlap(c.request, n.hedge.Methods)
	}
	if !overlap {
		return c.run(ctx, n.next, nil)
	}
	r := c.newRace(n.next, request)
	defer c.endRace(r)
	world := c.world()
	began := world.Now()
	after, due, hedges := n.latency.delay(n.hedge), began, 0
	r.launch(ctx)
	for len(r.running) > 0 && (r.kept == nil || r.kept.out.failed()) {
		wait := seam.Forever
		if after > 0 && hedges < n.hedge.Hedges && r.worthAnother() {
			wait = world.Until(due.Add(after))
		}
		if wait > 0 {
			// The branches end with the context, and each then sends the signal.
			_ = world.Wait(context.Background(), wait, r.signal)
			c.collect(r)
			continue
		}
		due = world.Now()
		if ctx.Err() != nil || n.budget != nil && !n.budget.take(due) {
			after = 0
			continue
		}
		hedges++
		c.report(ctx, &event.Event{Kind: event.Hedge, Attempt: int(r.attempts.Load()) + 1, Delay: due.Sub(began)})
		r.launch(ctx)
		c.collect(r)
	}
	if !r.kept.out.failed() {
		// If a hedge won, this is the least that the first attempt would have taken.
		n.latency.add(n.hedge, world.Now().Sub(began))
		n.budget.earn()
	}
	return c.adopt(r)
}

func (c *call) newRace(inner *node, request any) *race {
	r := &race{parent: *c, outer: c.race, inner: inner, signal: seam.NewSignal()}
	r.parent.spare, r.parent.strays, r.parent.request, r.parent.race = nil, nil, request, r
	if c.race != nil {
		r.attempts = c.race.attempts
	} else {
		r.attempts = new(atomic.Int64)
		r.attempts.Store(int64(c.attempts))
	}
	return r
}

func (r *race) launch(ctx context.Context) {
	world := r.parent.world()
	b := &branch{call: r.parent, ctx: world.WithCancel(ctx)}
	b.call.attempts = int(r.attempts.Load()) // so that gates can tell a hedge from a first attempt
	r.running = append(r.running, b)
	b.flight.start(world, r.signal, func() {
		defer func() { b.flight.strays = b.call.strays }()
		b.out = b.call.run(b.ctx, r.inner, nil)
	}, b.drop)
}

func (b *branch) drop() {
	b.ctx.End()
	b.call.discard()
}

// collect takes in the branches that have ended, and keeps the weightiest outcome.
func (c *call) collect(r *race) {
	for i := 0; i < len(r.running); i++ {
		b := r.running[i]
		if !b.flight.hasFinished() {
			continue
		}
		r.running = append(r.running[:i], r.running[i+1:]...)
		i--
		c.inherit(b)
		if !b.flight.returned {
			b.drop()
			b.flight.rethrow()
		}
		if r.kept == nil || outweighs(b.out, r.kept.out) {
			b, r.kept = r.kept, b
		}
		if b != nil {
			b.drop()
		}
	}
	// An open response would keep its slot from the others, and could die while it waits.
	if b := r.kept; b != nil && b.out.failed() && len(r.running) > 0 && !c.detached {
		b.call.discard()
	}
}

// inherit takes over what a branch that has ended leaves to the rest of the call.
func (c *call) inherit(b *branch) {
	c.inDoubt = c.inDoubt || b.call.inDoubt
	for s := b.call.strays; s != nil; s = s.next {
		c.strays = &stray{s.flight, c.strays}
	}
}

// The weights of outcomes, the least first.
const (
	weighsRefusal = iota // it would say that nothing was called
	weighsError
	weighsFinalError // it is the other side's answer, or rules out a retry
	weighsSuccess
)

func weight(out outcome) int {
	switch {
	case !out.failed():
		return weighsSuccess
	case out.stage == refused:
		return weighsRefusal
	case out.barred != noBar || out.said.Effect == driver.Unknown || out.said.Trouble == driver.Nobody:
		return weighsFinalError
	}
	return weighsError
}

// outweighs prefers, of two equal failures, the later, unless it asks for a shorter wait.
func outweighs(later, earlier outcome) bool {
	if weight(later) != weight(earlier) {
		return weight(later) > weight(earlier)
	}
	return later.failed() && later.asked() >= earlier.asked()
}

// worthAnother reports whether nothing so far speaks against a further attempt.
func (r *race) worthAnother() bool {
	return r.kept == nil || weight(r.kept.out) == weighsError && r.kept.out.asked() == 0
}

// adopt makes the kept branch's answer the call's, and returns its outcome.
func (c *call) adopt(r *race) outcome {
	b := r.kept
	r.kept = nil
	c.queued, c.lasted = b.call.queued, b.call.lasted
	if weight(b.out) == weighsRefusal {
		b.ctx.End()
		return b.out
	}
	c.attempts = int(r.attempts.Load())
	c.answer, c.open = b.call.answer, b.call.open
	c.endWithAnswer(b.ctx)
	return b.out
}

// endRace cancels the branches that lost, and does not wait for them.
func (c *call) endRace(r *race) {
	r.decided.Store(true)
	if r.kept != nil {
		r.kept.drop()
	}
	var panicked *branch
	for _, b := range r.running {
		if b.flight.abandon() {
			c.strays = &stray{&b.flight, c.strays}
			b.ctx.End()
			continue
		}
		c.inherit(b)
		b.drop()
		if b.flight.panicked != nil {
			panicked = b
		}
	}
	if panicked != nil {
		panicked.flight.rethrow()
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
