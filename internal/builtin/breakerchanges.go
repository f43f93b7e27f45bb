package builtin

import (
	"slices"
	"sync"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/spec"
)

// A changeQueue reports one breaker's changes in order, and with no lock held. If an
// earlier change is still to be reported, whoever reports that one reports this one too.
type changeQueue struct {
	mu        sync.Mutex
	reported  uint64 // the Seq of the latest change handed to the hooks
	waiting   []queuedChange
	reporting bool
}

type queuedChange struct {
	breaker.Change
	shadow bool
	report func(driver.Event)
}

// notice returns nil if nothing changed. Otherwise its result must be called.
//
//go:noinline
func (q *changeQueue) notice(change breaker.Change, step *spec.Step) driver.Notice {
	if !change.Happened() {
		return nil
	}
	return func(report func(driver.Event)) {
		q.mu.Lock()
		q.waiting = append(q.waiting, queuedChange{change, step.Shadow, report})
		q.mu.Unlock()
		for q.reportNext() {
		}
	}
}

func (q *changeQueue) reportNext() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.IndexFunc(q.waiting, func(c queuedChange) bool { return c.Seq == q.reported+1 })
	if i < 0 || q.reporting {
		return false
	}
	next := q.waiting[i]
	last := len(q.waiting) - 1
	q.waiting[i], q.waiting[last] = q.waiting[last], queuedChange{}
	q.waiting = q.waiting[:last]
	q.reported, q.reporting = next.Seq, true
	q.mu.Unlock()
	defer func() {
		q.mu.Lock()
		q.reporting = false
	}()
	next.report(driver.Event{Kind: event.BreakerChange, From: next.From, To: next.To, Shadow: next.shadow})
	return true
}
