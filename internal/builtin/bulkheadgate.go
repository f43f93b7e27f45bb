package builtin

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/rebound-go/rebound/adaptive"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/fault"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
)

type bulkhead struct {
	world *seam.World
	need  need

	mu       sync.Mutex
	step     *spec.Step
	settings *BulkheadSettings
	maxWait  time.Duration
	auto     *adaptive.Concurrency // nil for a fixed limit
	running  int
	waiting  *backlog // nil until a call has had to wait
}

// A backlog is a bulkhead's queue.
type backlog struct {
	queue
	// A priority stands once a call of it has waited long, and until none has for a while. It is then more than a burst.
	standsUntil [ranks / 2]time.Time
}

var (
	errNoTime  = errors.New("the call would have too little time left")
	refuseFull = &fault.RejectedError{Err: fault.ErrBulkheadFull}
	refuseLate = fault.Refusal(fault.ErrBulkheadFull, time.Time{}, fault.RefusalDetail{Why: errNoTime})
)

func (g *bulkhead) Enter(ctx context.Context, call driver.Call) (driver.Ticket, driver.Notice, error) {
	g.mu.Lock()
	if g.waiting != nil && g.waiting.length > 0 {
		g.admitWaiters()
	}
	ticket, ok := g.take()
	if !ok && g.step.Shadow {
		return g.passInShadow()
	}
	if !ok {
		return g.wait(ctx, rankOf(ctx, call))
	}
	g.mu.Unlock()
	if call.Server != nil && ticket.ID != 0 {
		// Requests to a server that is short of processors queue in Go's scheduler, before any guard sees them. Letting
		// them run as far as this gate brings that queue inside it, where it can be measured and shed.
		runtime.Gosched()
	}
	return ticket, nil, nil
}

// take claims a slot, if one is free. The caller holds the lock.
func (g *bulkhead) take() (ticket driver.Ticket, ok bool) {
	switch {
	case g.auto == nil:
		ok = g.running < g.settings.Slots
	case g.running < g.settings.Max:
		permit := g.auto.Acquire(g.world.Now())
		ticket.State, ticket.ID, ok = g.auto, permit.ID, permit.OK()
	}
	if ok {
		g.running++
	}
	return ticket, ok
}

// wait queues a call. It is given the lock, and releases it.
func (g *bulkhead) wait(ctx context.Context, r rank) (driver.Ticket, driver.Notice, error) {
	w, patience, err := g.join(ctx, r)
	g.mu.Unlock()
	if err != nil {
		return driver.Ticket{}, nil, err
	}
	began := g.world.Mark()
	ended := g.await(ctx, w, began, patience)
	waited := g.world.Since(began)
	_, bounded := ctx.Deadline()
	admitted := g.stopWaiting(w, waited, patience, bounded)
	ticket := w.ticket
	ticket.Waited = waited
	switch {
	case !admitted:
		return ticket, nil, refuseFull
	case ended != nil:
		g.release(ticket, adaptive.Failed)
		return ticket, nil, refuseFull
	case g.need.exceedsTimeLeft(ctx, g.world):
		g.release(ticket, adaptive.Failed)
		return ticket, nil, refuseLate
	}
	return ticket, nil, nil
}

// await returns when a waiter has been admitted or shed, or has waited long enough. An automatic limit can
// grow with time alone, so a waiter looks now and then, in case no call comes or goes to do that.
func (g *bulkhead) await(ctx context.Context, w *waiter, began seam.Instant, patience time.Duration) error {
	for {
		g.mu.Lock()
		left := patience - g.world.Since(began)
		if g.auto != nil {
			g.admitWaiters()
			left = min(left, max(4*g.auto.Latency(), 100*time.Millisecond))
		}
		over := w.place == nil || left <= 0
		g.mu.Unlock()
		if over {
			return ctx.Err()
		}
		if err := g.world.Wait(ctx, left, w.signal); err != nil {
			return err
		}
	}
}

// join takes a place in the queue, and says how long to keep it. The caller holds the lock.
func (g *bulkhead) join(ctx context.Context, r rank) (w *waiter, patience time.Duration, err error) {
	if g.settings.Queue == 0 {
		return nil, 0, refuseFull
	}
	if g.waiting == nil {
		g.waiting = &backlog{}
	}
	now := g.world.Now()
	patience, ok := g.patience(ctx, r, now)
	if !ok {
		return nil, 0, refuseLate
	}
	if g.waiting.length >= g.settings.Queue {
		weakest := g.waiting.weakest(r, 0)
		if weakest == nil {
			g.stand(r, now)
			return nil, 0, refuseFull
		}
		g.waiting.remove(weakest)
		g.world.Notify(weakest.signal)
	}
	return g.waiting.add(r, 1), patience, nil
}

// patience returns how long a call may wait, unless it is plain that it would then have too little time left.
func (g *bulkhead) patience(ctx context.Context, r rank, now time.Time) (patience time.Duration, ok bool) {
	patience = g.maxWait
	if g.stands(r, now) {
		patience = min(patience, max(6*g.auto.Latency(), 5*time.Millisecond))
	} else if g.settings.Brief {
		patience = g.burstWait()
	}
	deadline, bounded := ctx.Deadline()
	if !bounded {
		return patience, true
	}
	left := deadline.Sub(now)
	if g.settings.Brief {
		patience = min(patience, left/2)
	}
	typical, enough := g.need.estimate(now, left)
	if enough == 0 {
		return patience, true
	}
	var expected time.Duration
	if g.auto == nil { // or else the limit may be about to grow
		expected = typical * time.Duration(g.waiting.ahead(r)) / time.Duration(g.settings.Slots)
	}
	return min(patience, left-enough), left-enough > expected
}

// burstWait is how long a brief queue gives a burst to pass.
func (g *bulkhead) burstWait() time.Duration {
	return min(max(20*g.auto.Latency(), time.Second), g.maxWait)
}

// stands reports whether a priority is under lasting overload. In order, each call would then wait its longest and be served late, so
// the newest is served first, and the rest are soon refused.
func (g *bulkhead) stands(r rank, now time.Time) bool {
	return g.settings.Brief && now.Before(g.waiting.standsUntil[r/2])
}

func (g *bulkhead) stand(r rank, now time.Time) {
	if g.settings.Brief {
		g.waiting.standsUntil[r/2] = now.Add(g.burstWait())
	}
}

func (g *bulkhead) stopWaiting(w *waiter, waited, patience time.Duration, bounded bool) (admitted bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waiting.remove(w)
	if !g.settings.Brief {
		return w.admitted
	}
	// Callers may leave without saying when, so then a long wait counts even if it ended in a slot.
	long := waited >= min(patience/2, max(400*time.Millisecond, g.auto.Latency()))
	if now := g.world.Now(); long && (!w.admitted || !bounded && !g.stands(w.rank, now)) {
		g.stand(w.rank, now)
	}
	return w.admitted
}

func (g *bulkhead) Leave(ticket driver.Ticket, failure *driver.Outcome, latency time.Duration) driver.Notice {
	if ticket.Waited > 0 {
		g.need.note(g.world.Now(), failure, latency)
	}
	outcome := adaptive.Served
	if failure != nil && ticket.ID != 0 {
		outcome = loadOutcome(failure)
	}
	g.release(ticket, outcome)
	return nil
}

func loadOutcome(failure *driver.Outcome) adaptive.Outcome {
	switch {
	case failure.Trouble == driver.Nobody:
		return adaptive.Served
	case failure.TimedOut || errors.Is(failure.Err, context.DeadlineExceeded) || errors.Is(failure.Err, context.Canceled):
		return adaptive.Abandoned
	}
	return adaptive.Failed
}

// LeavesEarly has an adaptive limit count a stream only until it begins. How long it then lasts says nothing of load.
func (*bulkhead) LeavesEarly(ticket driver.Ticket, _ bool) bool { return ticket.ID != 0 }

func (g *bulkhead) release(ticket driver.Ticket, outcome adaptive.Outcome) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running--
	if ticket.ID != 0 {
		ticket.State.(*adaptive.Concurrency).Release(g.world.Now(), adaptive.Permit{ID: ticket.ID}, outcome)
	}
	g.admitWaiters()
}

// admitWaiters hands free slots straight to those who wait, so nobody can jump the queue.
func (g *bulkhead) admitWaiters() {
	for g.waiting != nil && g.waiting.length > 0 {
		ticket, ok := g.take()
		if !ok {
			return
		}
		w := g.waiting.first()
		if g.settings.Brief && g.stands(w.rank, g.world.Now()) {
			w = g.waiting.newest()
		}
		g.waiting.remove(w)
		w.admitted, w.ticket = true, ticket
		g.world.Notify(w.signal)
	}
}

func (g *bulkhead) AtRest(now time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.running == 0 && (g.waiting == nil || !g.stands(rankOf(context.Background(), driver.Call{}), now))
}
