package sim

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/spec"
)

// A client is one of those who make the scenario's calls.
type client struct {
	policy driver.Engine
	name   string
}

// A caller is one of those calls, with luck of its own.
type caller struct {
	errand
	from   *client
	rng    rand.Rand
	source rand.PCG
	run    func()
}

// callsStayInOneTask reports whether nothing of a call outlives it, so that its caller can serve for another.
func (o *outageTrial) callsStayInOneTask() bool {
	return o.front.to.bare() && !slices.ContainsFunc(o.policy.Steps, func(s *spec.Step) bool { return s.Kind == builtin.Hedge })
}

// start begins a call, in a task of its own.
func (o *outageTrial) start(from *client) {
	c := o.spareCallers.Take()
	if c.run == nil {
		c.rng = *rand.New(&c.source)
		c.luck, c.run = &c.rng, func() { o.call(c) }
	}
	c.from, c.client = from, from.name
	o.inFlight++
	o.clock.Go(c.run)
}

func (o *outageTrial) call(c *caller) {
	began, ctx := o.clock.Elapsed(), o.ctx
	if o.Load.Patience > 0 {
		ctx = o.withPatience()
		defer ctx.End()
	}
	o.result.Calls++
	o.second().Offered++
	c.source.Seed(o.luck.Uint64(), o.luck.Uint64())
	err := o.front.call(ctx, c.from.policy, &c.errand)
	if second, took := o.second(), o.clock.Elapsed()-began; err != nil {
		second.failed++
		o.noteFailure()
	} else {
		o.result.Succeeded++
		second.Goodput++
		second.slowness += math.Log1p(took.Seconds() * 1000)
		if !o.calm {
			o.latencies = append(o.latencies, took)
		}
	}
	if o.reusesCallers {
		o.spareCallers.Put(c)
	}
	if o.inFlight--; o.inFlight == 0 && o.arrived {
		o.ctx.End()
	}
}
