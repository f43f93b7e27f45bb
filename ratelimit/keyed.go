package ratelimit

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"time"
)

// evictionScan is how many slots a newcomer looks at to find room.
const evictionScan = 16

// A Keyed is a limiter for each key, such as a client or a host. It is safe for
// concurrent use.
//
// It keeps at most MaxKeys keys, as 64-bit hashes under a random seed, so a key's
// length does not matter: from 30 to 60 bytes each, and about 150 more while it has
// callers waiting, calls in a sliding window or a [Charge]. A key is forgotten only when its limiter is full again, so a flood of keys
// frees nobody from their limit. While there is no room, new keys share one limiter.
type Keyed struct {
	seed  maphash.Seed
	mu    sync.Mutex
	clock clock
	rule  rule

	states   table
	hand     int // where eviction looks next
	extras   map[uint64]*extra
	overflow account
}

// NewKeyed returns a limiter in which every key has the given settings.
func NewKeyed(cfg Config) (*Keyed, error) {
	r, err := cfg.rule()
	if err != nil {
		return nil, err
	}
	return &Keyed{seed: maphash.MakeSeed(), rule: r, states: table{slots: make([]slot, 8)}, extras: map[uint64]*extra{}}, nil
}

// Allow is [Limiter.Allow] for a key.
func (k *Keyed) Allow(key string) (ok bool) {
	hash, now := k.hash(key), k.clock.now()
	k.mu.Lock()
	defer k.mu.Unlock()
	now = k.clock.advance(now)
	a, s := k.load(hash, now)
	ok = k.rule.allow(&a, now)
	k.store(s, a)
	return ok
}

// AllowN is [Limiter.AllowN] for a key.
func (k *Keyed) AllowN(key string, now time.Time, n int) bool { return k.Take(key, now, n).OK }

// Take is [Limiter.Take] for a key.
func (k *Keyed) Take(key string, now time.Time, n int) Decision { return k.Reserve(key, now, n, 0) }

// Reserve is [Limiter.Reserve] for a key.
func (k *Keyed) Reserve(key string, now time.Time, n int, maxWait time.Duration) Decision {
	hash, at := k.hash(key), k.clock.at(now)
	k.mu.Lock()
	defer k.mu.Unlock()
	at = k.clock.advance(at)
	a, s := k.load(hash, at)
	d := k.rule.take(&a, at, int64(n), int64(max(maxWait, 0)))
	d.key, d.Overflow = hash, s == nil
	k.store(s, a)
	return d
}

// Cancel is [Limiter.Cancel].
func (k *Keyed) Cancel(now time.Time, d Decision) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if d.booking == nil {
		return
	}
	at := k.clock.advance(k.clock.at(now))
	if d.Overflow {
		k.rule.cancel(&k.overflow, at, d)
	} else if s := k.states.find(d.key); s.hash != 0 {
		a := k.account(s)
		k.rule.cancel(&a, at, d)
		k.store(s, a)
	}
}

// Wait is [Limiter.Wait] for a key.
func (k *Keyed) Wait(ctx context.Context, key string) error { return k.WaitN(ctx, key, 1) }

// WaitN is [Limiter.WaitN] for a key.
func (k *Keyed) WaitN(ctx context.Context, key string, n int) error {
	return wait(ctx, func(now time.Time, patience time.Duration) Decision { return k.Reserve(key, now, n, patience) }, k.Cancel)
}

// Full is [Limiter.Full] for every key.
func (k *Keyed) Full(now time.Time) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	at := k.clock.advance(k.clock.at(now))
	return k.rule.used(&k.overflow, at) == 0 &&
		!slices.ContainsFunc(k.states.slots, func(s slot) bool { return k.rule.used(new(k.account(&s)), at) > 0 })
}

// Update is [Limiter.Update] for every key.
func (k *Keyed) Update(now time.Time, cfg Config) error {
	next, err := cfg.rule()
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if next != k.rule && k.clock.first.Load() != nil {
		at, extras := k.clock.advance(k.clock.at(now)), k.extras
		k.extras = map[uint64]*extra{}
		for i, s := range k.states.slots {
			k.store(&k.states.slots[i], k.rule.carryOver(&account{s.state, extras[s.hash]}, at, &next))
		}
		k.overflow = k.rule.carryOver(&k.overflow, at, &next)
	}
	k.rule = next
	return nil
}

func (k *Keyed) hash(key string) uint64 { return maphash.String(k.seed, key) | 1 }

func (k *Keyed) account(s *slot) account { return account{s.state, k.extras[s.hash]} }

// load returns a key's account and slot, or the shared account if there is no room.
func (k *Keyed) load(hash uint64, now int64) (account, *slot) {
	s := k.states.find(hash)
	if s.hash == 0 {
		if k.states.used >= k.rule.MaxKeys && !k.evict(now) {
			return k.overflow, nil
		}
		s = k.states.insert(hash)
	}
	return k.account(s), s
}

func (k *Keyed) store(s *slot, a account) {
	if s == nil {
		k.overflow = a
		return
	}
	switch s.state = a.state; {
	case a.extra == nil:
	case len(a.bookings) == 0 && len(a.log.entries) == 0 && a.tab == nil:
		delete(k.extras, s.hash)
	default:
		k.extras[s.hash] = a.extra
	}
}

// evict looks at a few slots for a key that is full again, and reports whether it
// made room. It strides across the table: clearing one stretch after another would
// crowd the keys into the rest.
func (k *Keyed) evict(now int64) bool {
	stride := len(k.states.slots)/13*8 | 1
	for range evictionScan {
		k.hand = (k.hand + stride) % len(k.states.slots)
		if s := &k.states.slots[k.hand]; s.hash != 0 && k.rule.used(new(k.account(s)), now) == 0 {
			delete(k.extras, s.hash)
			k.states.remove(k.hand)
			return true
		}
	}
	return false
}
