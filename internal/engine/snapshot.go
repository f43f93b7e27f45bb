package engine

import (
	"slices"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/spec"
)

// keysAtOnce is how many keys are read in one hold of the lock. A new key waits for the lock, and all calls wait behind that.
const keysAtOnce = 256

// A sighting is what is copied of a key under the family's lock, so that reading many keys holds up no call.
type sighting struct {
	*keyState
	plan   *plan // nil if it only lies above others, or is only forced
	key    event.Key
	forced breaker.State
}

// sight returns a key and all beneath it, those beneath first. The caller holds the lock.
func (k *keyState) sight(key event.Key) []sighting {
	return slices.Concat(k.sightInBatches(key, func() {})...)
}

// sightInBatches is sight with a pause after each batch, in which the lock may be let go.
func (k *keyState) sightInBatches(key event.Key, pause func()) [][]sighting {
	var batches [][]sighting // one slice would be copied, under the lock, each time that it grew
	var batch []sighting
	var visit func(k *keyState, key event.Key, forced breaker.State)
	visit = func(k *keyState, key event.Key, forced breaker.State) {
		if k.forced {
			forced = k.state
		}
		for _, child := range k.children {
			childKey := child.key
			if event.IsRoot(childKey) { // it has never had state
				childKey = event.Child(key, child.name)
			}
			visit(child, childKey, forced)
		}
		batch = append(batch, sighting{k, k.plan.Load(), key, forced})
		if len(batch) == keysAtOnce {
			batches, batch = append(batches, batch), make([]sighting, 0, keysAtOnce)
			pause()
		}
	}
	visit(k, key, k.forcedState())
	return append(batches, batch)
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
		state, atRest := builtin.Glance(b, event.PathOf(s.key), now)
		worst, used, stale = builtin.Worse(worst, state), used || b.Used(), stale && atRest
	})
	return worst, used, stale && worst == breaker.HalfOpen
}

// sightAll returns the policy's key and all beneath it, those beneath first. A key that comes or goes meanwhile may be missed.
func (p *Policy) sightAll() []sighting {
	f := p.holder.family
	var batches [][]sighting
	f.mu.RLock()
	if f.overflow != nil && event.IsRoot(p.key) {
		batches = [][]sighting{{{keyState: f.overflow, plan: f.overflow.plan.Load()}}}
	}
	if top, found := f.find(p.key); found {
		batches = append(batches, top.sightInBatches(p.key, func() {
			f.mu.RUnlock()
			f.mu.RLock()
		})...)
	}
	f.mu.RUnlock()
	return slices.Concat(batches...)
}

func (s sighting) host() string {
	if s.isHost.Load() {
		return s.name
	}
	return ""
}

// Snapshot returns the state under the policy's key and every key beneath it, its own first.
func (p *Policy) Snapshot() []driver.Snapshot {
	list := []driver.Snapshot{}
	p.EachSnapshot(func(s *driver.Snapshot) {
		list = append(list, *s)
		*s = driver.Snapshot{}
	})
	return list
}

// EachSnapshot visits what Snapshot returns, with no lock held. It reuses the lists that visit leaves in the snapshot.
func (p *Policy) EachSnapshot(visit func(*driver.Snapshot)) {
	f, all := p.holder.family, p.sightAll()
	now, texts := f.world.Now(), map[*spec.Step]string{}
	states := f.breakerStates(all, now)
	var into driver.Snapshot
	for i, s := range slices.Backward(all) {
		into = driver.Snapshot{
			Key: s.key, Host: s.host(), Overflow: s.overflow, State: states[i], Forced: s.forced,
			Breakers: into.Breakers[:0], Limiters: into.Limiters[:0], Bulkheads: into.Bulkheads[:0], Budgets: into.Budgets[:0],
		}
		if s.plan != nil {
			s.plan.inspect(&into, texts, now)
		}
		visit(&into)
	}
}

// Place returns a value that is equal for the policies that share their state, and the policy's key within that.
func (p *Policy) Place() (state any, key event.Key) { return p.holder.family, p.key }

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
