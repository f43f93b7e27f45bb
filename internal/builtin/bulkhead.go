package builtin

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/fault"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
)

// Bulkhead is BULKHEAD.
var Bulkhead = &spec.Kind{
	Name: "BULKHEAD", Section: "bulkhead", Summary: "Bounds how many attempts run at once.", Order: 60, Refuses: true,
	Keys: []spec.Key{
		{Name: "maxConcurrent", Form: spec.Count | spec.Required, Min: 1, Max: spec.MaxCount, Example: "10",
			Help: "How many calls may run at once."},
		{Name: "queue", Form: spec.Count, Max: spec.MaxCount, Default: spec.Value{Form: spec.Count}, Example: "20",
			Help: "How many more may wait for a slot."},
		{Name: "maxWait", Form: spec.Duration, Default: spec.Value{Form: spec.Duration, Duration: time.Minute}, Example: "5s",
			Help: "How long each may wait."},
	},
	Resolve: func(s *spec.Step) (spec.Settings, *spec.Error) {
		b := &BulkheadSettings{Slots: s.Value("maxConcurrent").Count, Queue: s.Value("queue").Count}
		if b.Queue > 0 {
			s.MaxDelay = s.Value("maxWait").Duration
		} else if s.Given("maxWait") != nil {
			return nil, s.Conflict("maxWait", "does nothing without a queue; add one, as in queue:10")
		}
		return b, nil
	},
}

// BulkheadSettings are BULKHEAD's. Its maxWait is the step's MaxDelay.
type BulkheadSettings struct{ Slots, Queue int }

// Explain implements spec.Settings.
func (b *BulkheadSettings) Explain(out *spec.Sentences, step *spec.Step, _ spec.Policy) {
	out.Say("Runs at most %s at once.", words.Count(float64(b.Slots), "call", "calls"))
	if b.Queue == 0 {
		out.Say("Refuses the rest.")
		return
	}
	out.Say("Up to %d more wait in order, each for at most %v. The rest are refused.", b.Queue, step.MaxDelay)
	out.Say(refusesLateCalls)
}

const refusesLateCalls = "A call that would start too near its deadline to finish is refused instead."

// NewGate implements Gated.
func (b *BulkheadSettings) NewGate(site Site) driver.Gate {
	return &bulkhead{world: site.World, settings: *b, maxWait: site.Step.MaxDelay}
}

// NextGate implements Gated. A bulkhead is all state, so it goes on with the new settings.
func (b *BulkheadSettings) NextGate(site Site, previous driver.Gate) driver.Gate {
	g := previous.(*bulkhead)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.settings, g.maxWait = *b, site.Step.MaxDelay
	g.admitWaiters()
	return g
}

type bulkhead struct {
	world *seam.World
	need  need

	mu       sync.Mutex
	settings BulkheadSettings
	maxWait  time.Duration
	running  int
	waiting  list.List // of *waiter, first come first
}

type waiter struct {
	signal   seam.Signal
	place    *list.Element
	admitted bool
}

var (
	errNoTime  = errors.New("the call would have too little time left")
	refuseFull = &fault.RejectedError{Err: fault.ErrBulkheadFull}
	refuseLate = fault.Refusal(fault.ErrBulkheadFull, time.Time{}, fault.RefusalDetail{Why: errNoTime})
)

func (g *bulkhead) Enter(ctx context.Context, _ driver.Call) (ticket driver.Ticket, _ driver.Notice, err error) {
	g.mu.Lock()
	if g.running < g.settings.Slots {
		g.running++
		g.mu.Unlock()
		return ticket, nil, nil
	}
	w, patience, err := g.join(ctx)
	g.mu.Unlock()
	if err != nil {
		return ticket, nil, err
	}
	began := g.world.Mark()
	ended := g.world.Wait(ctx, patience, w.signal)
	ticket.Waited = g.world.Since(began)
	switch admitted := g.stopWaiting(w); {
	case !admitted:
		return ticket, nil, refuseFull
	case ended != nil:
		g.release()
		return ticket, nil, refuseFull
	case g.need.exceedsTimeLeft(ctx, g.world):
		g.release()
		return ticket, nil, refuseLate
	}
	return ticket, nil, nil
}

// join takes a place in the queue, and says how long to keep it. The caller holds the lock.
func (g *bulkhead) join(ctx context.Context) (w *waiter, patience time.Duration, err error) {
	if g.waiting.Len() >= g.settings.Queue {
		return nil, 0, refuseFull
	}
	patience = g.maxWait
	if deadline, ok := ctx.Deadline(); ok {
		now := g.world.Now()
		if typical, enough := g.need.estimate(now); enough > 0 {
			spare := deadline.Sub(now) - enough
			if spare <= typical*time.Duration(g.waiting.Len())/time.Duration(g.settings.Slots) {
				return nil, 0, refuseLate
			}
			patience = min(patience, spare)
		}
	}
	w = &waiter{signal: seam.NewSignal()}
	w.place = g.waiting.PushBack(w)
	return w, patience, nil
}

func (g *bulkhead) stopWaiting(w *waiter) (admitted bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waiting.Remove(w.place)
	return w.admitted
}

func (g *bulkhead) Leave(ticket driver.Ticket, failure *driver.Outcome, latency time.Duration) driver.Notice {
	if ticket.Waited > 0 {
		g.need.note(g.world.Now(), failure, latency)
	}
	g.release()
	return nil
}

func (g *bulkhead) release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.running--
	g.admitWaiters()
}

// admitWaiters hands free slots straight to those who wait, so nobody can jump the queue.
func (g *bulkhead) admitWaiters() {
	for g.running < g.settings.Slots && g.waiting.Len() > 0 {
		w := g.waiting.Remove(g.waiting.Front()).(*waiter)
		g.running++
		w.admitted = true
		g.world.Notify(w.signal)
	}
}

func (g *bulkhead) AtRest(time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.running == 0
}
