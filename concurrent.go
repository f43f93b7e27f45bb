package rebound

import (
	"context"
	"io"
	"reflect"

	"github.com/rebound-go/rebound/driver"
)

// DoConcurrent is [Do] for a function whose attempts may overlap. Each gets a
// goroutine, so HEDGE acts, and time limits hold even if fn ignores its context.
// An attempt that is left behind may still take effect, so this is not for writes.
//
// Such an attempt keeps its BULKHEAD slot until it returns. Any value that is not
// returned is closed, if it is an io.Closer. A panic goes on up the caller's
// goroutine while that still waits for the attempt, and otherwise up its own.
func DoConcurrent[T any](ctx context.Context, p *Policy, fn func(context.Context) (T, error), opts ...CallOption[T]) (T, error) {
	var value T
	var err error
	if polls(opts) {
		value, err = pollConcurrently(ctx, p, fn, opts)
	} else {
		value, err = runDetached(ctx, p, fn)
	}
	if err != nil && len(opts) > 0 {
		return fallBack(ctx, p, value, err, opts, closeValue[T])
	}
	return value, err
}

func runDetached[T any](ctx context.Context, p *Policy, fn concurrent[T]) (value T, _ error) {
	last, err := p.engine().CallDetached(ctx, fn)
	if last != nil {
		value = last.(*result[T]).value
	}
	return value, err
}

// concurrent is the adapter of a function.
type concurrent[T any] func(context.Context) (T, error)

type result[T any] struct{ value T }

func (fn concurrent[T]) Attempt(ctx context.Context, _ any, _ *driver.Rules) (any, *driver.Outcome) {
	value, err := fn(ctx)
	if err != nil {
		return &result[T]{value}, driver.Failed(err)
	}
	return &result[T]{value}, nil
}

func (concurrent[T]) Overlap(request any, _ []string) (any, bool) { return request, true }

func (concurrent[T]) OnEnd(any, func(*driver.Outcome)) bool { return false }

func (concurrent[T]) Discard(_, value any) {
	if r := value.(*result[T]); closeValue(r.value) {
		*r = result[T]{} // so that nobody is handed what has been closed
	}
}

func closeValue[T any](value T) (closed bool) {
	closer, ok := any(value).(io.Closer)
	if v := reflect.ValueOf(closer); !ok || v.Kind() == reflect.Pointer && v.IsNil() {
		return false
	}
	_ = closer.Close()
	return true
}
