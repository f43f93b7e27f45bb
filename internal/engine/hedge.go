package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/seam"
)

// A race is one call's trip through a HEDGE step.
type race struct {
	call     call // which is the race's own until it is decided
	outer    *race
	ctx      context.Context
	node     *node
	request  any // that the branches share
	signal   seam.Signal
	began    seam.Instant
	after    time.Duration // between hedges; zero if there are to be no more
	attempts *atomic.Int64 // numbers the attempts of all the branches
	decided  atomic.Bool

	running []*branch
	kept    *branch // has the outcome to return if no better one comes

	standIn  *standIn
	handOver sync.Once // makes the stand-in

	// Most races need no more room than this.
	first branch
	room  [2]*branch
	count atomic.Int64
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
	r := races.take()
	r.call, r.outer, r.ctx, r.node, r.request = *c, c.race, ctx, n, request
	strays := c.strays
	out := c.runRace(r)
	if c.strays == strays && r.standIn == nil { // so nothing that ran in it is left
		races.give(r)
	}
	return out
}

var races spares[race]

func (c *call) runRace(r *race) outcome {
	defer c.takeOver(&r.call)
	n := r.node
	r.began, r.after, r.running = c.world().Mark(), n.latency.delay(n.hedge), r.room[:0]
	if c.race != nil {
		r.attempts = c.race.attempts
	} else {
		r.attempts = &r.count
		r.attempts.Store(int64(c.attempts))
	}
	if c.detached && c.world().Virtual == nil {
		return r.lead()
	}
	r.signal = seam.NewSignal()
	r.enter(&r.first).flight.start()
	return r.referee()
}

// referee starts each hedge when it is due, and returns the race's outcome.
func (r *race) referee() outcome {
	c, n, world := &r.call, r.node, r.call.world()
	defer c.endRace(r)
	var timer seam.Timer
	due, hedges := r.after, 0
	for c.collect(r); len(r.running) > 0 && (r.kept == nil || r.kept.out.failed()); c.collect(r) {
		wait := seam.Forever
		if r.after > 0 && hedges < n.hedge.Hedges && r.worthAnother() {
			wait = due - world.Since(r.began)
		}
		if wait > 0 { // the branches end with the context, and each then sends the signal
			world.Await(&timer, wait, r.signal)
			continue
		}
		if r.ctx.Err() != nil || n.budget != nil && !n.budget.take(world.Now()) {
			r.after = 0
			continue
		}
		passed := world.Since(r.began)
		due, hedges = passed+r.after, hedges+1
		c.report(r.ctx, &event.Event{Kind: event.Hedge, Attempt: int(r.attempts.Load()) + 1, Delay: passed})
		r.enter(&branch{}).flight.start()
	}
	if !r.kept.out.failed() {
		if n.hedge.Quantile != 0 { // if a hedge won, this is the least that the first attempt would have taken
			n.latency.add(world.Since(r.began))
		}
		n.budget.earn()
	}
	return c.adopt(r)
}

// enter readies a branch to run.
func (r *race) enter(b *branch) *branch {
	world := r.call.world()
	b.call, b.ctx = r.call, world.WithCancel(r.ctx)
	b.call.spare, b.call.strays, b.call.request = nil, nil, r.request
	b.call.race = r
	b.call.attempts = int(r.attempts.Load()) // so that gates can tell a hedge from a first attempt
	b.flight.task, b.flight.world, b.flight.signal = b, world, r.signal
	r.running = append(r.running, b)
	return b
}

func (b *branch) work() {
	if b.flight.world.Virtual == nil { // the simulator has a great many, and they go less deep
		seam.GrowStack()
	}
	defer func() { b.flight.strays = b.call.strays }()
	b.out = b.call.run(b.ctx, b.call.race.node.next, nil)
}

func (b *branch) discard() {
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
			b.discard()
			b.flight.rethrow()
		}
		if r.kept == nil || outweighs(b.out, r.kept.out) {
			b, r.kept = r.kept, b
		}
		if b != nil {
			b.discard()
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
		r.kept.discard()
	}
	var panicked *branch
	for _, b := range r.running {
		if b.flight.abandon() {
			c.strays = &stray{&b.flight, c.strays}
			b.ctx.End()
			continue
		}
		c.inherit(b)
		b.discard()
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
