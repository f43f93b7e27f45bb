package rebound

import (
	"context"
	"time"

	"github.com/rebound-go/rebound/backoff"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/adapter"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
)

// refusalPause keeps RETRY(forever) from spinning on a refusal that does not say
// when to come back.
const refusalPause = 10 * time.Millisecond

// A retrier is the progress of one call through one RETRY step.
type retrier struct {
	*step
	inner  []step
	passed []step        // the steps outside, once the definition has changed
	failed int           // attempts since the count began
	last   time.Duration // the schedule's latest wait
	owes   bool          // the budget was empty, and the next attempt is not yet paid for
}

// retry is the RETRY step from its first failure on.
func (c *call) retry(ctx context.Context, s *step, inner []step, fn action) bool {
	var r retrier
	r.step, r.inner = s, inner
	for {
		wait, again := c.decide(ctx, &r)
		if !again || !c.pause(ctx, &r, wait) {
			return false
		}
		if r.Attempts == spec.Forever {
			c.takeUpUpdate(&r)
		}
		c.reason, c.interrupted, c.refusal, c.ended = 0, false, nil, nil
		if c.run(ctx, r.inner, fn) {
			r.budget.earn()
			return true
		}
	}
}

// decide returns the wait before the next attempt, or records why there is none.
func (c *call) decide(ctx context.Context, r *retrier) (wait time.Duration, again bool) {
	forever, asked := r.Attempts == spec.Forever, c.asked
	if c.refusal != nil {
		if !forever && c.ended == nil || c.refusal.hopeless != nil {
			return c.giveUp(ReasonRefused)
		}
		asked = max(refusalPause, c.opts.world.Until(c.refusal.RetryAt))
	} else if !c.worthRetrying(r.step) {
		return 0, false
	}
	if ended := c.contextErr(ctx); ended != nil {
		return 0, c.interrupt(ended)
	}
	if r.ResetAfter > 0 && c.refusal == nil && c.lasted >= r.ResetAfter {
		r.failed = 0
	}
	r.failed++
	attempts, maxWait := r.Attempts, r.Schedule.Max
	if own := c.guest.mode.Schedule; own != nil {
		attempts, maxWait = own.Attempts, seam.Forever
	}
	switch {
	case c.reason == ReasonUnsafe:
		return 0, false
	case forever:
	case c.refusal != nil:
		return c.giveUp(ReasonRefused)
	case r.failed >= attempts:
		return c.giveUp(ReasonAttempts)
	case asked > maxWait:
		return c.giveUp(ReasonWaitTooLong)
	}
	wait = c.nextWait(ctx, r, asked)
	if wait > 0 && !c.hasRoom(ctx, wait) {
		return 0, false
	}
	if r.budget == nil || c.refusal != nil {
		return wait, true
	}
	refill := r.budget.spend(c.opts.world.Now())
	if r.owes = refill > 0; r.owes && !forever {
		return c.giveUp(ReasonBudget)
	}
	wait = max(wait, min(refill, maxWait))
	return wait, !r.owes || c.hasRoom(ctx, refill)
}

// worthRetrying reports whether the latest attempt's error is one to retry. If it
// is, but a retry would not be safe, it leaves that as the reason.
func (c *call) worthRetrying(s *step) bool {
	advice := c.advice
	if advice != adapter.Stop && c.verdict != nil {
		if own := c.verdict.Retry(s.Step); own != adapter.Again {
			advice = own
		}
	}
	if advice == adapter.Stop {
		if c.counts == breaker.Success { // such as a 404: the other side is well
			s.budget.earn()
		}
		return false
	}
	c.reason = 0
	if advice == adapter.Unsafe {
		c.reason = ReasonUnsafe
	}
	return true
}

func (c *call) nextWait(ctx context.Context, r *retrier, asked time.Duration) time.Duration {
	if own := c.guest.mode.Schedule; own != nil {
		return max(own.Wait(ctx, r.failed), asked, 0)
	}
	asked = min(asked, r.Schedule.Max)
	var draw float64
	if r.Schedule.Jitter.Kind != backoff.NoJitter {
		draw = c.opts.world.Draw()
	} else if r.Schedule.Growth == backoff.Fixed {
		return max(min(r.FirstWait(), r.Schedule.Max), asked)
	}
	r.last = r.Schedule.Wait(r.failed, r.last, draw)
	// Clients that were all told the same time must not all come back at it.
	asked += min(time.Duration(draw*float64(asked/10)), r.Schedule.Max-asked)
	return max(r.last, asked)
}

// hasRoom reports whether a wait would end before the context does, and gives
// up if not.
func (c *call) hasRoom(ctx context.Context, wait time.Duration) bool {
	if at, ok := ctx.Deadline(); ok && wait >= c.opts.world.Until(at) {
		c.reason, c.ended = ReasonDeadline, context.DeadlineExceeded
		return false
	}
	return true
}

// pause announces a retry and waits for it. It reports whether the context is
// still live.
func (c *call) pause(ctx context.Context, r *retrier, wait time.Duration) bool {
	world := &c.opts.world
	if c.opts.observers != nil || c.opts.onRetry != nil {
		event := Event{Kind: EventRetry, Attempt: c.attempts, Delay: wait, Err: c.err, Status: c.guest.status}
		if c.refusal != nil {
			event.Err, event.Status = c.refusal, 0
		}
		c.emit(ctx, event)
	}
	if c.guest.open {
		began := world.Now()
		c.guest.discard()
		wait -= world.Now().Sub(began)
	}
	err := world.Wait(ctx, wait, nil)
	for r.owes && err == nil {
		refill := r.budget.spend(world.Now())
		if r.owes = refill > 0; r.owes && !c.hasRoom(ctx, refill) {
			return false
		}
		err = world.Wait(ctx, refill, nil)
	}
	return err == nil || c.interrupt(err)
}

func (c *call) giveUp(reason Reason) (time.Duration, bool) {
	c.reason = reason
	return 0, false
}

// interrupt gives up because the context has ended.
func (c *call) interrupt(ended error) bool {
	c.reason, c.interrupted, c.ended = ReasonDeadline, true, ended
	if isCancelled(ended) {
		c.reason, c.counts = ReasonCancelled, breaker.Neither
	}
	return false
}
