package builtin

import (
	"context"
	"sync"
	"time"

	"github.com/rebound-go/rebound/internal/seam"
)

// A claim is a booked turn that has yet to come.
type claim struct {
	due    time.Time // zero for none
	cancel func()
}

// A claimant is a call that waits for its turn at a LIMIT.
type claimant struct {
	waiter
	claim
	latest time.Time // that its turn may be
	client string
}

// claims are the calls that wait for their turns at a LIMIT. Turns are booked in the order of arrival, so a
// call of higher priority goes first by trading turns with one of lower.
type claims struct {
	mu sync.Mutex
	queue
}

// tradeScan is how many waiters of a rank are looked at to find one to trade with.
const tradeScan = 16

// join returns a call's place, or nil if it has no turn and can get none by the time that it must start.
func (c *claims) join(world *seam.World, r rank, like claimant) *claimant {
	c.mu.Lock()
	defer c.mu.Unlock()
	like.rank, like.signal, like.owner = r, seam.NewSignal(), &like
	if like.due.IsZero() {
		c.trade(world, &like)
	}
	if like.due.IsZero() {
		return nil
	}
	// Each waiter that is put back may in turn trade with a lower one.
	for w := &like; w != nil; {
		next := c.trade(world, w)
		if w != &like && w.due.After(w.latest) {
			defer w.cancel()
			w.claim = claim{}
		} else {
			c.put(&w.waiter)
		}
		w = next
	}
	return &like
}

// trade swaps a call's turn for a better one if it can, and returns the waiter that it has taken out of the queue for that.
func (c *claims) trade(world *seam.World, w *claimant) *claimant {
	other := c.partner(w)
	if other != nil {
		w.claim, other.claim = other.claim, w.claim
		c.remove(&other.waiter)
		world.Notify(other.signal)
	}
	return other
}

// partner returns the waiter whose turn a call is to have: the earliest of a lower priority or, if the call has
// no turn at all, a repeat of its own priority.
func (c *claims) partner(like *claimant) (best *claimant) {
	below := like.rank.level()
	if like.due.IsZero() {
		below = like.rank
	}
	for lower := range below {
		place := c.lines[lower].Front()
		for n := 0; place != nil && n < tradeScan; n, place = n+1, place.Next() {
			w := place.Value.(*waiter).owner.(*claimant)
			gains := !w.due.After(like.latest) && (like.due.IsZero() || w.due.Before(like.due))
			if gains && w.cost == like.cost && w.client == like.client && (best == nil || w.due.Before(best.due)) {
				best = w
			}
		}
		if best != nil && like.due.IsZero() { // it will be shed, and the lowest go first
			break
		}
	}
	return best
}

// await waits for a call's turn, and reports whether it came.
func (c *claims) await(ctx context.Context, world *seam.World, w *claimant) bool {
	for {
		c.mu.Lock()
		held, wait := w.claim, world.Until(w.due)
		over := held.due.IsZero() || wait <= 0 || ctx.Err() != nil
		if over {
			c.remove(&w.waiter)
		}
		c.mu.Unlock()
		switch {
		case !over:
			_ = world.Wait(ctx, wait, w.signal)
		case held.due.IsZero():
			return false
		case ctx.Err() != nil:
			held.cancel()
			return false
		default:
			return true
		}
	}
}
