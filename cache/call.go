package cache

import (
	"context"
	"errors"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

// A request is the adapter for one call.
type request[K comparable, V any] struct {
	load    func(context.Context, K) (V, error)
	key     K
	value   V
	retried bool // an attempt ran under a RETRY
}

func (r *request[K, V]) Attempt(ctx context.Context, _ any, rules *driver.Rules) (any, *driver.Outcome) {
	r.retried = len(rules.Retries) > 0
	var err error
	if r.value, err = r.load(ctx, r.key); err != nil {
		return nil, driver.Failed(err)
	}
	return nil, nil
}

// call loads a value under the policy. isAnswer says that its error is the other side's word, and no failure.
func (c *Cache[K, V]) call(ctx context.Context, r *request[K, V]) (isAnswer bool, _ error) {
	_, _, err := c.policy.Engine().Call(ctx, r, nil, driver.Mode{})
	switch {
	case err == nil:
	case c.staleIf != nil:
		isAnswer = !c.staleIf(err)
	case errors.Is(err, rebound.ErrRejected), errors.Is(err, rebound.ErrInjected):
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
	case r.retried && !gaveUp(err):
		isAnswer = true
	default:
		isAnswer = rebound.IsPermanent(err)
	}
	return isAnswer, err
}

// gaveUp tells a RETRY that gave up from one that returned an error as it was, as not to be retried.
func gaveUp(err error) bool {
	_, ok := err.(*rebound.ExhaustedError) //nolint:errorlint // one further down is the function's own
	return ok
}
