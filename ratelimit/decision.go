package ratelimit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rebound-go/rebound/internal/seam"
)

var (
	// ErrLimited means that the turn is further off than the caller can wait, or
	// that a leaky bucket's queue is full.
	ErrLimited = errors.New("rate limit reached")
	// ErrTooLarge means that no wait would help.
	ErrTooLarge = errors.New("the cost is negative, or more than the limiter's burst")
)

// A Decision is a limiter's answer.
type Decision struct {
	// OK is set if the calls may go, after Delay.
	OK    bool
	Delay time.Duration
	// Remaining is how many more calls could go at once.
	Remaining int
	// Err says why the calls were refused. With ErrLimited, RetryAfter is how long
	// it is until they could go at once, if nobody else comes first.
	Err        error
	RetryAfter time.Duration
	// Overflow is set if a Keyed had no room for the key.
	Overflow bool

	booking *booking
	share   int64 // how much of the booking is this caller's
	key     uint64
}

// wait carries out a reservation in real time.
func wait(ctx context.Context, reserve func(time.Time, time.Duration) Decision, cancel func(time.Time, Decision)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	now, patience := time.Now(), seam.Forever
	if at, ok := ctx.Deadline(); ok {
		patience = max(at.Sub(now)-1, 0)
	}
	d := reserve(now, patience)
	switch {
	case d.RetryAfter > patience:
		return fmt.Errorf("%w: its turn is %v off: %w", d.Err, d.RetryAfter, context.DeadlineExceeded)
	case d.Delay == 0:
		return d.Err
	}
	err := seam.Sleep(ctx, d.Delay, nil)
	if err != nil {
		cancel(time.Now(), d)
	}
	return err
}
