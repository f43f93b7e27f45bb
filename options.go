package rebound

import (
	"context"
	"errors"

	"github.com/rebound-go/rebound/internal/seam"
)

// An Option sets what a policy line cannot say: a name, hooks and filters.
type Option func(*options)

type options struct {
	observers []func(context.Context, Event)
	onRetry   []func(Event)
	retryIf   []func(error) bool
	retryOn   []func(error) bool
	failureIf func(error) bool
	name      string
	maxKeys   int
	store     Store
	world     seam.World
}

const defaultMaxKeys = 100_000

func newOptions(opts []Option) (*options, error) {
	o := &options{maxKeys: defaultMaxKeys}
	for _, apply := range opts {
		if apply != nil {
			apply(o)
		}
	}
	if o.maxKeys < 1 {
		return o, errors.New("rebound: WithMaxKeys needs a number of at least 1")
	}
	return o, nil
}

// WithName names the policy in its events, and so in logs and metrics.
func WithName(name string) Option { return func(o *options) { o.name = name } }

// WithSeed makes the jitter repeatable, for tests. Without it, the source is
// truly random.
func WithSeed(seed uint64) Option { return func(o *options) { o.world.Seed(seed) } }

// WithMaxKeys sets how many keys of [Policy.For] keep state of their own. The
// default is 100,000.
func WithMaxKeys(n int) Option { return func(o *options) { o.maxKeys = n } }

// WithObserver has f called for every event, with the context of the call that
// caused it. Hooks add up, run on the call's goroutine, and hold no lock.
func WithObserver(f func(context.Context, Event)) Option {
	return func(o *options) {
		if f != nil {
			o.observers = append(o.observers, f)
		}
	}
}

// OnRetry has f called before each wait, with the Attempt that failed, its Err
// and the Delay. Hooks add up.
func OnRetry(f func(Event)) Option {
	return func(o *options) {
		if f != nil {
			o.onRetry = append(o.onRetry, f)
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
			o.retryIf = append(o.retryIf, f)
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
	return func(o *options) { o.retryOn = append(o.retryOn, match) }
}

// FailureIf decides which of the function's errors a breaker counts as failures.
// The rest count neither way. It replaces the usual rule, so it is also asked
// about permanent errors and about calls that their caller cancelled.
func FailureIf(f func(error) bool) Option { return func(o *options) { o.failureIf = f } }

// permits reports whether the filters let err be retried.
func (o *options) permits(err error) bool {
	for _, allows := range o.retryIf {
		if !allows(err) {
			return false
		}
	}
	for _, matches := range o.retryOn {
		if matches(err) {
			return true
		}
	}
	return o.retryOn == nil
}
