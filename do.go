package rebound

import (
	"context"
	"errors"
	"time"

	"github.com/rebound-go/rebound/breaker"
)

// Do calls fn under the policy, on the caller's goroutine, and returns the last
// attempt's value. A nil policy means [Default], with state for this call alone.
//
// Time limits end the context that fn gets, so fn must honour it. That context
// also ends when fn returns: do not return something that still reads from it. A
// panic in fn releases what the call held and goes on up, unretried.
func Do[T any](ctx context.Context, p *Policy, fn func(context.Context) (T, error), opts ...CallOption[T]) (T, error) {
	var value T
	err := p.Run(ctx, func(ctx context.Context) (err error) {
		value, err = fn(ctx)
		return err
	})
	if err != nil && len(opts) > 0 {
		return fallBack(ctx, p, value, err, opts, nil)
	}
	return value, err
}

// Run is [Do] for a function that returns only an error.
func (p *Policy) Run(ctx context.Context, fn func(context.Context) error) error {
	if p == nil {
		p = Default()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	plan := p.family.root.plan.Load()
	if !plan.direct || p.opts.observers != nil || p.key.parent != "" && plan.stateful || ctx.Value(attemptKey{}) != nil {
		return p.runSteps(ctx, plan, fn, nil)
	}
	// Most calls succeed at once under a closed breaker, and RETRY and CB then have
	// next to nothing to do. So make the first attempt here, and enter the steps
	// only if its result needs them.
	var first headStart
	if b := plan.circuit; b != nil {
		var closed bool
		if first.permit, closed = b.TryAllow(); !closed {
			return p.runSteps(ctx, plan, fn, nil)
		}
	}
	switch {
	case !plan.timed:
		first.err = fn(ctx)
	case p.opts.world.Virtual == nil:
		first.began, first.err = p.opts.world.Within(ctx, plan.Timeout, fn)
	default:
		return p.runSteps(ctx, plan, fn, nil)
	}
	if first.err == nil && (plan.circuit == nil || plan.circuit.TrySuccess(first.permit)) {
		plan.budget.earn()
		return nil
	}
	return p.runSteps(ctx, plan, fn, &first)
}

func (p *Policy) runSteps(ctx context.Context, plan *plan, fn action, first *headStart) error {
	var c call
	c.begin(p, plan)
	if first != nil {
		c.first, c.started = *first, true
	}
	return c.complete(ctx, plan, fn)
}

// A headStart is a first attempt that was made before the steps were entered.
type headStart struct {
	permit breaker.Permit
	err    error
	began  time.Time // if it failed under a TIMEOUT
}

// A CallOption adjusts one call of Do.
type CallOption[T any] struct {
	fallback func(context.Context, error) (T, error)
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
			p.opts.emit(ctx, Event{Kind: EventFallback, Key: p.key, Err: err})
		}
		if discard != nil {
			discard(value)
		}
		if value, err = opt.fallback(ctx, err); !refused {
			err = withoutRefusals(err)
		}
		// A fallback's own failure does not undo what the call, or an earlier fallback, may have done.
		if inDoubt = inDoubt || errors.Is(err, ErrOutcomeUnknown); inDoubt {
			err = Unknown(err)
		}
	}
	return value, err
}
