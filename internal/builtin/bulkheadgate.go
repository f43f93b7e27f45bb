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
	standing [ranks / 2]struct{ since, until time.Time }
}

// An applicant is a call that waits for a slot.
type applicant struct {
	waiter
	came     time.Time
	longest  time.Duration // that it may wait
	bounded  bool          // it has a deadline
	admitted bool
	ticket   driver.Ticket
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
	a, err := g.join(ctx, r)
	g.mu.Unlock()
	if err != nil {
		return driver.Ticket{}, nil, err
	}
	for sleep := g.look(ctx, a); sleep > 0; sleep = g.look(ctx, a) {
		_ = g.world.Wait(ctx, sleep, a.signal)
	}
	switch {
	case !a.admitted:
		return a.ticket, nil, refuseFull
	case ctx.Err() != nil:
		g.release(a.ticket, adaptive.Failed)
		return a.ticket, nil, refuseFull
	case g.need.exceedsTimeLeft(ctx, g.world):
		g.release(a.ticket, adaptive.Failed)
		return a.ticket, nil, refuseLate
	}
	return a.ticket, nil, nil
}

// join takes a place in the queue, unless it is plain that the call would then have too little time left. The caller holds the lock.
func (g *bulkhead) join(ctx context.Context, r rank) (*applicant, error) {
	if g.settings.Queue == 0 {
		return nil, refuseFull
	}
	if g.waiting == nil {
		g.waiting = &backlog{}
	}
	now := g.world.Now()
	longest, ok := g.longestWait(ctx, r, now)
	if !ok {
		return nil, refuseLate
	}
	if g.waiting.length >= g.settings.Queue {
		weakest := g.waiting.weakest(r, 0)
		if weakest == nil {
			g.stand(r, now)
			return nil, refuseFull
		}
		g.waiting.remove(weakest)
		g.world.Notify(weakest.signal)
	}
	a := &applicant{waiter: newWaiter(r, 1), came: now, longest: longest}
	_, a.bounded = ctx.Deadline()
	a.owner = a
	if g.stands(r, now) && now.Sub(g.waiting.standing[r/2].since) >= g.patience(a) { // the overload has outlasted any wait
		a.longest = min(longest, max(6*g.auto.Latency(), 5*time.Millisecond))
	}
	g.waiting.put(&a.waiter)
	return a, nil
}

// longestWait returns how long maxWait and a call's deadline let it wait, and whether that is worth trying.
func (g *bulkhead) longestWait(ctx context.Context, r rank, now time.Time) (longest time.Duration, ok bool) {
	spare, typical := g.need.spare(ctx, now)
	switch deadline, bounded := ctx.Deadline(); {
	case bounded && g.settings.Brief:
		left := deadline.Sub(now)
		spare = min(max(spare, (left-typical)/2), left-left/4)
	case typical == 0:
		return g.maxWait, true
	case g.auto == nil && spare <= typical*time.Duration(g.waiting.ahead(r))/time.Duration(g.settings.Slots):
		return 0, false // an automatic limit may be about to grow
	}
	return min(spare, g.maxWait), spare > 0
}

// patience returns how long a call waits in all. Without a deadline to go by, a brief queue goes by the latency.
func (g *bulkhead) patience(a *applicant) time.Duration {
	if g.settings.Brief && !a.bounded {
		return min(a.longest, g.burstWait())
	}
	return a.longest
}

// look returns how long a call is to sleep before it looks again, or else zero once it has left the queue. An automatic limit can
// grow with time alone, so a call looks now and then, in case no other comes or goes to do that.
func (g *bulkhead) look(ctx context.Context, a *applicant) (sleep time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, patience := g.world.Now(), g.patience(a)
	waited := now.Sub(a.came)
	sleep = patience - waited
	if g.auto != nil {
		g.admitWaiters()
		sleep = min(sleep, max(4*g.auto.Latency(), 100*time.Millisecond))
	}
	if g.settings.Brief && g.waitedLong(a, waited, patience) {
		g.stand(a.rank, now)
	}
	if a.place != nil && sleep > 0 && ctx.Err() == nil {
		return sleep
	}
	g.waiting.remove(&a.waiter)
	a.ticket.Waited = waited
	return 0
}

// waitedLong reports whether a wait speaks of more than a burst.
func (g *bulkhead) waitedLong(a *applicant, waited, patience time.Duration) bool {
	if a.bounded {
		return !a.admitted && waited >= min(patience, g.burstWait())
	}
	// Callers may leave without saying when.
	return waited >= min(patience, max(400*time.Millisecond, g.auto.Latency()))
}

// burstWait is how long a brief queue gives a burst to pass.
//
//go:noinline
func (g *bulkhead) burstWait() time.Duration {
	return min(max(20*g.auto.Latency(), time.Second), g.maxWait)
}

// stands reports whether a priority is under lasting overload. In order, each call would then wait its longest and be served late, so
// the newest is served first.
//
//go:noinline
func (g *bulkhead) stands(r rank, now time.Time) bool {
	return g.settings.Brief && now.Before(g.waiting.standing[r/2].until)
}

func (g *bulkhead) stand(r rank, now time.Time) {
	if !g.settings.Brief {
		return
	}
	standing := &g.waiting.standing[r/2]
	if !g.stands(r, now) {
		standing.since = now
	}
	standing.until = now.Add(g.burstWait())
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
		a := w.owner.(*applicant)
		a.admitted, a.ticket = true, ticket
		g.world.Notify(w.signal)
	}
}

func (g *bulkhead) AtRest(now time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.running == 0 && (g.waiting == nil || !g.stands(rankOf(context.Background(), driver.Call{}), now))
}
