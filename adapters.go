package rebound

import (
	"context"

	"github.com/rebound-go/rebound/internal/adapter"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
)

func init() {
	adapter.Of = func(policy any) adapter.Engine { return (*engine)(policy.(*Policy)) }
}

// engine is a Policy as adapters see it.
type engine Policy

func (e *engine) Steps() spec.Policy { return e.family.current().steps }
func (e *engine) World() *seam.World { return &e.opts.world }

func (e *engine) Call(ctx context.Context, request adapter.Call, mode adapter.Mode) adapter.Outcome {
	c := call{family: e.family, opts: e.opts, key: e.key, guest: guest{Call: request, mode: mode}}
	if e.opts.observers != nil || e.opts.onRetry != nil || e.family.current().stateful {
		if name := request.Key(); name != "" {
			c.key = c.key.child(name)
		}
	}
	returned := false
	defer func() {
		if !returned { // a hook panicked
			c.guest.discard()
		}
	}()
	var err error
	if !c.start(ctx, nil) {
		err = c.finish(ctx)
	}
	returned = true
	return adapter.Outcome{Value: c.guest.value, Err: err, Interrupted: c.interrupted}
}

// A guest is an adapter's call, with the value of its latest attempt.
type guest struct {
	adapter.Call
	mode   adapter.Mode
	value  any
	status int
	open   bool // the value has not been discarded
}

func (g *guest) attempt(ctx context.Context, n int, def *definition) (*adapter.Verdict, error) {
	result := g.Attempt(ctx, adapter.Attempt{N: n, Timeout: def.timeout, Idle: def.idle, Steps: def.steps})
	g.value, g.status, g.open = result.Value, result.Status, result.Value != nil
	return result.Verdict, result.Err
}

// hold keeps what a step holds until the latest value comes to its end.
func (g *guest) hold(release func()) {
	g.Hold(g.value, release)
}

func (g *guest) discard() {
	if g.open {
		g.open = false
		g.Discard(g.value)
	}
}
