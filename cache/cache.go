// Package cache keeps the results of a call that runs under a policy.
//
// Callers of one key share one call, and a fresh value needs none. When the call fails, a stale value is
// served, up to an age, and says that it is stale. A cache is bounded, and has no goroutine but those of
// the calls in flight, so it needs no Close.
package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"sync"
	"time"

	"github.com/rebound-go/rebound"
)

// Config is a cache's settings. Zero is the default.
type Config struct {
	// Size is the most values that are kept: 10,000 by default.
	Size int
	// Fresh is how long a value is served without a call: a minute by default. With rebound.None, every Get
	// makes or shares a call.
	Fresh time.Duration
	// Stale is how much longer a value may be served when the call fails: ten minutes by default, or rebound.None.
	Stale time.Duration
	// StaleIf says which errors a stale value may stand in for. Any other is an answer: it is returned, and
	// the value is dropped. By default, the answers are the errors that are marked with rebound.Permanent or that
	// the policy's filters keep RETRY from repeating, timeouts apart.
	StaleIf func(error) bool
}

// A Result is a value, and how far it can be trusted.
type Result[V any] struct {
	Value V
	Age   time.Duration // since it was loaded or set
	Stale bool          // it is past its freshness, and stands in for a call that failed
	Err   error         // that call's, if the value is stale
}

// A Cache is safe for concurrent use. Its callers share its values, so they must not change them.
type Cache[K comparable, V any] struct {
	load    func(context.Context, K) (V, error)
	policy  *rebound.Policy
	staleIf func(error) bool
	fresh   time.Duration
	maxAge  time.Duration
	epoch   time.Time // times are kept as durations since then
	seed    maphash.Seed
	table   table[K, V] // read without the lock

	_       [64]byte // keeps what a miss writes away from the cache lines that a hit reads
	mu      sync.Mutex
	order   order[K, V]
	flights map[K]*flight[K, V]
}

// New returns a cache whose values come from load, which runs under the policy. A nil policy means rebound.Default.
//
// load gets the values of its first caller's context, but not that caller's deadline. Its context ends when
// every caller has left, or at the policy's time limits, and it must then return.
func New[K comparable, V any](p *rebound.Policy, load func(ctx context.Context, key K) (V, error), config Config) (*Cache[K, V], error) {
	switch {
	case load == nil:
		return nil, errors.New("cache: the function that loads a value is nil")
	case config.Size < 0:
		return nil, fmt.Errorf("cache: Size is %d, and must not be negative", config.Size)
	case config.Fresh < rebound.None:
		return nil, fmt.Errorf("cache: Fresh is %v, and must not be negative", config.Fresh)
	case config.Stale < rebound.None:
		return nil, fmt.Errorf("cache: Stale is %v, and must not be negative", config.Stale)
	}
	if p == nil {
		p = rebound.Default()
	}
	fresh := max(0, cmp.Or(config.Fresh, time.Minute))
	stale := max(0, cmp.Or(config.Stale, 10*time.Minute))
	c := &Cache[K, V]{
		load: load, policy: p, staleIf: config.StaleIf,
		fresh: fresh, maxAge: fresh + min(stale, math.MaxInt64-fresh),
		epoch: time.Now(), seed: maphash.MakeSeed(),
		flights: map[K]*flight[K, V]{},
	}
	c.order.size = cmp.Or(config.Size, 10_000)
	c.table.clear()
	return c, nil
}

// Get returns a key's value: the fresh one if there is one, or else the result of a call, which it starts or joins.
//
// If that call fails, or ctx's deadline passes first, Get returns a stale value with a nil error, if it has one.
// If ctx is cancelled, it returns ctx's error. Either way the call goes on for its other callers.
// If the call panics, so does each of its callers, with a [*PanicError].
func (c *Cache[K, V]) Get(ctx context.Context, key K) (Result[V], error) {
	hash := maphash.Comparable(c.seed, key)
	if e := c.table.find(hash, key); e != nil {
		if age := c.now() - e.stored; age < c.fresh {
			e.touch()
			return Result[V]{Value: e.value, Age: age}, nil
		}
	}
	return c.miss(ctx, hash, key)
}

// Set stores a value, as fresh. A call for that key which is in flight will not replace it.
func (c *Cache[K, V]) Set(key K, value V) {
	hash := maphash.Comparable(c.seed, key)
	if !findable(key) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.flights, key)
	c.store(hash, key, value)
}

// Invalidate forgets a key's value, which is then not served even as a stale one. A call for that key which is
// in flight still answers the callers that it has, but takes no others, and its result is not kept.
func (c *Cache[K, V]) Invalidate(key K) {
	hash := maphash.Comparable(c.seed, key)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.flights, key)
	c.forget(hash, key)
}

// Clear invalidates every key.
func (c *Cache[K, V]) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.flights)
	c.table.clear()
	c.order = order[K, V]{size: c.order.size}
}

// Len returns how many values are kept. Some may be too old to serve.
func (c *Cache[K, V]) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.order.len()
}

func (c *Cache[K, V]) now() time.Duration { return time.Since(c.epoch) }

// findable is false for a key that holds a NaN, which could never be found or removed.
func findable[K comparable](key K) bool {
	same := key
	return key == same
}

// store needs the lock.
func (c *Cache[K, V]) store(hash uint64, key K, value V) {
	if c.maxAge == 0 {
		return
	}
	e := &entry[K, V]{hash: hash, key: key, value: value, stored: c.now()}
	if old := c.table.find(hash, key); old != nil {
		c.order.replace(old, e)
		c.table.replace(old, e)
		return
	}
	for victim := range c.order.makeRoom(e.stored - c.maxAge) {
		c.table.remove(victim)
	}
	c.order.add(e)
	c.table.add(e)
}

// forget needs the lock.
func (c *Cache[K, V]) forget(hash uint64, key K) {
	if e := c.table.find(hash, key); e != nil {
		c.order.remove(e)
		c.table.remove(e)
	}
}

// kept returns a key's value if it is younger than the limit. It needs the lock.
func (c *Cache[K, V]) kept(hash uint64, key K, limit time.Duration) (Result[V], bool) {
	e := c.table.find(hash, key)
	if e == nil {
		return Result[V]{}, false
	}
	age := c.now() - e.stored
	if age >= limit {
		return Result[V]{}, false
	}
	e.touch()
	return Result[V]{Value: e.value, Age: age, Stale: age >= c.fresh}, true
}
