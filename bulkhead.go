package rebound

import (
	"container/list"
	"context"
	"sync"

	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
)

// A bulkhead is the state of one BULKHEAD step under one key.
type bulkhead struct {
	mu          sync.Mutex
	slots, room int // how many may run, and how many may wait
	running     int
	waiting     list.List // of *waiter, first come first
}

type waiter struct {
	world    *seam.World
	signal   seam.Signal
	place    *list.Element
	admitted bool
}

var errFull = &RejectedError{Err: ErrBulkheadFull}

// isolate is the BULKHEAD step.
func (c *call) isolate(ctx context.Context, s *step, inner []step, fn action) bool {
	b := s.bulkhead
	admitted, w := b.enter(&c.opts.world)
	if w != nil {
		live := c.queue(ctx, s.MaxWait, w.signal)
		if admitted = b.stopWaiting(w); admitted && !live {
			admitted = false
			b.leave()
		}
	}
	if !admitted {
		return c.refuse(ctx, s, errFull)
	}
	if fn != nil {
		defer b.leave()
		return c.run(ctx, inner, fn)
	}
	// An adapter's attempts and values can outlast this step, and keep the slot.
	slot := c.guest.claim(b.leave)
	defer c.guest.unclaim(slot)
	return c.run(ctx, inner, nil)
}

// enter takes a slot, or a place in the queue, or neither.
func (b *bulkhead) enter(world *seam.World) (admitted bool, w *waiter) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.running < b.slots {
		b.running++
		return true, nil
	}
	if b.waiting.Len() < b.room {
		w = &waiter{world: world, signal: seam.NewSignal()}
		w.place = b.waiting.PushBack(w)
	}
	return false, w
}

func (b *bulkhead) stopWaiting(w *waiter) (admitted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting.Remove(w.place)
	return w.admitted
}

func (b *bulkhead) leave() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.running--
	b.admit()
}

// admit hands free slots straight to those who wait, so nobody can jump the queue.
func (b *bulkhead) admit() {
	for b.running < b.slots && b.waiting.Len() > 0 {
		w := b.waiting.Remove(b.waiting.Front()).(*waiter)
		b.running++
		w.admitted = true
		w.world.Notify(w.signal)
	}
}

func (b *bulkhead) configure(s *spec.Step) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.slots, b.room = s.Slots, s.Queue
	b.admit()
}

func (b *bulkhead) empty() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.running == 0
}
