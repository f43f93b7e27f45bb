package engine

import (
	"context"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/attempt"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/fault"
	"github.com/rebound-go/rebound/internal/seam"
)

// attempt calls the function or the adapter once.
func (c *call) attempt(ctx context.Context, fn action) outcome {
	c.attempts++
	if c.race != nil {
		c.attempts = int(c.race.attempts.Add(1))
	}
	if attempt.NeedsContext(ctx, c.attempts) {
		ctx = c.numbered(ctx)
	}
	if c.plan.timed || c.queued > 0 || c.observed() {
		return c.timedAttempt(ctx, fn)
	}
	if fn == nil {
		said, err := c.invokeAdapter(ctx)
		return c.conclude(ctx, err, said, false)
	}
	if err := fn(ctx); err != nil {
		return c.conclude(ctx, err, plainError, false)
	}
	return outcome{}
}

// numbered returns ctx with the attempt's number. One retry is often followed by
// another, so it allocates for two.
func (c *call) numbered(ctx context.Context) context.Context {
	next := c.spare
	c.spare = nil
	if next == nil {
		pair := new([2]attempt.Context)
		next, c.spare = &pair[0], &pair[1]
	}
	next.Context, next.Number = ctx, c.attempts
	return next
}

// timedAttempt is an attempt that needs the clock: for TIMEOUT, resetAfter or an observer, or
// to compare with its time in a queue.
func (c *call) timedAttempt(ctx context.Context, fn action) outcome {
	began, limit := c.began, c.plan.rules.Timeout
	enforced := limit != 0 && !c.ownTimeout
	if !began.Taken() && (enforced || c.plan.resets || c.queued > 0 || c.observed()) {
		began = c.world().Mark()
	}
	var bounded seam.Bounded
	if enforced {
		bounded = c.world().WithTimeout(ctx, began, limit)
	}
	said, err := c.invoke(ctx, bounded, fn)
	if err == nil && !c.observed() {
		return outcome{}
	}
	if began.Taken() {
		c.lasted = c.world().Since(began)
	}
	if err != nil {
		c.began = seam.Instant{}
	}
	failure := err
	if err == fault.ErrNotReady { //nolint:errorlint // as in conclude
		failure = nil
	}
	timedOut := failure != nil && (said.TimedOut || enforced && c.lasted >= limit && ownsEnd(ctx, began.Time().Add(limit)))
	if timedOut {
		err = fault.TimedOut(limit, err)
		failure = err
	}
	out := c.conclude(ctx, err, said, timedOut)
	if c.observed() {
		c.reportEnd(ctx, &event.Event{Kind: event.Attempt, Attempt: c.attempts, Duration: c.lasted, Err: failure})
	}
	if timedOut {
		c.reportTimeout(ctx, limit, err)
	}
	return out
}

// invoke makes the attempt under the bounded context, which it ends, or under ctx if that is nil.
func (c *call) invoke(ctx context.Context, bounded seam.Bounded, fn action) (*driver.Outcome, error) {
	if bounded != nil {
		defer bounded.End()
		ctx = bounded
	}
	if in := c.injection; in != nil {
		c.injection = nil
		if answer, failure := in.Act(ctx, in, c.adapter, c.request, &c.plan.rules); failure != nil {
			c.answer, c.open = answer, answer != nil
			return failure, failure.Err
		}
	}
	if fn != nil {
		return plainError, fn(ctx)
	}
	return c.invokeAdapter(ctx)
}

// conclude returns an attempt's outcome. Whose trouble a failure was matters only to gates.
func (c *call) conclude(ctx context.Context, err error, said *driver.Outcome, timedOut bool) outcome {
	if err == nil {
		return outcome{}
	}
	if err == fault.ErrNotReady { //nolint:errorlint // an error that only wraps it says more, and is judged
		return outcome{err: err, said: notReady, verdict: verdict{trouble: driver.Nobody}}
	}
	out := c.judge(err, said)
	if c.plan.gated {
		out.trouble = c.blame(ctx, out, timedOut, c.lasted)
	}
	return out
}

// ownsEnd reports whether a time limit at the given time comes before anything
// else that could end ctx.
func ownsEnd(ctx context.Context, at time.Time) bool {
	outer, bounded := ctx.Deadline()
	return (!bounded || outer.After(at)) && !isCancelled(ctx.Err())
}
