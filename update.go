package rebound

import (
	"context"
	"errors"
	"weak"

	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
)

// Update replaces the definition, for the policy and all its keys. On an error
// nothing changes.
//
// Steps keep their state, with the new settings applied: an open breaker stays
// open. Unchanged steps are matched first, and the rest by kind and order.
// Running calls finish on the old definition, except that RETRY(forever) takes up
// the new one at its next attempt.
func (p *Policy) Update(line string) error {
	steps, err := parse(line)
	if err != nil {
		return err
	}
	announce, err := p.redefine(steps)
	announce()
	return err
}

func (p *Policy) redefine(steps spec.Policy) (announce func(), err error) {
	f := p.family
	var listeners []weak.Pointer[options]
	changed, err := f.define(steps, &p.opts.world)
	if changed {
		f.mu.RLock()
		listeners = f.listeners
		f.mu.RUnlock()
	}
	return func() {
		for _, listener := range listeners {
			if opts := listener.Value(); opts != nil {
				opts.emit(context.Background(), Event{Kind: EventUpdate, Line: steps.String()})
			}
		}
	}, err
}

// accepts returns why a definition cannot be installed. The caller holds the lock.
func (f *family) accepts(steps spec.Policy) (err error) {
	if f.store == nil {
		err = needsNoStore(steps)
	}
	if err == nil && f.serves.Load() {
		err = fitToServe(steps)
	}
	return err
}

func fitToServe(steps spec.Policy) error {
	for _, s := range steps {
		if s.Kind == spec.Retry || s.Kind == spec.Hedge {
			return errors.New("rebound: " + s.Kind.String() + " cannot guard a server, where it would run a handler twice; remove it")
		}
	}
	return nil
}

// join adds a set of options to the family. A profile has one for each time that
// it was asked for, so they are held weakly, and dropped as the list grows.
func (f *family) join(o *options) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.store == nil {
		f.store = o.store
	} else if o.store != nil && o.store != f.store {
		return errors.New("rebound: this profile already has another store")
	}
	if o.maxKeys != defaultMaxKeys {
		f.maxKeys = o.maxKeys
	}
	if o.observers == nil {
		return nil
	}
	if len(f.listeners) == cap(f.listeners) {
		var live []weak.Pointer[options]
		for _, listener := range f.listeners {
			if listener.Value() != nil {
				live = append(live, listener)
			}
		}
		f.listeners = append(make([]weak.Pointer[options], 0, 2*len(live)+1), live...)
	}
	f.listeners = append(f.listeners, weak.Make(o))
	return nil
}

// define installs a definition, and reports whether it differs from the last.
func (f *family) define(steps spec.Policy, world *seam.World) (changed bool, err error) {
	now := world.Now()
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.accepts(steps); err != nil {
		return false, err
	}
	old := &definition{}
	if plan := f.root.plan.Load(); plan == nil {
		f.born = now
	} else if old = plan.definition; old.Steps.String() == steps.String() {
		return false, nil
	}
	def := newDefinition(steps, f.identify(old, steps))
	for _, state := range f.ring {
		f.replan(state, def, now)
	}
	if f.overflow != nil {
		f.replan(f.overflow, def, now)
	}
	f.replan(&f.root, def, now)
	return true, nil
}

// identify gives each step the id of the old step that it continues, or a new one.
func (f *family) identify(old *definition, steps spec.Policy) []int {
	ids, taken := make([]int, len(steps)), make([]bool, len(old.Steps))
	for _, exact := range [...]bool{true, false} {
		for i, s := range steps {
			for j, was := range old.Steps {
				if ids[i] == 0 && !taken[j] && s.Kind == was.Kind && (!exact || s.String() == was.String()) {
					ids[i], taken[j] = old.ids[j], true
				}
			}
		}
	}
	for i := range ids {
		if ids[i] == 0 {
			f.lastID++
			ids[i] = f.lastID
		}
	}
	return ids
}

// takeUpUpdate moves a RETRY(forever) loop to the current definition. The call is
// still inside the steps that it passed on its way in, so those stay as they
// were and are not entered again.
func (c *call) takeUpUpdate(r *retrier) {
	next := c.state.plan.Load()
	if next == r.plan {
		return
	}
	if r.passed == nil {
		r.passed = r.plan.chain[:find(r.plan.chain, r.id)]
	}
	at := find(next.chain, r.id)
	if at >= 0 {
		r.step = &next.chain[at]
	} else { // the step is gone: the next attempt is this loop's last
		last := *r.Step
		last.Attempts, last.ResetAfter = 1, 0
		r.step = &step{Step: &last, plan: next}
	}
	c.def, r.inner = next.definition, nil
	for _, s := range next.chain[at+1:] {
		if find(r.passed, s.id) < 0 {
			r.inner = append(r.inner, s)
		}
	}
}
