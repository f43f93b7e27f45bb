// Package retry is a retry loop with options, for code that wants nothing more.
//
// It runs on the engine of package rebound and returns that package's errors, so
// test them with errors.Is. The marks rebound.Permanent and rebound.RetryAfter
// work here too. It puts no cap of its own on a wait, and adds no jitter.
package retry

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/adapter"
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

// Retry calls action until it succeeds, and returns the last attempt's value. When
// it gives up, the error is a *rebound.ExhaustedError.
func Retry(ctx context.Context, action Action, opts ...Option) (any, error) {
	var o Options
	DefaultOptions(&o)
	for _, apply := range opts {
		apply(&o)
	}
	return o.Retry(ctx, action)
}

// engine has no state, and each call replaces its schedule.
var engine = adapter.Of(rebound.MustParse("RETRY"))

// Retry is the package's Retry with these options.
func (o Options) Retry(ctx context.Context, action Action) (any, error) {
	if o.DelayProvider == nil {
		o.DelayProvider = ConstantDelay(DefaultRetryDelay)
	}
	value, _, err := engine.Call(ctx, &call{options: o, action: action}, nil, adapter.Mode{Schedule: &adapter.Schedule{
		Attempts: int(min(cmp.Or(o.MaxAttempts, DefaultMaxAttempts), math.MaxInt)),
		Wait: func(ctx context.Context, retry int) time.Duration {
			return o.DelayProvider(ctx, uint(retry-1))
		},
	}})
	return value, err
}

type call struct {
	adapter.Plain
	options Options
	action  Action
}

func (c *call) Attempt(ctx context.Context, _ any, _ *adapter.Rules) (any, int, *adapter.Verdict) {
	value, err := c.action(ctx)
	if err == nil {
		return value, 0, nil
	}
	verdict := &adapter.Verdict{Err: err}
	if should := c.options.ShouldRetryProvider; should != nil && !should(err) {
		verdict.Retry = adapter.Never
	}
	return value, 0, verdict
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
