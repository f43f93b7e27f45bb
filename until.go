package rebound

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/rebound-go/rebound/internal/fault"
)

// ErrNotReady matches the error of a call that ran out of attempts or time before [Until] accepted a
// value. A function that has no value to judge can return it, to be polled in the same way.
var ErrNotReady = fault.ErrNotReady

// Until polls: a value for which ready is false is tried again on RETRY's schedule. That is no failure, so it
// spends no budget, counts as a success in a breaker, and is not put to the policy's filters. A call that ends with an
// error returns the latest value that came without one. If Until is given more than once, all must agree.
func Until[T any](ready func(T) bool) CallOption[T] { return CallOption[T]{ready: ready} }

func polls[T any](opts []CallOption[T]) bool {
	return slices.ContainsFunc(opts, func(opt CallOption[T]) bool { return opt.ready != nil })
}

// readiness returns ErrNotReady for a value that some Until does not accept.
func readiness[T any](value T, opts []CallOption[T]) error {
	for _, opt := range opts {
		if opt.ready != nil && !opt.ready(value) {
			return ErrNotReady
		}
	}
	return nil
}

// poll is Do under Until, without the fallbacks.
func poll[T any](ctx context.Context, p *Policy, fn func(context.Context) (T, error), opts []CallOption[T]) (latest T, err error) {
	answered := false
	err = p.Run(ctx, func(ctx context.Context) error {
		value, err := fn(ctx)
		if err == nil || !answered {
			latest, answered = value, err == nil
		}
		if err != nil {
			return err
		}
		return readiness(value, opts)
	})
	return latest, err
}

// pollConcurrently is the same for DoConcurrent, which has closed any earlier value that can be closed.
func pollConcurrently[T any](ctx context.Context, p *Policy, fn func(context.Context) (T, error), opts []CallOption[T]) (T, error) {
	var mu sync.Mutex
	var latest *T
	opts = slices.Clone(opts) // an attempt may outlast the call
	value, err := runDetached(ctx, p, func(ctx context.Context) (T, error) {
		value, err := fn(ctx)
		if err != nil {
			return value, err
		}
		if _, closes := any(value).(io.Closer); !closes {
			mu.Lock()
			latest = &value
			mu.Unlock()
		}
		return value, readiness(value, opts)
	})
	mu.Lock()
	defer mu.Unlock()
	if err != nil && latest != nil {
		return *latest, err
	}
	return value, err
}
