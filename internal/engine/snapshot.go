package engine

import (
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/spec"
)

// A sighting is what is copied of a key under the family's lock, so that reading many keys holds up no call.
type sighting struct {
	*keyState
	plan   *plan // nil if it only lies above others, or is only forced
	key    event.Key
	forced breaker.State
}

// sight returns a key and all beneath it, those beneath first. The caller holds the lock.
func (k *keyState) sight(key event.Key) (all []sighting) {
	var visit func(k *keyState, key event.Key, forced breaker.State)
	visit = func(k *keyState, key event.Key, forced breaker.State) {
		if k.forced {
			forced = k.state
		}
		for _, child := range k.children {
			childKey := child.key
			if child.plan.Load() == nil {
				childKey = event.Child(key, child.name)
			}
			visit(child, childKey, forced)
		}
		all = append(all, sighting{k, k.plan.Load(), key, forced})
	}
	visit(k, key, k.forcedState())
	return all
}

// breakerStates returns, for each of some sightings, what BreakerState says of it.
func (f *family) breakerStates(all []sighting, now time.Time) []breaker.State {
	states, beneath := make([]breaker.State, len(all)), map[*keyState]breaker.State{}
	for i, s := range all {
		own, used, stale := f.ownState(s, now)
		if states[i] = own; !used {
			states[i] = builtin.Worse(own, beneath[s.keyState])
		}
		worst := beneath[s.keyState]
		if own != breaker.ForcedClosed && !stale {
			worst = builtin.Worse(worst, own)
		}
		if worst != breaker.Closed {
			beneath[s.parent] = builtin.Worse(beneath[s.parent], worst)
		}
	}
	return states
}

// ownState returns the worst state of a key's own breakers, whether they have had calls, and whether
// they are half-open only because no call has come for long.
func (f *family) ownState(s sighting, now time.Time) (worst breaker.State, used, stale bool) {
	if s.plan == nil {
		return f.stateAtBirth(s.key, s.forced, now, true), false, false
	}
	stale = true
	s.plan.eachBreaker(func(_ int, _ *spec.Step, b builtin.BreakerGate) {
		worst, used, stale = builtin.Worse(worst, b.State(event.PathOf(s.key), now)), used || b.Used(), stale && b.AtRest(now)
	})
	return worst, used, stale && worst == breaker.HalfOpen
}

// Snapshot returns the state under the policy's key and every key beneath it, its own first.
func (p *Policy) Snapshot() []driver.Snapshot {
	f := p.holder.family
	var all []sighting
	f.mu.RLock()
	if top, found := f.find(p.key); found {
		all = top.sight(p.key)
	}
	if f.overflow != nil && event.IsRoot(p.key) {
		all = append([]sighting{{keyState: f.overflow, plan: f.overflow.plan.Load()}}, all...)
	}
	f.mu.RUnlock()

	now, texts := f.world.Now(), map[*spec.Step]string{}
	states, list := f.breakerStates(all, now), make([]driver.Snapshot, len(all))
	for i, s := range all {
		into := &list[len(all)-1-i]
		*into = driver.Snapshot{Key: s.key, Overflow: s.overflow, State: states[i], Forced: s.forced}
		if s.isHost.Load() {
			into.Host = s.name
		}
		if s.plan != nil {
			s.plan.inspect(into, texts, now)
		}
	}
	return list
}

func (p *plan) inspect(into *driver.Snapshot, texts map[*spec.Step]string, now time.Time) {
	for n := p.first; n != nil; n = n.next {
		if texts[n.step] == "" {
			texts[n.step] = n.step.String()
		}
		if gate, ok := n.outermost().(builtin.Inspector); ok {
			gate.Inspect(into, texts[n.step], event.PathOf(into.Key), now)
		}
		if n.budget != nil {
			into.Budgets = append(into.Budgets, n.budget.snapshot(texts[n.step], now))
		}
	}
}

func (b *budget) snapshot(step string, now time.Time) driver.BudgetSnapshot {
	b.mu.Lock()
	defer b.mu.Unlock()
	spent := max(b.spent-max(now.Sub(b.asOf), 0), 0)
	return driver.BudgetSnapshot{Step: step, Left: float64(b.size-spent) / float64(retryCost), Size: int(b.size / retryCost)}
}
