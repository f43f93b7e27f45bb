package rebound

import (
	"context"
	"errors"

	"github.com/rebound-go/rebound/internal/engine"
	"github.com/rebound-go/rebound/internal/fault"
)

// Do calls fn under the policy, on the caller's goroutine, and returns the last
// attempt's value. A nil policy means [Default], with state for this call alone.
//
// Time limits end the context that fn gets, so fn must honour it. That context
// also ends when fn returns: do not return something that still reads from it. A
// panic in fn releases what the call held and goes on up, unretried.
func Do[T any](ctx context.Context, p *Policy, fn func(context.Context) (T, error), opts ...CallOption[T]) (T, error) {
	var value T
	var err error
	if len(opts) > 0 && polls(opts) {
		value, err = poll(ctx, p, fn, opts)
	} else {
		err = p.Run(ctx, func(ctx context.Context) (err error) {
			value, err = fn(ctx)
			return err
		})
	}
	if err != nil && len(opts) > 0 {
		return fallBack(ctx, p, value, err, opts, nil)
	}
	return value, err
}

// Run is [Do] for a function that returns only an error.
func (p *Policy) Run(ctx context.Context, fn func(context.Context) error) error {
	return (*engine.Policy)(p).Run(ctx, fn)
}

// A CallOption adjusts one call of Do.
type CallOption[T any] struct {
	fallback func(context.Context, error) (T, error)
	ready    func(T) bool
}

// Fallback has f supply the result when the call fails for any reason but the
// caller's own cancellation. It gets the caller's context and the error that Do
// would have returned. Several fallbacks are tried in order.
func Fallback[T any](f func(ctx context.Context, err error) (T, error)) CallOption[T] {
	return CallOption[T]{fallback: f}
}

// fallBack passes each value that it replaces to discard, if that is not nil.
func fallBack[T any](ctx context.Context, p *Policy, value T, err error, opts []CallOption[T], discard func(T) bool) (T, error) {
	refused, inDoubt := errors.Is(err, ErrRejected), errors.Is(err, ErrOutcomeUnknown)
	for _, opt := range opts {
		if err == nil || errors.Is(ctx.Err(), context.Canceled) {
			break
		}
		if opt.fallback == nil {
			continue
		}
		if p != nil {
			p.engine().Report(ctx, Event{Kind: EventFallback, Err: err})
		}
		if discard != nil {
			discard(value)
		}
		value, err = opt.fallback(ctx, err)
		if !refused {
			err = fault.WithoutRefusals(err)
		}
		// A fallback's own failure does not undo what the call, or an earlier fallback, may have done.
		inDoubt = inDoubt || errors.Is(err, ErrOutcomeUnknown)
		if inDoubt {
			err = Unknown(err)
		}
	}
	return value, err
}
