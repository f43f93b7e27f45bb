package engine

import (
	"encoding/binary"
	"hash/maphash"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/event"
)

const (
	// evictionScan is how many keys a newcomer looks at to find one to replace.
	evictionScan = 16
	// longName is the longest name that is kept whole. A longer one is found by its hash, and listed abridged.
	longName = 128
)

// keys holds a family's states as a tree, which is found from the root. The family's lock guards it.
type keys struct {
	ring     []*keyState // those that have a plan, in the order that eviction visits them
	hand     int
	overflow *keyState // shared by the keys past the cap
	seeds    [2]maphash.Seed
}

// A keyState is one key in the tree. One that only lies above others, or is only forced, has no plan.
type keyState struct {
	plan     atomic.Pointer[plan]
	inFlight atomic.Int32
	overflow bool
	isHost   atomic.Bool // an adapter has said so of its name

	key      event.Key // abridged
	name     string    // among its parent's children
	parent   *keyState
	children map[string]*keyState

	forced bool // it, and the keys beneath that are not forced themselves, are in this state:
	state  breaker.State
}

// acquire returns a key's state, or the shared one if there is no room. It is kept until it is released.
func (f *family) acquire(key event.Key, maxKeys int) *keyState {
	f.mu.RLock()
	state, found := f.find(key)
	if found && state.plan.Load() != nil {
		state.inFlight.Add(1)
		f.mu.RUnlock()
		return state
	}
	f.mu.RUnlock()

	f.mu.Lock()
	defer f.mu.Unlock()
	state, found = f.find(key)
	if !found || state.plan.Load() == nil {
		state = f.admit(key, maxKeys)
	}
	state.inFlight.Add(1)
	return state
}

// acquireHost is acquire for a key whose last name is a host.
func (f *family) acquireHost(key event.Key, maxKeys int) *keyState {
	state := f.acquire(key, maxKeys)
	if !state.overflow && !state.isHost.Load() {
		state.isHost.Store(true)
	}
	return state
}

func (k *keyState) release() { k.inFlight.Add(-1) }

// find returns a key's place in the tree, or else the nearest above it.
func (f *family) find(key event.Key) (state *keyState, found bool) {
	if name, topLevel := event.Last(key); topLevel { // as most are, and without making a path
		return f.descend(&f.root, name)
	}
	state, found = &f.root, true
	for name := range event.Names(key) {
		state, found = f.descend(state, name)
		if !found {
			break
		}
	}
	return state, found
}

func (f *family) descend(parent *keyState, name string) (state *keyState, found bool) {
	if len(parent.children) > 0 {
		if child := parent.children[f.shorten(name)]; child != nil {
			return child, true
		}
	}
	return parent, false
}

// shorten returns a name as the tree keeps it. A long one becomes its start and 128 bits of hash, which is longer than any short one.
func (k *keys) shorten(name string) string {
	if len(name) <= longName {
		return name
	}
	short := append(make([]byte, 0, longName+16), name[:longName]...)
	for _, seed := range k.seeds {
		short = binary.LittleEndian.AppendUint64(short, maphash.String(seed, name))
	}
	return string(short)
}

// place returns a key's place in the tree, which it makes if need be.
func (f *family) place(key event.Key) *keyState {
	if f.seeds[0] == (maphash.Seed{}) {
		f.seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}
	}
	state := &f.root
	for name := range event.Names(key) {
		child, found := f.descend(state, name)
		if !found {
			child = &keyState{parent: state, name: strings.Clone(f.shorten(name))} // it may be a slice of something large
			if state.children == nil {
				state.children = map[string]*keyState{}
			}
			state.children[child.name] = child
		}
		state = child
	}
	return state
}

// prune takes a key out of the tree, and those above it, for as long as they hold nothing.
func (k *keyState) prune() {
	for ; k.parent != nil && k.plan.Load() == nil && !k.forced && len(k.children) == 0; k = k.parent {
		delete(k.parent.children, k.name)
	}
}

// admit makes state for a key that has none.
func (f *family) admit(key event.Key, maxKeys int) *keyState {
	if len(f.ring) >= maxKeys && !f.evict() {
		if f.overflow == nil {
			f.overflow = &keyState{overflow: true}
			f.replan(f.overflow, f.current())
		}
		return f.overflow
	}
	state := f.place(key)
	state.key = event.Abridged(key, longName)
	f.replan(state, f.current())
	f.ring = append(f.ring, state)
	return state
}

// evict forgets one key whose state is as good as new, if it finds one soon.
func (f *family) evict() bool {
	now := f.world.Now()
	for range min(evictionScan, len(f.ring)) {
		f.hand = (f.hand + 1) % len(f.ring)
		if state := f.ring[f.hand]; state.atRest(now) {
			last := len(f.ring) - 1
			f.ring[f.hand], f.ring = f.ring[last], f.ring[:last]
			state.plan.Store(nil)
			state.prune()
			return true
		}
	}
	return false
}

func (k *keyState) atRest(now time.Time) bool {
	if k.inFlight.Load() > 0 {
		return false
	}
	for n := k.plan.Load().first; n != nil; n = n.next {
		rester, ok := n.outermost().(driver.Rester)
		if ok && !rester.AtRest(now) || n.budget != nil && !n.budget.full(now) {
			return false
		}
	}
	return true
}

// walk visits a key and all beneath it, those beneath first.
func (k *keyState) walk(visit func(*keyState)) {
	for _, child := range k.children {
		child.walk(visit)
	}
	visit(k)
}
