package engine

import (
	"context"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/attempt"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/fault"
	"github.com/rebound-go/rebound/internal/seam"
)

// A call is one trip through a policy's steps. It holds what adds up over the whole trip. How
// each step ended is not here: that is the step's result.
//
// It lives on the stack, and so does the user's function. That holds only while
// the function travels as an argument of its own, to functions known at compile
// time: stored in the call, or given to an interface method or a go statement,
// it would cost every caller an allocation.
type call struct {
	holder  *holder
	key     event.Key
	acquire acquirer // nil unless the call has a key
	plan    *plan
	job     // set when an adapter makes the attempts

	attempts int
	inDoubt  bool          // some attempt may have taken effect
	queued   time.Duration // in gates, which is not the other side's slowness
	lasted   time.Duration // the latest attempt, if it was timed
	began    seam.Instant  // of an observed call, for as long as its first attempt is all that has taken time

	injection *builtin.Injection // what a FAULT is to do to the next attempt

	spare  *attempt.Context // allocated with the last one, for the next attempt
	race   *race            // set in a branch of a HEDGE
	strays *stray           // attempts that were left behind, the latest first
}

// takeOver brings in what a copy of the call has done since. Assigning it whole would link the description of
// its type, and of all that this mentions, into every program.
func (c *call) takeOver(copied *call) {
	c.key, c.request, c.answer, c.open = copied.key, copied.request, copied.answer, copied.open
	c.attempts, c.inDoubt, c.queued, c.lasted = copied.attempts, copied.inDoubt, copied.queued, copied.lasted
	c.spare, c.strays = copied.spare, copied.strays
}

// An action is the user's function. It is nil when an adapter makes the attempts.
type action = func(context.Context) error

// Run calls fn under the policy, which may be nil.
func (p *Policy) Run(ctx context.Context, fn action) error {
	if p == nil {
		p = ForNil()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	var c call
	c.begin(p)
	if c.needsSetUp() {
		return c.complete(ctx, fn).err
	}
	out := c.run(ctx, c.plan.first, fn)
	if !out.failed() {
		return nil
	}
	return c.finish(ctx, out)
}

// begin points a zero call at a policy. It sets fields one by one, because a
// composite literal of this size is built aside and then copied.
func (c *call) begin(p *Policy) {
	h := p.holder
	c.holder, c.plan = h, h.family.root.plan.Load()
	if p.acquire != nil {
		c.key, c.acquire = p.key, p.acquire
	}
}

func (c *call) world() *seam.World { return &c.holder.family.world }

func (c *call) keyed() bool { return c.acquire != nil && c.plan.stateful }

// needsSetUp reports whether complete has more to do than run and finish.
func (c *call) needsSetUp() bool { return c.observed() || c.keyed() }

// complete runs the call on its key's plan, and reports it. The error that it returns is the caller's.
func (c *call) complete(ctx context.Context, fn action) outcome {
	var began seam.Instant
	if c.observed() {
		began = c.world().Mark()
		c.began = began
	}
	if c.keyed() {
		state := c.acquire(c.holder.family, c.key, c.holder.MaxKeys)
		defer state.release()
		c.plan = c.planOf(ctx, state)
	}
	out := c.run(ctx, c.plan.first, fn)
	var reason fault.Reason
	if out.failed() {
		if out.stage == gaveUp {
			reason = out.exhausted().Reason
		}
		out.err = c.finish(ctx, out)
	}
	if c.observed() {
		took := c.lasted
		if !c.began.Taken() {
			took = c.world().Since(began)
		}
		c.reportEnd(ctx, &event.Event{Kind: event.Call, Attempt: c.attempts, Duration: took, Err: out.err, Reason: reason})
	}
	return out
}

// planOf returns the plan of a state that the call has acquired.
func (c *call) planOf(ctx context.Context, state *keyState) *plan {
	if state.overflow {
		c.report(ctx, &event.Event{Kind: event.KeyOverflow})
	}
	return state.plan.Load()
}

// run passes the call through a node, which runs those after it. Past the last comes the attempt.
//
// The usual two steps have nothing to do unless the rest fails: a RETRY, and a breaker that
// admits the call quietly. They are handled here, which saves a call for each.
func (c *call) run(ctx context.Context, n *node, fn action) (out outcome) {
	if n == nil {
		return c.attempt(ctx, fn)
	}
	var quiet breaker.Permit
	if n.retry == nil {
		if n.breaker != nil && c.server == nil {
			quiet = n.breaker.AllowQuietly()
		}
		if !quiet.OK() {
			return c.step(ctx, n, fn)
		}
	}
	if n.next == nil {
		out = c.attempt(ctx, fn)
	} else {
		out = c.run(ctx, n.next, fn)
	}
	if quiet.OK() {
		if out.failed() || c.open || quiet.Sampled() && !n.breaker.TrySuccess(quiet) {
			return c.leaveQuiet(ctx, n, quiet.ID, out)
		}
		return outcome{}
	}
	if out.failed() {
		return c.retry(ctx, n, fn, out)
	}
	n.budget.earn()
	return outcome{}
}

// step runs a node that has work to do on the way in.
func (c *call) step(ctx context.Context, n *node, fn action) outcome {
	c.began = seam.Instant{}
	switch {
	case n.gate != nil:
		return c.pass(ctx, n, fn)
	case n.step.Deadline != 0:
		return c.deadline(ctx, n, fn)
	default: // canRun allows no other kind
		return c.offer(ctx, n, fn)
	}
}

// finish returns the error of a call that failed.
func (c *call) finish(ctx context.Context, out outcome) error {
	if c.server == nil && c.spent(out) {
		attempt.Spend(ctx)
	}
	if out.stage == refused {
		return out.err
	}
	cause := out.cause()
	if c.inDoubt {
		cause = fault.Unknown(cause)
	}
	if out.stage == attempted {
		return fault.WithoutRefusals(cause)
	}
	err := out.exhausted()
	err.Attempts, err.Err = c.attempts, cause
	if c.observed() {
		c.reportOn(ctx, c.answer, &event.Event{Kind: event.GiveUp, Attempt: c.attempts, Err: err, Reason: err.Reason})
	}
	return err
}

// spent reports whether it would only add load, or risk a write, for the hop above to repeat a call that failed.
func (c *call) spent(out outcome) bool {
	if out.stage == refused || c.inDoubt || out.said.Forbidden {
		return true
	}
	if out.stage != gaveUp {
		return false
	}
	switch out.exhausted().Reason {
	case fault.ReasonCancelled:
		return false
	case fault.ReasonAttempts, fault.ReasonDeadline:
		return c.attempts > 1
	default:
		return true
	}
}
