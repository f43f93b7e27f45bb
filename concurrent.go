package rebound

import (
	"context"
	"io"
	"reflect"

	"github.com/rebound-go/rebound/internal/adapter"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
)

// DoConcurrent is [Do] for a function whose attempts may overlap. Each gets a
// goroutine, so HEDGE acts, and time limits hold even if fn ignores its context.
// An attempt that is left behind may still take effect, so this is not for writes.
//
// Such an attempt keeps its BULKHEAD slot until it returns. Any value that is not
// returned is closed, if it is an io.Closer. A panic goes on up the caller's
// goroutine while that still waits for the attempt, and otherwise up its own.
func DoConcurrent[T any](ctx context.Context, p *Policy, fn func(context.Context) (T, error), opts ...CallOption[T]) (T, error) {
	if p == nil {
		p = Default()
	}
	last, _, err := (*engine)(p).Call(ctx, concurrent[T]{fn: fn}, nil, adapter.Mode{Detach: true})
	var value T
	if last != nil {
		value = last.(*result[T]).value
	}
	if err != nil && len(opts) > 0 {
		return fallBack(ctx, p, value, err, opts, closeValue[T])
	}
	return value, err
}

type concurrent[T any] struct {
	adapter.Plain
	fn func(context.Context) (T, error)
}

type result[T any] struct{ value T }

func (a concurrent[T]) Attempt(ctx context.Context, _ any, _ *adapter.Rules) (any, int, *adapter.Verdict) {
	value, err := a.fn(ctx)
	if err != nil {
		return &result[T]{value}, 0, &adapter.Verdict{Err: err}
	}
	return &result[T]{value}, 0, nil
}

func (concurrent[T]) Overlap(request any, _ *spec.Step) (any, bool) { return request, true }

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

// detached makes an adapter's attempt on a goroutine, and leaves it behind if the
// context ends first.
func (c *call) detached(ctx context.Context) (*adapter.Verdict, error) {
	var attempt struct {
		flight
		guest   guest
		verdict *adapter.Verdict
		err     error
	}
	attempt.guest = c.guest
	world, rules, signal := &c.opts.world, &c.def.Rules, seam.NewSignal()
	attempt.start(world, c.guest.slots, signal,
		func() { attempt.verdict, attempt.err = attempt.guest.attempt(ctx, rules) }, attempt.guest.discard)
	if err := world.Wait(ctx, seam.Forever, signal); err != nil && attempt.abandon() {
		c.guest.value, c.guest.open = nil, false
		return nil, err
	}
	attempt.rethrow()
	c.guest = attempt.guest
	return attempt.verdict, attempt.err
}
