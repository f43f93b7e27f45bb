package rebound

import "context"

// deadline is the DEADLINE step.
func (c *call) deadline(ctx context.Context, s *step, inner []step, fn action) bool {
	at := c.opts.world.Now().Add(s.Duration)
	bounded := c.opts.world.WithDeadline(ctx, at)
	defer func() {
		if c.guest.open {
			c.guest.hold(bounded.End)
		} else {
			bounded.End()
		}
	}()
	ok := c.run(bounded, inner, fn)
	if !ok && ownsEnd(ctx, at) {
		switch {
		case c.ended == context.DeadlineExceeded: //nolint:errorlint // a step inside ran out of time, and no DEADLINE has claimed it
			c.ended = &timeoutError{limit: s.Duration}
			c.emit(ctx, Event{Kind: EventTimeout, Attempt: c.attempts, Duration: s.Duration, Err: c.ended})
		case c.refusal == nil && c.opts.world.Until(at) <= 0:
			c.judge(ctx, &timeoutError{s.Duration, c.err}, c.verdict, true)
			c.emit(ctx, Event{Kind: EventTimeout, Attempt: c.attempts, Duration: s.Duration, Err: c.err})
		}
	}
	return ok
}
