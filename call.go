package rebound

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/adapter"
	"github.com/rebound-go/rebound/internal/spec"
)

// A call is one trip through a policy's steps.
//
// It lives on the stack, and so does the user's function. That holds only while
// the function travels as an argument of its own, to functions known at compile
// time: stored in the call, or given to an interface method or a go statement,
// it would cost every caller an allocation.
type call struct {
	family *family
	opts   *options
	key    Key
	state  *keyState
	def    *definition
	guest  guest // set when an adapter makes the attempts

	attempts int
	inDoubt  bool             // some attempt may have taken effect
	spare    *numberedContext // allocated with the last one, for the next attempt
	queued   time.Duration    // in LIMIT and BULKHEAD, which is not the other side's slowness
	outcome

	race    *race         // set in a branch of a HEDGE
	counter *atomic.Int64 // numbers the attempts of all the branches

	started bool // the first attempt is made already, and the steps have yet to take it over
	first   headStart
}

// outcome is what the steps know of a failure, on its way out.
type outcome struct {
	// From the latest attempt:
	err     error
	verdict *adapter.Verdict
	asked   time.Duration  // the wait that the other side asked for
	lasted  time.Duration  // how long it took, if the definition is timed
	advice  adapter.Advice // whether the error's marks and the filters allow a retry
	counts  breaker.Outcome

	// From the steps:
	reason      Reason // why RETRY gave up
	interrupted bool   // the context had ended by then
	refusal     *RejectedError
	ended       error // the context's error, if it ended the call or was about to
}

// An action is the user's function. It is nil when an adapter makes the attempts.
type action = func(context.Context) error

// begin points a zero call at a policy. It sets fields one by one, because a
// composite literal of this size is built aside and then copied.
func (c *call) begin(p *Policy, root *plan) {
	c.family, c.opts, c.key = p.family, p.opts, p.key
	c.state, c.def = &p.family.root, root.definition
}

// complete runs the call to its end, and returns its error.
func (c *call) complete(ctx context.Context, root *plan, fn action) (err error) {
	var began time.Time
	observed := c.opts.observers != nil
	if observed {
		began = c.opts.world.Now()
	}
	if !c.enter(ctx, root, fn) {
		err = c.finish(ctx)
	}
	if observed {
		event := Event{Kind: EventCall, Attempt: c.attempts, Duration: c.opts.world.Now().Sub(began), Err: err, Status: c.guest.status}
		if err != nil && c.attempts > 0 {
			event.Reason = c.reason
		}
		c.emit(ctx, event)
	}
	return err
}

// enter runs the call on the policy's own plan, or on its key's if that has state.
func (c *call) enter(ctx context.Context, root *plan, fn action) bool {
	if root.stateful && c.key.parent != "" {
		return c.runKeyed(ctx, fn)
	}
	return c.run(ctx, root.chain, fn)
}

func (c *call) runKeyed(ctx context.Context, fn action) bool {
	state, announce := c.family.acquire(c.key, &c.opts.world)
	defer state.release(&c.opts.world)
	if announce {
		c.emit(ctx, Event{Kind: EventKeyOverflow})
	}
	plan := state.plan.Load()
	c.state, c.def = state, plan.definition
	return c.run(ctx, plan.chain, fn)
}

// run passes the call through a chain of steps, each of which runs the rest. It
// reports whether the call succeeded; if not, finish says why.
func (c *call) run(ctx context.Context, chain []step, fn action) bool {
	if len(chain) == 0 {
		return c.attempt(ctx, fn)
	}
	switch s, inner := &chain[0], chain[1:]; s.kind {
	case spec.Retry:
		if c.run(ctx, inner, fn) {
			s.budget.earn()
			return true
		}
		return c.retry(ctx, s, inner, fn)
	case spec.CB:
		return c.guard(ctx, s, inner, fn)
	case spec.Limit:
		return c.awaitTurn(ctx, s) && c.run(ctx, inner, fn)
	case spec.Bulkhead:
		return c.isolate(ctx, s, inner, fn)
	case spec.Hedge:
		return c.hedge(ctx, s, inner, fn)
	default:
		return c.deadline(ctx, s, inner, fn)
	}
}

// refuse ends this trip through the steps without an attempt.
func (c *call) refuse(ctx context.Context, s *step, refusal *RejectedError) bool {
	if c.refusal = refusal; c.guest.mode.Server != nil {
		c.guest.mode.Server.Refuser = s.Step
	}
	if c.opts.observers != nil && !c.lost() {
		c.emit(ctx, Event{Kind: EventRefusal, Attempt: c.attempts + 1, Err: refusal})
	}
	return false
}

// finish returns the error of a call that failed.
func (c *call) finish(ctx context.Context) error {
	if c.inDoubt {
		c.err = Unknown(c.err)
	}
	switch {
	case c.attempts > 0 && c.reason == 0:
		return withoutRefusals(c.err)
	case c.attempts > 0:
		err := &ExhaustedError{Attempts: c.attempts, Reason: c.reason, Err: c.err, ended: c.ended, refusal: c.refusal, asked: c.asked}
		c.emit(ctx, Event{Kind: EventGiveUp, Attempt: c.attempts, Err: err, Reason: c.reason, Status: c.guest.status})
		return err
	case c.ended == nil:
		return c.refusal
	}
	return &RejectedError{Err: c.refusal.Err, RetryAt: c.refusal.RetryAt, ended: c.ended}
}

// contextErr is ctx.Err, but does not wait for a deadline's timer to fire: a dial
// can fail on that deadline a moment before the context does.
func (c *call) contextErr(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if at, ok := ctx.Deadline(); ok && c.opts.world.Until(at) <= 0 {
		return context.DeadlineExceeded
	}
	return nil
}

func isCancelled(err error) bool { return err != nil && errors.Is(err, context.Canceled) }
