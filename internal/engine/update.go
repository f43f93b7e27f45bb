package engine

import (
	"cmp"
	"errors"
	"slices"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/spec"
)

// Define replaces the definition, for the policy and all its keys. On an error nothing changes. It
// leaves the hooks to be called by announce, once the caller holds no lock.
func (p *Policy) Define(steps spec.Policy) (announce func(), err error) {
	f := p.holder.family
	notices, err := f.define(steps)
	return func() {
		for _, notice := range notices {
			notice()
		}
	}, err
}

// Accepts returns the error that Define would.
func (p *Policy) Accepts(steps spec.Policy) error {
	f := p.holder.family
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.accepts(steps, f.serving)
}

// Serve implements driver.Engine.
func (p *Policy) Serve() error {
	f := p.holder.family
	if f.serves.Load() {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.accepts(f.current().steps, true); err != nil {
		return err
	}
	f.serving = true
	f.replanAll(f.current())
	f.serves.Store(true)
	return nil
}

// accepts returns why a definition cannot be installed. The caller holds the lock.
func (f *family) accepts(steps spec.Policy, serving bool) error {
	if err := CanServe(steps); serving && err != nil {
		return err
	}
	return f.canRun(steps)
}

// CanServe returns why a definition cannot guard a server.
func CanServe(steps spec.Policy) error {
	for _, s := range steps {
		if s.Kind.Repeats || s.NoServer != "" {
			return errors.New("rebound: " + s.Kind.Name + " " + cmp.Or(s.NoServer, "cannot guard a server, where it would run a handler twice; remove it"))
		}
	}
	return nil
}

// define installs a definition, and returns the events to report, which are none if it is the same as the last.
func (f *family) define(steps spec.Policy) (notices []func(), err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.accepts(steps, f.serving); err != nil {
		return nil, err
	}
	old := f.current()
	if slices.EqualFunc(old.steps, steps, (*spec.Step).Equal) {
		return nil, nil
	}
	def := newDefinition(steps, identify(old, steps))
	def.moveLoop = moveLoop
	f.replanAll(def)
	notices = append(notices, func() { f.broadcast(event.Key{}, event.Event{Kind: event.Update, Line: steps.String()}) })
	for i, s := range steps {
		if was := slices.Index(old.identities, def.identities[i]); was >= 0 && builtin.BreakerOf(old.steps[was]).Initial != builtin.BreakerOf(s).Initial {
			notices = f.throwSwitch(notices, s)
		}
	}
	return notices, nil
}

// throwSwitch applies a step's new force to its breakers, under every key that is not itself forced.
func (f *family) throwSwitch(notices []func(), changed *spec.Step) []func() {
	f.root.walk(func(k *keyState) {
		k.plan.Load().eachBreaker(func(_ int, step *spec.Step, b builtin.BreakerGate) {
			if step == changed && k.forcedState() == breaker.Closed {
				notices = f.hold(notices, k.key, b.Force(builtin.BreakerOf(step).Initial))
			}
		})
	})
	return notices
}

func (f *family) replanAll(def *definition) {
	for _, state := range f.ring {
		f.replan(state, def)
	}
	if f.overflow != nil {
		f.replan(f.overflow, def)
	}
	f.replan(&f.root, def)
}

// replan gives a key a plan for a definition. Steps that it had before keep their state.
// The caller holds the lock.
func (f *family) replan(k *keyState, def *definition) {
	var before *node
	if old := k.plan.Load(); old != nil {
		before = old.first
	}
	k.plan.Store(f.newPlan(k, def, func(n *node) {
		_, isBreaker := n.step.Settings.(*builtin.BreakerSettings)
		old := before.find(n.identity)
		switch {
		case isBreaker && k.overflow:
			n.gate, n.keyPath = overflowBreaker{f, n.step}, event.PathOf
			return
		case old != nil:
			f.carryOver(old, n)
		default:
			f.equip(n)
			k.applyForcing(n)
		}
		if keeper, ok := n.gate.(builtin.ClientKeeper); ok && f.serving {
			n.onServer, n.keyPath = keeper.ForServer(n.onServer), event.PathOf
		}
	}))
}

// carryOver gives a node the state of the one that it continues.
func (f *family) carryOver(old, n *node) {
	n.local, n.shared, n.onServer, n.budget, n.latency = old.local, old.shared, old.onServer, old.budget, old.latency
	if settings, ok := n.step.Settings.(builtin.Gated); ok && !n.step.Equal(old.step) {
		n.local = settings.NextGate(f.siteOf(n), old.local)
	}
	f.equip(n)
}

// identify gives each step the identity of the old step that it continues, or nil. Unchanged
// steps are matched first, and the rest by kind and order.
func identify(old *definition, steps spec.Policy) []*identity {
	identities, taken := make([]*identity, len(steps)), make([]bool, len(old.steps))
	for _, exact := range [...]bool{true, false} {
		for i, s := range steps {
			for j, was := range old.steps {
				if identities[i] == nil && !taken[j] && s.Kind.Name == was.Kind.Name && (!exact || s.Equal(was)) {
					identities[i], taken[j] = old.identities[j], true
				}
			}
		}
	}
	return identities
}

// A loopPlace is where a RETRY loop stands in a plan.
type loopPlace struct {
	*node
	inner  *node
	passed []*identity // the steps outside, once the definition has changed
}

// moveLoop moves a RETRY(forever) loop to the current plan, if that is a new one. The call is still inside the
// steps that it passed on its way in, so those stay as they were and are not entered again.
func moveLoop(l loopPlace, next *plan) loopPlace {
	if l.plan.grouped {
		next = next.split().shared
	}
	if next.definition == l.plan.definition {
		return l
	}
	if l.passed == nil {
		l.passed = []*identity{}
		for n := l.plan.first; n != nil && n.identity != l.identity; n = n.next {
			l.passed = append(l.passed, n.identity)
		}
	}
	rest := next.first
	if same := next.first.find(l.identity); same != nil {
		l.node, rest = same, same.next
	} else { // the step is gone: the next attempt is this loop's last
		last := *l.retry
		last.Attempts, last.ResetAfter = 1, 0
		l.node = &node{plan: next, step: l.step, retry: &last}
	}
	link := &l.inner
	for ; rest != nil; rest = rest.next {
		if !slices.Contains(l.passed, rest.identity) {
			*link = new(*rest)
			link = &(*link).next
		}
	}
	*link = nil
	return l
}
