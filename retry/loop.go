package retry

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rebound-go/rebound/internal/attempt"
	"github.com/rebound-go/rebound/internal/fault"
	"github.com/rebound-go/rebound/internal/seam"
)

func (o *Options) run(ctx context.Context, fn func(context.Context) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	for n := 1; ; n++ {
		numbered := ctx
		if attempt.NeedsContext(ctx, n) {
			numbered = &attempt.Context{Context: ctx, Number: n}
		}
		err := fn(numbered)
		if err == nil {
			return nil
		}
		var marks fault.Marks
		marks.Gather(err)
		worthIt := !marks.Permanent && (o.ShouldRetryProvider == nil || o.ShouldRetryProvider(err))
		if marks.Unknown {
			err = fault.Unknown(err)
		}
		if !worthIt {
			return fault.WithoutRefusals(err)
		}
		if reason, ended := o.pause(ctx, uint(n), marks); reason != 0 {
			if reason == fault.ReasonUnsafe || n > 1 && reason != fault.ReasonCancelled {
				attempt.Spend(ctx)
			}
			gaveUp := &fault.ExhaustedError{Attempts: n, Reason: reason, Err: err}
			*fault.GiveUpDetailOf(gaveUp) = fault.GiveUpDetail{Ended: ended, Asked: marks.Wait}
			return gaveUp
		}
	}
}

// pause waits for the next attempt, or returns why there is none, and the context's error if that is the cause.
func (o *Options) pause(ctx context.Context, attempts uint, marks fault.Marks) (fault.Reason, error) {
	ended := ctx.Err()
	switch {
	case ended != nil:
	case marks.Unknown || marks.Unsafe:
		return fault.ReasonUnsafe, nil
	case attempts >= cmp.Or(o.MaxAttempts, DefaultMaxAttempts):
		return fault.ReasonAttempts, nil
	default:
		ended = o.wait(ctx, attempts-1, marks.Wait)
	}
	switch {
	case ended == nil:
		return 0, nil
	case errors.Is(ended, context.Canceled):
		return fault.ReasonCancelled, ended
	}
	return fault.ReasonDeadline, ended
}

// wait does not start a wait that would pass the deadline.
func (o *Options) wait(ctx context.Context, retry uint, asked time.Duration) error {
	wait := DefaultRetryDelay
	if o.DelayProvider != nil {
		wait = o.DelayProvider(ctx, retry)
	}
	wait = max(wait, asked, 0)
	if deadline, ok := ctx.Deadline(); ok && wait >= time.Until(deadline) {
		return context.DeadlineExceeded
	}
	return seam.Sleep(ctx, wait, nil)
}
