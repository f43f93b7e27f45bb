package builtin

import (
	"container/list"
	"context"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/seam"
)

// PriorityKey is the key of a call's driver.Priority in its context.
type PriorityKey struct{}

// A rank is a call's standing in a queue: by its priority, and within that a first attempt above a repeat.
type rank int

const ranks = 2 * int(driver.Critical-driver.Low+1)

func rankOf(ctx context.Context, call driver.Call) rank {
	priority, _ := ctx.Value(PriorityKey{}).(driver.Priority)
	r := 2 * rank(min(max(priority, driver.Low), driver.Critical)-driver.Low)
	if !call.Repeat {
		r++
	}
	return r
}

// level returns the lowest rank of the same priority.
func (r rank) level() rank { return r &^ 1 }

// A waiter is a call in a queue. The queue's owner guards its fields.
type waiter struct {
	_      seam.Incomparable
	signal seam.Signal
	rank   rank
	cost   int
	place  *list.Element // nil once it has left the queue

	number uint64 // in the order of arrival

	owner any // the step's own record of the call, which embeds this
}

// A queue serves the higher priorities first, each in order, and sheds the lower ranks first.
type queue struct {
	_      seam.Incomparable
	length int
	joined uint64
	lines  [ranks]list.List // of *waiter, first come first
	costs  [ranks]int
}

func newWaiter(r rank, cost int) waiter { return waiter{signal: seam.NewSignal(), rank: r, cost: cost} }

func (q *queue) add(r rank, cost int) *waiter {
	w := new(newWaiter(r, cost))
	q.put(w)
	return w
}

//go:noinline
func (q *queue) put(w *waiter) {
	q.joined++
	w.number, w.place = q.joined, q.lines[w.rank].PushBack(w)
	q.length++
	q.costs[w.rank] += w.cost
}

// remove reports whether the waiter was still in the queue.
//
//go:noinline
func (q *queue) remove(w *waiter) bool {
	if w.place == nil {
		return false
	}
	q.lines[w.rank].Remove(w.place)
	w.place = nil
	q.length--
	q.costs[w.rank] -= w.cost
	return true
}

// newest returns the latest waiter of the highest rank, or nil.
func (q *queue) newest() *waiter {
	for r := ranks - 1; r >= 0; r-- {
		if last := q.lines[r].Back(); last != nil {
			return last.Value.(*waiter)
		}
	}
	return nil
}

// first returns the earliest waiter of the highest priority, or nil.
//
//go:noinline
func (q *queue) first() *waiter {
	w := q.newest()
	if w == nil {
		return nil
	}
	for r := w.rank.level(); r <= w.rank.level()+1; r++ {
		if front := q.lines[r].Front(); front != nil && front.Value.(*waiter).number < w.number {
			w = front.Value.(*waiter)
		}
	}
	return w
}

// weakest returns the waiter to shed for a call of the given rank, from among the ranks that start at from, or nil.
//
//go:noinline
func (q *queue) weakest(below, from rank) *waiter {
	for r := from; r < below; r++ {
		if last := q.lines[r].Back(); last != nil {
			return last.Value.(*waiter)
		}
	}
	return nil
}

// ahead returns the cost of the waiters that a newcomer of the given rank would follow.
func (q *queue) ahead(of rank) (cost int) {
	for _, n := range q.costs[of.level():] {
		cost += n
	}
	return cost
}
