package cache

import (
	"sync/atomic"
	"time"
)

// An entry is a key's value. A new value gets a new entry, so that readers need no lock.
type entry[K comparable, V any] struct {
	hash   uint64
	stored time.Duration
	uses   atomic.Int32
	inMain bool // this and the links need the cache's lock
	key    K
	value  V

	older, newer *entry[K, V]
}

// maxUses is where the count of an entry's uses stops, so that readers of a busy entry write nothing.
const maxUses = 3

func (e *entry[K, V]) touch() {
	if uses := e.uses.Load(); uses < maxUses {
		e.uses.CompareAndSwap(uses, uses+1)
	}
}

// A table is a hash table with linear probing, which is at most half full. It has one writer at a time,
// and any number of readers. A reader may miss an entry that is being moved, so a miss holds only under the lock.
type table[K comparable, V any] struct {
	slots atomic.Pointer[slots[K, V]]
	_     [64]byte
	count int
}

// The number of slots is a power of two.
type slots[K comparable, V any] []atomic.Pointer[entry[K, V]]

func (t *table[K, V]) clear() {
	empty := make(slots[K, V], 8)
	t.slots.Store(&empty)
	t.count = 0
}

func (t *table[K, V]) find(hash uint64, key K) *entry[K, V] {
	s := *t.slots.Load()
	for i, mask := hash, uint64(len(s)-1); ; i++ {
		if e := s[i&mask].Load(); e == nil || e.hash == hash && e.key == key {
			return e
		}
	}
}

// seek returns the first slot from a hash's own that holds e, which may be nil.
func (s slots[K, V]) seek(hash uint64, e *entry[K, V]) uint64 {
	mask := uint64(len(s) - 1)
	i := hash & mask
	for s[i].Load() != e {
		i = (i + 1) & mask
	}
	return i
}

func (s slots[K, V]) put(e *entry[K, V]) { s[s.seek(e.hash, nil)].Store(e) }

func (t *table[K, V]) add(e *entry[K, V]) {
	t.count++
	if t.count > len(*t.slots.Load())/2 {
		t.grow()
	}
	t.slots.Load().put(e)
}

func (t *table[K, V]) grow() {
	old := *t.slots.Load()
	larger := make(slots[K, V], 2*len(old))
	for i := range old {
		if e := old[i].Load(); e != nil {
			larger.put(e)
		}
	}
	t.slots.Store(&larger)
}

func (t *table[K, V]) replace(old, e *entry[K, V]) {
	s := *t.slots.Load()
	s[s.seek(old.hash, old)].Store(e)
}

// remove closes the gap with any later entry whose search would stop at it.
func (t *table[K, V]) remove(e *entry[K, V]) {
	s := *t.slots.Load()
	mask := uint64(len(s) - 1)
	gap := s.seek(e.hash, e)
	for i := (gap + 1) & mask; s[i].Load() != nil; i = (i + 1) & mask {
		if later := s[i].Load(); (i-later.hash)&mask >= (i-gap)&mask {
			s[gap].Store(later)
			gap = i
		}
	}
	s[gap].Store(nil)
	t.count--
}
