package rebound

import (
	"context"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/adapter"
	"github.com/rebound-go/rebound/internal/seam"
)

// Attempt returns the number of the attempt that ctx belongs to, counted from 1,
// in the innermost policy. Outside any policy it is 1.
func Attempt(ctx context.Context) int {
	if numbered, ok := ctx.Value(attemptKey{}).(*numberedContext); ok {
		return numbered.n
	}
	return 1
}

type attemptKey struct{}

type numberedContext struct {
	context.Context
	n int
}

func (c *numberedContext) Value(key any) any {
	if key == (attemptKey{}) {
		return c
	}
	return c.Context.Value(key)
}

func (c *numberedContext) String() string { return seam.Describe(c.Context) }

// attempt calls the function once, and judges the result.
func (c *call) attempt(ctx context.Context, fn action) bool {
	if c.attempts++; c.counter != nil {
		c.attempts = int(c.counter.Add(1))
	}
	if first := &c.first; c.started {
		if c.started = false; c.def.timed {
			return c.conclude(ctx, first.began, nil, first.err)
		}
		return first.err == nil || c.judge(ctx, first.err, nil, false)
	}
	// A first attempt needs a context of its own only to hide an outer policy's number.
	if c.attempts > 1 || ctx.Value(attemptKey{}) != nil {
		ctx = c.numbered(ctx)
	}
	if c.def.timed || c.opts.observers != nil {
		return c.timedAttempt(ctx, fn)
	}
	verdict, err := c.invoke(ctx, fn)
	return err == nil || c.judge(ctx, err, verdict, false)
}

// numbered returns ctx with the attempt's number. One retry is often followed by
// another, so it allocates for two.
func (c *call) numbered(ctx context.Context) context.Context {
	next := c.spare
	if c.spare = nil; next == nil {
		pair := new([2]numberedContext)
		next, c.spare = &pair[0], &pair[1]
	}
	next.Context, next.n = ctx, c.attempts
	return next
}

func (c *call) invoke(ctx context.Context, fn action) (*adapter.Verdict, error) {
	switch {
	case fn != nil:
		return nil, fn(ctx)
	case c.guest.mode.Detach:
		return c.detached(ctx)
	}
	return c.guest.attempt(ctx, &c.def.Rules)
}

// timedAttempt is an attempt that needs the clock, for TIMEOUT, resetAfter or an
// observer.
func (c *call) timedAttempt(ctx context.Context, fn action) bool {
	var (
		began   = c.opts.world.Now()
		verdict *adapter.Verdict
		err     error
	)
	if c.limitsAttempts() {
		verdict, err = c.invokeUntil(ctx, began.Add(c.def.Timeout), fn)
	} else {
		verdict, err = c.invoke(ctx, fn)
	}
	return c.conclude(ctx, began, verdict, err)
}

func (c *call) limitsAttempts() bool { return c.def.Timeout != 0 && !c.guest.mode.OwnTimeout }

// conclude reports and judges a timed attempt.
func (c *call) conclude(ctx context.Context, began time.Time, verdict *adapter.Verdict, err error) bool {
	if err == nil && c.opts.observers == nil {
		return true
	}
	limit, took := c.def.Timeout, c.opts.world.Now().Sub(began)
	event := Event{Kind: EventAttempt, Attempt: c.attempts, Duration: took, Status: c.guest.status}
	if err == nil {
		c.emit(ctx, event)
		return true
	}
	timedOut := verdict != nil && verdict.TimedOut || c.limitsAttempts() && took >= limit && ownsEnd(ctx, began.Add(limit))
	if timedOut {
		err = &timeoutError{limit, err}
	}
	c.judge(ctx, err, verdict, timedOut)
	c.lasted, event.Err = took, err
	c.emit(ctx, event)
	if timedOut {
		c.emit(ctx, Event{Kind: EventTimeout, Attempt: c.attempts, Duration: limit, Err: err})
	}
	return false
}

func (c *call) invokeUntil(ctx context.Context, at time.Time, fn action) (*adapter.Verdict, error) {
	bounded := c.opts.world.WithDeadline(ctx, at)
	defer bounded.End()
	return c.invoke(bounded, fn)
}

// ownsEnd reports whether a time limit at the given time comes before anything
// else that could end ctx.
func ownsEnd(ctx context.Context, at time.Time) bool {
	outer, bounded := ctx.Deadline()
	return (!bounded || outer.After(at)) && !isCancelled(ctx.Err())
}

// judge records a failed attempt, with what RETRY and CB are to make of it. It
// returns false, as a step that failed does.
func (c *call) judge(ctx context.Context, err error, verdict *adapter.Verdict, timedOut bool) bool {
	var marks marks
	marks.gather(err)
	c.err, c.verdict, c.asked = err, verdict, marks.wait
	c.advice, c.counts = adapter.Again, breaker.Failure
	c.inDoubt = c.inDoubt || marks.unknown || verdict != nil && verdict.InDoubt
	if verdict != nil {
		c.asked, c.counts = max(c.asked, verdict.Wait), verdict.Counts
	}
	switch {
	case marks.permanent || !c.opts.permits(err):
		c.advice = adapter.Stop
		if verdict == nil {
			c.counts = breaker.Neither
		}
	case marks.unknown, marks.unrepeatable && verdict == nil:
		c.advice = adapter.Unsafe
	}
	if !c.def.hasBreaker {
		return false
	}
	if c.lost() {
		c.counts = breaker.Neither
		return false
	}
	server := c.guest.mode.Server
	if ended := c.contextErr(ctx); isCancelled(ended) || !timedOut && server != nil && c.contextErr(server.Caller) != nil {
		c.counts = breaker.Neither
	} else if timedOut || ended != nil {
		c.counts = breaker.Failure
	}
	if counted := c.opts.failureIf; counted != nil {
		if counted(err) {
			c.counts = breaker.Failure
		} else if c.counts == breaker.Failure {
			c.counts = breaker.Neither
		}
	}
	return false
}
