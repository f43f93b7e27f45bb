package rebound

import (
	"context"

	"github.com/rebound-go/rebound/internal/adapter"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
)

func init() {
	adapter.Of = func(policy any) adapter.Engine { return (*engine)(policy.(*Policy)) }
	adapter.StoreOnly = func(opts any) any {
		o, _ := newOptions(opts.([]Option))
		return WithStore(o.store)
	}
}

// engine is a Policy as adapters see it.
type engine Policy

func (e *engine) Steps() spec.Policy { return e.family.current().Steps }
func (e *engine) World() *seam.World { return &e.opts.world }

func (e *engine) Define(steps spec.Policy) (func(), error) { return (*Policy)(e).redefine(steps) }

func (e *engine) Accepts(steps spec.Policy) error {
	e.family.mu.RLock()
	defer e.family.mu.RUnlock()
	return e.family.accepts(steps)
}

func (e *engine) Serve() error {
	f := e.family
	if f.serves.Load() {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	err := fitToServe(f.current().Steps)
	f.serves.Store(err == nil)
	return err
}

func (e *engine) With(opts any) (any, error) {
	o, err := newOptions(opts.([]Option))
	if err == nil {
		err = e.family.join(o)
	}
	if err != nil {
		return nil, err
	}
	return &Policy{e.family, o, e.key}, nil
}

func (e *engine) Call(ctx context.Context, a adapter.Adapter, request any, mode adapter.Mode) (any, bool, error) {
	if err := ctx.Err(); err != nil {
		return nil, true, err
	}
	var c call
	plan := e.family.root.plan.Load()
	c.begin((*Policy)(e), plan)
	c.guest.Adapter, c.guest.request, c.guest.mode = a, request, mode
	if plan.stateful || e.opts.observers != nil || e.opts.onRetry != nil {
		if name := a.Key(request); name != "" {
			c.key = c.key.child(name)
		}
	}
	returned := false
	defer func() {
		if !returned { // a hook panicked
			c.guest.discard()
		}
	}()
	err := c.complete(ctx, plan, nil)
	returned = true
	return c.guest.value, c.interrupted, err
}

// A guest is an adapter's call, with the value of its latest attempt.
type guest struct {
	adapter.Adapter
	request any
	mode    adapter.Mode
	value   any
	status  int
	slots   *claim // of the BULKHEAD steps that the call is inside
	open    bool   // the value has not been discarded
}

func (g *guest) attempt(ctx context.Context, rules *adapter.Rules) (*adapter.Verdict, error) {
	var verdict *adapter.Verdict
	g.value, g.status, verdict = g.Attempt(ctx, g.request, rules)
	switch g.open = g.value != nil; {
	case verdict == nil:
		return nil, nil
	case verdict.Retry == nil:
		return nil, verdict.Err
	}
	return verdict, verdict.Err
}

// hold keeps what a step holds until the latest value comes to its end.
func (g *guest) hold(release func()) {
	if g.open {
		g.Hold(g.value, release)
	} else {
		release()
	}
}

func (g *guest) discard() {
	if g.open {
		g.open = false
		g.Discard(g.request, g.value)
	}
}
