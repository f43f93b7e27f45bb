package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/fault"
	"github.com/rebound-go/rebound/internal/spec"
)

// applyForcing puts a new breaker in the state that its key is forced to. It was born so, which is no change to report.
func (k *keyState) applyForcing(n *node) {
	if b, ok := n.gate.(builtin.BreakerGate); ok && k.forcedState() != breaker.Closed {
		if notice := b.Force(k.forcedState()); notice != nil {
			notice(func(driver.Event) {})
		}
	}
}

// underForce returns the state that a step's breaker is held in, or Closed. Forcing a key overrides the line's force.
func underForce(step *spec.Step, forced breaker.State) breaker.State {
	return cmp.Or(forced, builtin.BreakerOf(step).Initial)
}

func (p *plan) eachBreaker(visit func(index int, step *spec.Step, b builtin.BreakerGate)) {
	if p == nil {
		return
	}
	index := 0
	for n := p.first; n != nil; n = n.next {
		if b, ok := n.outermost().(builtin.BreakerGate); ok {
			visit(index, n.step, b)
			index++
		}
	}
}

// BreakerState returns the state that admits least among the breakers of the policy's key or, if those have had no
// calls, among all beneath it too. It makes no state.
func (p *Policy) BreakerState() breaker.State {
	f := p.holder.family
	f.mu.RLock()
	top, found := f.find(p.key)
	all := []sighting{{keyState: top, key: p.key, forced: top.forcedState()}}
	if found {
		all[0].plan = top.plan.Load()
	}
	if _, used, _ := f.ownState(all[0], f.world.Now()); found && !used {
		all = top.sight(p.key)
	}
	f.mu.RUnlock()
	return f.breakerStates(all, f.world.Now())[len(all)-1]
}

// enforcedState returns the state that a key's next call would meet, and so passes over shadows.
func (f *family) enforcedState(key event.Key) (worst breaker.State) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	now := f.world.Now()
	state, found := f.find(key)
	if !found || state.plan.Load() == nil {
		return f.stateAtBirth(key, state.forcedState(), now, false)
	}
	state.plan.Load().eachBreaker(func(_ int, step *spec.Step, b builtin.BreakerGate) {
		if !step.Shadow {
			worst = builtin.Worse(worst, b.State(event.PathOf(key), now))
		}
	})
	return worst
}

// stateAtBirth returns the worst state that a key's breakers would have at its first call.
func (f *family) stateAtBirth(key event.Key, forced breaker.State, now time.Time, withShadows bool) (worst breaker.State) {
	for _, s := range f.current().steps {
		switch _, isBreaker := s.Settings.(*builtin.BreakerSettings); {
		case !isBreaker, s.Shadow && !withShadows:
		case underForce(s, forced) != breaker.Closed:
			worst = builtin.Worse(worst, underForce(s, forced))
		case s.Shared != "":
			worst = builtin.Worse(worst, f.store.breakerState(s.Shared, event.PathOf(key), now))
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
			k.plan.Load().eachBreaker(func(index int, _ *spec.Step, b builtin.BreakerGate) {
				visit(k.key, index, b.State(event.PathOf(k.key), now))
			})
		})
	}
}

// Force puts the breakers under the policy's key, and under every key beneath it now or later, in a
// forced state. With Closed it resets them, and ends the forcing.
func (p *Policy) Force(to breaker.State) {
	f := p.holder.family
	f.force(to, func() *keyState { return f.place(p.key) })
}

// ForceWhere is Force for the keys that match, as a snapshot gives them. For cannot lead back to those, since a long one is abridged.
func (p *Policy) ForceWhere(to breaker.State, matches func(key event.Key, host string) bool) {
	f := p.holder.family
	for _, s := range p.sightAll() {
		if !s.overflow && matches(s.key, s.host()) {
			f.force(to, func() *keyState { return f.restore(s.keyState) })
		}
	}
}

// restore returns the place in the tree of a key that was sighted, and may have been forgotten since. The caller holds the lock.
func (f *family) restore(k *keyState) *keyState {
	if k.parent == nil {
		return k
	}
	parent := f.restore(k.parent)
	if parent.children[k.name] == nil {
		if parent.children == nil {
			parent.children = map[string]*keyState{}
		}
		parent.children[k.name] = &keyState{parent: parent, name: k.name, key: k.key}
		parent.children[k.name].isHost.Store(k.isHost.Load())
	}
	return parent.children[k.name]
}

// force calls find under the lock.
func (f *family) force(to breaker.State, find func() *keyState) {
	var notices []func()
	f.mu.Lock()
	top := find()
	top.forced, top.state = top.parent.forcedState() != to, to
	top.walk(func(k *keyState) {
		k.forced = k.forced && k == top
		k.plan.Load().eachBreaker(func(_ int, step *spec.Step, b builtin.BreakerGate) {
			notices = f.hold(notices, k.key, b.Force(underForce(step, to)))
		})
		k.prune()
	})
	f.mu.Unlock()
	for _, notice := range notices {
		notice()
	}
}

// hold keeps a notice of a change that no call caused, to be given once the lock is released.
func (f *family) hold(held []func(), key event.Key, notice driver.Notice) []func() {
	if notice == nil {
		return held
	}
	return append(held, func() { notice(func(e event.Event) { f.broadcast(key, e) }) })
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
type overflowBreaker struct {
	family *family
	step   *spec.Step
}

func (o overflowBreaker) Enter(_ context.Context, call driver.Call) (driver.Ticket, driver.Notice, error) {
	o.family.mu.RLock()
	defer o.family.mu.RUnlock()
	if nearest, _ := o.family.find(event.KeyAt(call.Key)); underForce(o.step, nearest.forcedState()) == breaker.ForcedOpen {
		return driver.Ticket{}, nil, fault.ErrOpen
	}
	return driver.Ticket{}, nil, nil
}

func (overflowBreaker) Leave(driver.Ticket, *driver.Outcome, time.Duration) driver.Notice { return nil }
