package cache

import (
	"iter"
	"time"
)

// An order chooses what to evict, by S3-FIFO. A new key waits in a small queue, and moves to the main one only if it is
// used again, so a flood of one-off keys displaces only its own kind. A key that comes back soon after
// it was evicted goes straight to the main queue, where each use buys an entry one more round.
type order[K comparable, V any] struct {
	size        int
	small, main queue[K, V]
	ghosts      []uint32 // parts of the hashes of keys that left the small queue, each until another takes its place
}

func (o *order[K, V]) len() int { return o.small.len + o.main.len }

func (o *order[K, V]) queueOf(e *entry[K, V]) *queue[K, V] {
	if e.inMain {
		return &o.main
	}
	return &o.small
}

// ghost returns the place of a hash among the ghosts, and what stands for it there.
func (o *order[K, V]) ghost(hash uint64) (*uint32, uint32) {
	return &o.ghosts[hash%uint64(len(o.ghosts))], uint32(hash>>32) | 1
}

func (o *order[K, V]) add(e *entry[K, V]) {
	if o.ghosts != nil {
		place, mark := o.ghost(e.hash)
		e.inMain = *place == mark
	}
	o.queueOf(e).push(e)
}

func (o *order[K, V]) remove(e *entry[K, V]) { o.queueOf(e).remove(e) }

// replace counts a new value as a use of its key.
func (o *order[K, V]) replace(old, e *entry[K, V]) {
	o.remove(old)
	e.inMain = old.inMain
	e.uses.Store(min(old.uses.Load()+1, maxUses))
	o.queueOf(e).push(e)
}

// makeRoom removes and yields entries, so that one more fits. Even with room to spare, it takes
// the oldest of each queue if that was stored no later than the cutoff, and so is of no more use.
func (o *order[K, V]) makeRoom(cutoff time.Duration) iter.Seq[*entry[K, V]] {
	return func(yield func(*entry[K, V]) bool) {
		for _, e := range [...]*entry[K, V]{o.small.oldest, o.main.oldest} {
			if e != nil && e.stored <= cutoff {
				o.remove(e)
				if !yield(e) {
					return
				}
			}
		}
		if o.len() >= o.size {
			yield(o.evict(cutoff))
		}
	}
}

func (o *order[K, V]) evict(cutoff time.Duration) *entry[K, V] {
	// Readers can renew uses as fast as they are taken away, so the rounds are bounded.
	for patience := (maxUses + 1) * o.len(); ; patience-- {
		e := o.main.oldest
		if e == nil || o.small.len > o.size/10 {
			e = o.small.oldest
		}
		o.remove(e)
		if e.uses.Load() == 0 || e.stored <= cutoff || patience == 0 {
			o.remember(e)
			return e
		}
		e.uses.Add(-1)
		e.inMain = true
		o.main.push(e)
	}
}

func (o *order[K, V]) remember(e *entry[K, V]) {
	if e.inMain {
		return
	}
	if o.ghosts == nil {
		o.ghosts = make([]uint32, o.size)
	}
	place, mark := o.ghost(e.hash)
	*place = mark
}

type queue[K comparable, V any] struct {
	oldest, newest *entry[K, V]
	len            int
}

func (q *queue[K, V]) push(e *entry[K, V]) {
	e.older = q.newest
	if q.newest == nil {
		q.oldest = e
	} else {
		q.newest.newer = e
	}
	q.newest = e
	q.len++
}

func (q *queue[K, V]) remove(e *entry[K, V]) {
	if e.older == nil {
		q.oldest = e.newer
	} else {
		e.older.newer = e.newer
	}
	if e.newer == nil {
		q.newest = e.older
	} else {
		e.newer.older = e.older
	}
	e.older, e.newer = nil, nil
	q.len--
}
