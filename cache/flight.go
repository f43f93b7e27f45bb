package cache

import (
	"context"
	"errors"
	"fmt"
	"log"
	"runtime/debug"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/seam"
)

var (
	errUnfindable = errors.New("cache: the key is not equal to itself, as a NaN is not")
	errCycle      = errors.New("cache: loading a key needs that same key")
	errExited     = errors.New("the function called runtime.Goexit")
)

// firstPatience is how long a call that has lost a caller still takes new ones.
const firstPatience = 10 * time.Second

// A PanicError is what Get panics with when the function that loads a value has panicked.
type PanicError struct {
	Value any
	Stack []byte // of the goroutine that panicked
}

func (e *PanicError) Error() string {
	return fmt.Sprintf("cache: panic while loading a value: %v\n\n%s", e.Value, e.Stack)
}

// Unwrap returns the panic's value, if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}

// A flight is one call, which callers share. It is also the call's context.
//
// It ends with the error of the last caller to leave, which a context from WithCancel could not.
// So a breaker counts a call that outlasted its callers' deadlines, as it does under rebound.Do.
type flight[K comparable, V any] struct {
	first context.Context // the first caller's, without its end
	hop   driver.Hop      // notes what each caller's own server must hear
	done  chan struct{}   // closed when the call has ended or every caller has left
	ended error           // set before that

	// A call that hangs would never end while each caller who left was followed by another. So once one has
	// left and the patience has run out, newcomers start a successor, which has twice as much.
	began, patience time.Duration
	origin          *flight[K, V] // the first of such a line

	// These need the cache's lock.
	callers  int
	deserted bool // by some caller
	landed   bool

	// The result, which callers may read once it has landed.
	request  request[K, V] // with the value
	err      error
	isAnswer bool // no stale value may stand in for err
	panicked *PanicError
}

func (f *flight[K, V]) Deadline() (time.Time, bool) { return time.Time{}, false }
func (f *flight[K, V]) Done() <-chan struct{}       { return f.done }
func (f *flight[K, V]) String() string              { return "cache.flight" }

func (f *flight[K, V]) Err() error {
	select {
	case <-f.done:
		return f.ended
	default:
		return nil
	}
}

func (f *flight[K, V]) Value(key any) any {
	if key == any(f) {
		return f
	}
	return f.first.Value(key)
}

func (f *flight[K, V]) end(err error) {
	f.ended = err
	close(f.done)
}

// miss is Get for a key that seemed to have no fresh value.
func (c *Cache[K, V]) miss(ctx context.Context, hash uint64, key K) (Result[V], error) {
	if !findable(key) {
		return Result[V]{}, errUnfindable
	}
	ended := ctx.Err()
	c.mu.Lock()
	if result, ok := c.kept(hash, key, c.fresh); ok {
		c.mu.Unlock()
		return result, nil
	}
	if ended != nil {
		c.mu.Unlock()
		return c.gaveUp(hash, key, ended)
	}
	f, joined := c.board(ctx, key)
	c.mu.Unlock()

	switch {
	case joined && ctx.Value(f) != nil && c.leave(key, f, context.Canceled):
		return Result[V]{}, errCycle
	case joined:
	case ctx.Done() == nil: // this caller cannot leave, so the call needs no goroutine
		c.fly(hash, key, f)
	default:
		go func() {
			seam.GrowStack()
			c.fly(hash, key, f)
		}()
	}
	return c.await(ctx, hash, key, f)
}

// board puts a caller on its key's flight, or on a new one. It needs the lock.
func (c *Cache[K, V]) board(ctx context.Context, key K) (_ *flight[K, V], joined bool) {
	now, current := c.now(), c.flights[key]
	if current != nil && (!current.deserted || now-current.began < current.patience) {
		current.callers++
		return current, true
	}
	if ctx.Done() != nil {
		ctx = context.WithoutCancel(ctx)
	}
	f := &flight[K, V]{first: ctx, done: make(chan struct{}), began: now, patience: firstPatience, callers: 1}
	f.hop.Context, f.origin, f.request.load, f.request.key = f, f, c.load, key
	if current != nil {
		f.patience, f.origin = 2*current.patience, current.origin
	}
	c.flights[key] = f
	return f, false
}

func (c *Cache[K, V]) await(ctx context.Context, hash uint64, key K, f *flight[K, V]) (Result[V], error) {
	select {
	case <-f.done:
	case <-ctx.Done():
		if err := ctx.Err(); c.leave(key, f, err) {
			return c.gaveUp(hash, key, err)
		}
	}
	switch {
	case f.panicked != nil:
		panic(f.panicked)
	case f.err == nil:
		return Result[V]{Value: f.request.value}, nil
	case f.isAnswer:
		return Result[V]{}, f.err
	}
	result, err := c.standIn(hash, key, f.err)
	if err != nil && f.hop.Spent() {
		driver.Spend(ctx)
	}
	return result, err
}

// leave takes a caller off a flight, and ends the flight if that was the last. It reports false if the result is in.
func (c *Cache[K, V]) leave(key K, f *flight[K, V], why error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.landed {
		return false
	}
	f.callers--
	f.deserted = true
	if f.callers == 0 {
		c.detach(key, f)
		f.end(why)
	}
	return true
}

// detach keeps new callers from a flight. It reports false if the key may have changed since the flight began.
func (c *Cache[K, V]) detach(key K, f *flight[K, V]) bool {
	current := c.flights[key]
	if current == f {
		delete(c.flights, key)
	}
	return current != nil && current.origin == f.origin
}

// gaveUp answers a caller whose context has ended.
func (c *Cache[K, V]) gaveUp(hash uint64, key K, ended error) (Result[V], error) {
	if errors.Is(ended, context.Canceled) || c.staleIf != nil && !c.staleIf(ended) {
		return Result[V]{}, ended
	}
	return c.standIn(hash, key, ended)
}

// standIn returns the value that may stand in for a failure, or else the failure.
func (c *Cache[K, V]) standIn(hash uint64, key K, failure error) (Result[V], error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	result, ok := c.kept(hash, key, c.maxAge)
	if !ok {
		return result, failure
	}
	if result.Stale {
		result.Err = failure
	}
	return result, nil
}

// fly makes a flight's call.
func (c *Cache[K, V]) fly(hash uint64, key K, f *flight[K, V]) {
	returned := false
	defer func() {
		if !returned {
			f.panicked = &PanicError{Value: recover(), Stack: debug.Stack()}
			if f.panicked.Value == nil {
				f.panicked.Value = errExited
			}
		}
		if !c.land(hash, key, f) && !returned {
			log.Print(f.panicked) // nobody is left to recover it, and it must not end the program
		}
	}()
	f.isAnswer, f.err = c.call(&f.hop, &f.request)
	returned = true
}

// land keeps a flight's result and gives it to the callers. It reports false if they have all left.
func (c *Cache[K, V]) land(hash uint64, key K, f *flight[K, V]) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.callers == 0 {
		return false
	}
	switch current := c.detach(key, f); {
	case !current, f.panicked != nil:
	case f.err == nil:
		c.store(hash, key, f.request.value)
	case f.isAnswer:
		c.forget(hash, key)
	}
	f.landed = true
	f.end(context.Canceled)
	return true
}
