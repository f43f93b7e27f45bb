// Package retry is a small retry loop with options, for code that needs no
// breaker, time limit or policy line.
//
//	conn, err := retry.Do(ctx, connect, retry.OptMaxAttempts(4), retry.OptExponentialBackoff(time.Second))
//
// By default it makes five attempts, a second apart. It puts no cap on a wait, and
// adds no jitter. It does not link the policy engine, so it adds little to a binary.
//
// It returns the same errors as package rebound. The marks rebound.Permanent,
// rebound.Unknown and rebound.RetryAfter, and the function rebound.Attempt, work here too.
package retry

import (
	"cmp"
	"context"
	"math"
	"time"
)

// The defaults.
const (
	DefaultMaxAttempts = 5
	DefaultRetryDelay  = time.Second
)

// An Action is the work to try.
type Action func(ctx context.Context) (any, error)

// A DelayProvider returns the wait before a retry. The first retry is 0.
type DelayProvider func(context.Context, uint) time.Duration

// A ShouldRetryProvider reports whether an error is worth another attempt.
type ShouldRetryProvider func(error) bool

// Options are the settings of a retry loop. Zero values are the defaults.
type Options struct {
	MaxAttempts         uint                // in all, the first included
	DelayProvider       DelayProvider       // nil waits DefaultRetryDelay
	ShouldRetryProvider ShouldRetryProvider // nil retries every error
}

// An Option changes Options.
type Option func(*Options)

// Do calls fn until it succeeds, and returns the last attempt's value. When
// it gives up, the error is a *rebound.ExhaustedError.
func Do[T any](ctx context.Context, fn func(context.Context) (T, error), opts ...Option) (T, error) {
	var o Options
	DefaultOptions(&o)
	for _, apply := range opts {
		apply(&o)
	}
	var value T
	err := o.run(ctx, func(ctx context.Context) (err error) {
		value, err = fn(ctx)
		return err
	})
	return value, err
}

// Retry is [Do] for an Action.
func Retry(ctx context.Context, action Action, opts ...Option) (any, error) {
	return Do(ctx, action, opts...)
}

// Retry is the package's Retry with these options.
func (o Options) Retry(ctx context.Context, action Action) (any, error) {
	return Do(ctx, action, func(into *Options) { *into = o })
}

// DefaultOptions sets every field to its default.
func DefaultOptions(o *Options) {
	*o = Options{MaxAttempts: DefaultMaxAttempts, DelayProvider: ConstantDelay(DefaultRetryDelay)}
}

// ConstantDelay waits d before every retry.
func ConstantDelay(d time.Duration) DelayProvider {
	return func(context.Context, uint) time.Duration { return d }
}

// ExponentialBackoff waits d before the first retry and doubles it each time, up
// to the longest time.Duration.
func ExponentialBackoff(d time.Duration) DelayProvider {
	return func(_ context.Context, retry uint) time.Duration {
		if d > math.MaxInt64>>retry {
			return math.MaxInt64
		}
		return max(d, 0) << retry
	}
}

// OptMaxAttempts sets the number of attempts in all. Zero means the default.
func OptMaxAttempts(n uint) Option {
	return func(o *Options) { o.MaxAttempts = cmp.Or(n, DefaultMaxAttempts) }
}

// OptConstantDelay waits as ConstantDelay does.
func OptConstantDelay(d time.Duration) Option { return OptDelayProvider(ConstantDelay(d)) }

// OptExponentialBackoff waits as ExponentialBackoff does.
func OptExponentialBackoff(d time.Duration) Option { return OptDelayProvider(ExponentialBackoff(d)) }

// OptDelayProvider sets the waits.
func OptDelayProvider(delay DelayProvider) Option {
	return func(o *Options) { o.DelayProvider = delay }
}

// OptShouldRetryProvider sets which errors are retried.
func OptShouldRetryProvider(should ShouldRetryProvider) Option {
	return func(o *Options) { o.ShouldRetryProvider = should }
}
