package rebound

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/seam"
)

const (
	// evictionScan is how many keys a newcomer looks at to find one to replace.
	evictionScan = 16
	// overflowNotice is the least time between two reports that the cap is reached.
	overflowNotice = time.Minute
)

// A family is what a policy and all its keys share: the definition, and each
// key's state.
type family struct {
	root       keyState    // the state of the policy itself, which is never forgotten
	serves     atomic.Bool // it guards a server
	overflowAt atomic.Pointer[time.Time]

	mu        sync.RWMutex
	keys      map[Key]*keyState
	ring      []*keyState // the same states, in the order that eviction visits them
	hand      int
	maxKeys   int
	store     Store
	overflow  *keyState                // shared by the keys past the cap
	rules     map[string]breaker.State // forced states, by key path
	born      time.Time
	lastID    int
	listeners []weak.Pointer[options] // those with observers, to be told of updates
}

// A keyState is the state of every step under one key.
type keyState struct {
	plan     atomic.Pointer[plan]
	key      Key
	born     *time.Time // the family's, which lastUsed counts from
	inFlight atomic.Int32
	lastUsed atomic.Int64
}

func (f *family) current() *definition { return f.root.plan.Load().definition }

// acquire returns a key's state, which is kept until it is released. announce is
// set if the caller is to report that the key found no room.
func (f *family) acquire(key Key, world *seam.World) (state *keyState, announce bool) {
	f.mu.RLock()
	if state = f.keys[key]; state != nil {
		state.inFlight.Add(1)
		f.mu.RUnlock()
		return state, false
	}
	f.mu.RUnlock()

	now := world.Now()
	f.mu.Lock()
	defer f.mu.Unlock()
	if state = f.keys[key]; state == nil {
		state = f.admit(key, now)
	}
	if state == nil {
		if f.overflow == nil {
			f.overflow = &keyState{born: &f.born}
			f.replan(f.overflow, f.current(), now)
		}
		state, announce = f.overflow, f.overflowed(now)
	}
	state.inFlight.Add(1)
	return state, announce
}

// overflowed reports whether it is time to say that a key found no room.
func (f *family) overflowed(now time.Time) bool {
	last := f.overflowAt.Load()
	return (last == nil || now.Sub(*last) >= overflowNotice) && f.overflowAt.CompareAndSwap(last, new(now))
}

func (k *keyState) release(world *seam.World) {
	if k.plan.Load().hasBreaker {
		k.lastUsed.Store(int64(world.Now().Sub(*k.born)))
	}
	k.inFlight.Add(-1)
}

// admit makes state for a new key, or returns nil if there is no room.
func (f *family) admit(key Key, now time.Time) *keyState {
	if len(f.ring) >= f.maxKeys && !f.evict(now) {
		return nil
	}
	if f.keys == nil {
		f.keys = map[Key]*keyState{}
	}
	key.name = strings.Clone(key.name) // it may be a slice of something large
	state := &keyState{key: key, born: &f.born}
	f.replan(state, f.current(), now)
	f.keys[key], f.ring = state, append(f.ring, state)
	return state
}

// evict forgets one key whose state no longer matters, if it finds one soon.
func (f *family) evict(now time.Time) bool {
	for range min(evictionScan, len(f.ring)) {
		f.hand = (f.hand + 1) % len(f.ring)
		if state := f.ring[f.hand]; state.forgettable(now) {
			last := len(f.ring) - 1
			f.ring[f.hand], f.ring = f.ring[last], f.ring[:last]
			delete(f.keys, state.key)
			return true
		}
	}
	return false
}

func (k *keyState) forgettable(now time.Time) bool {
	plan := k.plan.Load()
	if k.inFlight.Load() > 0 || plan.hasBreaker && now.Sub(*k.born)-time.Duration(k.lastUsed.Load()) <= plan.keepIdle {
		return false
	}
	for i := range plan.chain {
		if !plan.chain[i].atRest(now) {
			return false
		}
	}
	return true
}
