package rebound

import (
	"context"
	"errors"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/engine"
	"github.com/rebound-go/rebound/internal/seam"
)

// An Option sets what a policy line cannot say: a name, hooks and filters.
type Option func(*options)

type options = engine.Options

// WithName names the policy in its events, and so in logs and metrics.
func WithName(name string) Option { return func(o *options) { o.Name = name } }

// WithSeed makes the jitter repeatable, for tests. Without it, the source is
// truly random.
func WithSeed(seed uint64) Option { return func(o *options) { o.Chance = seam.Seeded(seed) } }

// WithMaxKeys sets how many keys of [Policy.For] keep state of their own. The
// default is 100,000. A profile's holders share their keys, and each one's calls add keys up to its own cap.
func WithMaxKeys(n int) Option { return func(o *options) { o.MaxKeys = n } }

// WithObserver has f called for every event, with the context of the call that
// caused it. Hooks add up, run on the call's goroutine, and hold no lock.
func WithObserver(f func(context.Context, Event)) Option {
	return func(o *options) {
		if f != nil {
			o.Observers = append(o.Observers, f)
		}
	}
}

// OnRetry has f called before each wait, with the Attempt that failed, its Err
// and the Delay. Hooks add up.
func OnRetry(f func(Event)) Option {
	return func(o *options) {
		if f != nil {
			o.OnRetry = append(o.OnRetry, f)
		}
	}
}

// RetryIf retries only the errors for which f is true. An attempt that timed out
// is put to f too, as an error that matches [ErrTimeout]. If RetryIf is given
// more than once, all must agree. An error that it refuses does not count in a
// breaker, unless it is a timeout.
func RetryIf(f func(error) bool) Option {
	return func(o *options) {
		if f != nil {
			o.RetryIf = append(o.RetryIf, f)
		}
	}
}

// RetryOn retries only the errors that match one of errs, by errors.Is. Several
// RetryOn and RetryOnType options make one list.
func RetryOn(errs ...error) Option {
	return retryOn(func(err error) bool {
		for _, target := range errs {
			if errors.Is(err, target) {
				return true
			}
		}
		return false
	})
}

// RetryOnType retries only the errors that hold an E, by errors.As. Several
// RetryOn and RetryOnType options make one list.
func RetryOnType[E error]() Option {
	return retryOn(func(err error) bool {
		_, found := errors.AsType[E](err)
		return found
	})
}

func retryOn(match func(error) bool) Option {
	return func(o *options) { o.RetryOn = append(o.RetryOn, match) }
}

// FailureIf decides which of the function's errors a breaker counts as failures.
// The rest count neither way. It replaces the usual rule, so it is also asked
// about permanent errors and about calls that their caller cancelled.
func FailureIf(f func(error) bool) Option { return func(o *options) { o.FailureIf = f } }

// A Store keeps the state of the steps that have a shared name, for many processes.
// The module contrib/reboundredis has one for Redis and Valkey.
type Store = driver.Store

// WithStore gives the policy a store. A step with a shared name needs one, whether it
// is there from the start or comes with an update.
func WithStore(store Store) Option { return func(o *options) { o.Store = engine.UseStore(store) } }

// WithSteps lets the policy's lines name steps of your own, in Parse and in Update. See package driver.
func WithSteps(steps ...driver.Step) Option {
	return func(o *options) { o.UseSteps(steps) }
}
