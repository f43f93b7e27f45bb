package engine

import (
	"context"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/fault"
)

// applyForcing puts a new breaker in the state that its key is forced to. It was born so, which is no change to report.
func (k *keyState) applyForcing(n *node) {
	if b, ok := n.gate.(builtin.BreakerGate); ok && k.forcedState() != breaker.Closed {
		b.Force(k.forcedState())(func(driver.Event) {})
	}
}

func (k *keyState) eachBreaker(visit func(index int, b builtin.BreakerGate)) {
	plan, index := k.plan.Load(), 0
	if plan == nil {
		return
	}
	for n := plan.first; n != nil; n = n.next {
		if b, ok := n.outermost().(builtin.BreakerGate); ok {
			visit(index, b)
			index++
		}
	}
}

// BreakerState returns the state that admits least among the breakers of the policy's key. It makes no state.
func (p *Policy) BreakerState() breaker.State {
	f := p.holder.family
	f.mu.RLock()
	defer f.mu.RUnlock()
	now, path, worst := f.world.Now(), event.PathOf(p.key), breaker.Closed
	state, found := f.find(p.key)
	if found && state.plan.Load() != nil {
		state.eachBreaker(func(_ int, b builtin.BreakerGate) { worst = builtin.Worse(worst, b.State(path, now)) })
		return worst
	}
	for _, s := range f.current().steps { // as it would be at its first call
		switch _, isBreaker := s.Settings.(*builtin.BreakerSettings); {
		case !isBreaker:
		case state.forcedState() != breaker.Closed:
			return state.forcedState()
		case s.Shared != "":
			worst = builtin.Worse(worst, f.store.breakerState(s.Shared, path, now))
		}
	}
	return worst
}

// EachBreaker visits the breakers under the policy's key and every key beneath it.
func (p *Policy) EachBreaker(visit func(key event.Key, index int, state breaker.State)) {
	f := p.holder.family
	f.mu.RLock()
	defer f.mu.RUnlock()
	now := f.world.Now()
	if top, found := f.find(p.key); found {
		top.walk(func(k *keyState) {
			k.eachBreaker(func(index int, b builtin.BreakerGate) { visit(k.key, index, b.State(event.PathOf(k.key), now)) })
		})
	}
}

// Force puts the breakers under the policy's key, and under every key beneath it now or later, in a
// forced state. With Closed it resets them, and ends the forcing.
func (p *Policy) Force(to breaker.State) {
	var notices []func()
	f := p.holder.family
	f.mu.Lock()
	top := f.place(p.key)
	top.forced, top.state = top.parent.forcedState() != to, to
	top.walk(func(k *keyState) {
		k.forced = k.forced && k == top
		key := k.key
		k.eachBreaker(func(_ int, b builtin.BreakerGate) {
			if notice := b.Force(to); notice != nil {
				notices = append(notices, func() { notice(func(e event.Event) { f.broadcast(key, e) }) })
			}
		})
		k.prune()
	})
	f.mu.Unlock()
	for _, notice := range notices {
		notice()
	}
}

// forcedState returns the state of the nearest forced key at or above this one. Closed
// means that nothing is forced. The caller holds the lock.
func (k *keyState) forcedState() breaker.State {
	for ; k != nil; k = k.parent {
		if k.forced {
			return k.state
		}
	}
	return breaker.Closed
}

// An overflowBreaker stands in for a CB among the keys that share one state. It counts nothing,
// since one key's failures must not shut out the rest, but it obeys forcing.
type overflowBreaker struct{ family *family }

func (o overflowBreaker) Enter(_ context.Context, call driver.Call) (driver.Ticket, driver.Notice, error) {
	o.family.mu.RLock()
	defer o.family.mu.RUnlock()
	if nearest, _ := o.family.find(event.KeyAt(call.Key)); nearest.forcedState() == breaker.ForcedOpen {
		return driver.Ticket{}, nil, fault.ErrOpen
	}
	return driver.Ticket{}, nil, nil
}

func (overflowBreaker) Leave(driver.Ticket, *driver.Outcome, time.Duration) driver.Notice { return nil }
