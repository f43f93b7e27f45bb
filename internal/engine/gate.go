package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/fault"
	"github.com/rebound-go/rebound/internal/seam"
)

// A visit is a call's stay inside one gate.
type visit struct {
	_      seam.Incomparable
	gate   driver.Gate
	ticket driver.Ticket
	began  seam.Instant  // zero unless the gate needs the latency
	queued time.Duration // the call's, when it entered
	strays *stray        // as above
	left   *sync.Once    // set if a server's answer may let it leave before the attempt returns
}

// errPanicked is what a gate is told of a call that ended in a panic.
var errPanicked = errors.New("the call panicked")

// pass is every step that admits calls: enter its gate, run the rest, and leave with the outcome.
func (c *call) pass(ctx context.Context, n *node, fn action) (out outcome) {
	entering := driver.Call{Server: c.server, MaxKeys: c.holder.MaxKeys, Repeat: c.attempts > 0}
	if n.keyPath != nil {
		entering.Key = n.keyPath(c.key)
	}
	var v visit
	v.gate = n.gate
	if c.server != nil {
		v.gate = n.outermost()
	}
	var notice driver.Notice
	var err error
	v.ticket, notice, err = v.gate.Enter(ctx, entering)
	c.queued += v.ticket.Waited
	if err != nil && n.step.Shadow {
		c.reportShadow(ctx, n, err, notice)
		return c.run(ctx, n.next, fn)
	}
	if err != nil {
		return c.refuse(ctx, err, notice, v.ticket.Waited > 0)
	}
	v.queued, v.strays = c.queued, c.strays
	if n.step.Timed || v.ticket.Waited > 0 {
		v.began = c.world().Mark()
	}
	out = outcome{err: errPanicked, verdict: verdict{trouble: driver.Ours}}
	defer c.leave(ctx, &v, &out)
	if notice != nil {
		c.deliver(ctx, notice)
	}
	if c.server != nil && v.ticket.ID != 0 {
		v.left = c.extras.leaveOnAnswer(ctx, *c, v)
	}
	next := n.next
	if in, injects := v.ticket.State.(*builtin.Injection); injects {
		in.Outer, c.injection = c.injection, in
		if in.Fails {
			next = nil
		}
	}
	out = c.run(ctx, next, fn)
	c.injection = nil // in case a step inside has refused
	return out
}

// reportShadow reports a refusal that is not to be enforced.
func (c *call) reportShadow(ctx context.Context, n *node, err error, notice driver.Notice) {
	if notice != nil {
		c.deliver(ctx, notice)
	}
	if c.observed() {
		c.report(ctx, &event.Event{Kind: event.Refusal, Attempt: c.attempts + 1, Err: err, Shadow: true, Line: n.step.String()})
	}
}

// leaveQuiet is for a call that a breaker admitted quietly, and that has something to tell it after all.
func (c *call) leaveQuiet(ctx context.Context, n *node, id uint64, out outcome) outcome {
	c.leave(ctx, &visit{gate: n.gate, ticket: driver.Ticket{ID: id}, strays: c.strays}, &out)
	return out
}

// refuse ends this trip through the steps without an attempt.
func (c *call) refuse(ctx context.Context, err error, notice driver.Notice, waited bool) outcome {
	if notice != nil {
		c.deliver(ctx, notice)
	}
	rejected, ok := err.(*fault.RejectedError) //nolint:errorlint // one that is wrapped is the gate's own error
	if !ok {
		rejected = &fault.RejectedError{Err: err}
	}
	out := refusal(rejected)
	if waited && ctx.Err() != nil {
		out = out.withEnd(ctx.Err())
		out.interrupted = true
	}
	if c.observed() && !c.lost() {
		c.report(ctx, &event.Event{Kind: event.Refusal, Attempt: c.attempts + 1, Err: rejected})
	}
	return out
}

func (c *call) leave(ctx context.Context, v *visit, out *outcome) {
	var failure *driver.Outcome
	if out.failed() {
		failure = out.forGate()
	}
	var latency time.Duration
	if v.began.Taken() {
		latency = c.world().Since(v.began) - (c.queued - v.queued)
	}
	if c.open || c.strays != v.strays || v.left != nil {
		c.extras.leaveLater(ctx, *c, *v, failure, latency)
	} else if notice := v.gate.Leave(v.ticket, failure, latency); notice != nil {
		c.deliver(ctx, notice)
	}
}
