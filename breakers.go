package rebound

import (
	"context"
	"strings"
	"time"

	"github.com/rebound-go/rebound/breaker"
)

// A BreakerStatus is the state of one CB step under one key.
type BreakerStatus struct {
	Key   Key
	Index int // which of the policy's CB steps, from 0
	State breaker.State
}

// BreakerState returns the state of the policy's breaker, under its own key. Of
// several CB steps it gives the one that admits least, and with none, Closed.
func (p *Policy) BreakerState() breaker.State {
	f := p.family
	f.mu.RLock()
	defer f.mu.RUnlock()
	state := &f.root
	if p.key != (Key{}) {
		state = f.keys[p.key]
	}
	now, worst := p.opts.world.Now(), breaker.Closed
	if state == nil { // as it would be at its first call
		state = &keyState{key: p.key}
		f.replan(state, f.current(), now)
	}
	state.eachBreaker(func(_ int, b *step) {
		if s := b.breakerState(now); worst == breaker.Closed || s == breaker.Open {
			worst = s
		}
	})
	return worst
}

// Breakers lists the breakers under the policy's key and every key beneath it,
// in no particular order.
func (p *Policy) Breakers() []BreakerStatus {
	var list []BreakerStatus
	now := p.opts.world.Now()
	p.family.mu.RLock()
	defer p.family.mu.RUnlock()
	p.family.beneath(p.key, func(state *keyState) {
		state.eachBreaker(func(index int, s *step) {
			list = append(list, BreakerStatus{state.key, index, s.breakerState(now)})
		})
	})
	return list
}

// ForceOpen makes the policy's breakers refuse every call, under its key and
// every key beneath it, present and future, until ResetBreaker. It acts through
// CB steps: a policy that has none refuses nothing.
func (p *Policy) ForceOpen() { p.force(breaker.ForcedOpen) }

// ForceClosed is like ForceOpen, but admits every call.
func (p *Policy) ForceClosed() { p.force(breaker.ForcedClosed) }

// ResetBreaker closes the policy's breakers, under its key and every key beneath
// it, forgets what they counted, and ends any forcing. A shared breaker closes
// in the whole fleet, whereas forcing acts on this process alone.
func (p *Policy) ResetBreaker() { p.force(breaker.Closed) }

func (p *Policy) force(to breaker.State) {
	var announcements []func()
	f, path := p.family, p.key.path()
	f.mu.Lock()
	for rule := range f.rules {
		if strings.HasPrefix(rule, path) {
			delete(f.rules, rule)
		}
	}
	if f.ruleFor(p.key) != to {
		if f.rules == nil {
			f.rules = map[string]breaker.State{}
		}
		f.rules[path] = to
	}
	f.beneath(p.key, func(state *keyState) {
		state.eachBreaker(func(_ int, s *step) {
			if s.remote != nil && to == breaker.Closed {
				s.remote.circuit.Reset()
			}
			b := s.circuit
			if change := b.force(to); change.Happened() {
				announcements = append(announcements, func() {
					b.announce(context.Background(), p.opts, Event{Key: state.key}, change)
				})
			}
		})
	})
	f.mu.Unlock()
	for _, announce := range announcements {
		announce()
	}
}

func (b *circuit) force(to breaker.State) breaker.Change {
	switch to {
	case breaker.ForcedOpen:
		return b.ForceOpen()
	case breaker.ForcedClosed:
		return b.ForceClosed()
	default:
		return b.Reset()
	}
}

func (f *family) forcedState(key Key) breaker.State {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.ruleFor(key)
}

// ruleFor returns the state that the nearest forced key at or above this one
// dictates. Closed means that nothing is forced. The caller holds the lock.
func (f *family) ruleFor(key Key) breaker.State {
	if len(f.rules) == 0 {
		return breaker.Closed
	}
	for path := key.path(); path != ""; path = path[:strings.LastIndexByte(path[:len(path)-1], '/')+1] {
		if state, ok := f.rules[path]; ok {
			return state
		}
	}
	return breaker.Closed
}

// beneath visits the state of a key and of every key beneath it. The caller
// holds the lock.
func (f *family) beneath(key Key, visit func(*keyState)) {
	if key == (Key{}) {
		visit(&f.root)
	}
	path := key.path()
	for _, state := range f.ring {
		if state.key == key || strings.HasPrefix(state.key.parent, path) {
			visit(state)
		}
	}
}

func (k *keyState) eachBreaker(visit func(index int, s *step)) {
	index, chain := 0, k.plan.Load().chain
	for i := range chain {
		if chain[i].circuit != nil {
			visit(index, &chain[i])
			index++
		}
	}
}

func (s *step) breakerState(now time.Time) breaker.State {
	if s.remote != nil {
		return s.remote.circuit.State(now)
	}
	return s.circuit.State(now)
}
