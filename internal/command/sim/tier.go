package sim

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/engine"
	"github.com/rebound-go/rebound/internal/fault"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/status"
)

// A tier is one service of the chain. The last is the server, and each of the others only calls the next.
// It is its guard's adapter, and does what the HTTP middleware does.
type tier struct {
	*outageTrial
	guard    driver.Engine // nil if it has none
	hasSlots bool          // the guard has a BULKHEAD

	// These are nil in the last.
	next   *link
	client driver.Engine
}

// A visit is one request to a tier.
type visit struct {
	*errand
	server   driver.Server
	hop      driver.Hop
	handled  bool // the guard let it in
	reply    reply
	answered seam.Signal
}

// chain builds the tiers, each with state of its own, and returns the link to the first.
func (o *outageTrial) chain(jitter *rand.Rand) (next *link) {
	for range o.Tiers {
		t := &tier{outageTrial: o, next: next}
		if next != nil {
			t.client = o.newEngine(o.policy.Steps, 1, jitter)
		}
		if steps := o.policy.guard; steps != nil {
			t.guard = o.newEngine(steps, engine.DefaultMaxKeys, jitter)
			_ = t.guard.Serve() // ParseGuard has checked the steps
			t.hasSlots = slices.ContainsFunc(steps, func(s *spec.Step) bool { return s.Kind == builtin.Bulkhead })
		}
		next = &link{outageTrial: o, to: t}
	}
	next.first = true
	return next
}

func (t *tier) last() bool { return t.next == nil }

// bare reports whether nothing stands between a caller and the server's workers.
func (t *tier) bare() bool { return t.last() && t.guard == nil }

// receive answers a request.
func (t *tier) receive(ctx context.Context, v *visit) {
	if t.guard == nil {
		t.answer(v, t.handle(ctx, v))
		return
	}
	v.server.Client = v.client
	_, _, err := t.guard.Call(ctx, t, v, driver.Mode{Server: &v.server})
	if v.handled {
		return
	}
	if errors.Is(err, fault.ErrInjected) { // if Fake has not answered, a time limit ended the delay
		t.answer(v, reply{code: statusUnavailable})
		return
	}
	t.result.Refused++
	if t.last() {
		t.second().shed++
	}
	t.answer(v, t.refusal(err))
}

// Attempt runs the handler, once the guard has let a request in.
func (t *tier) Attempt(ctx context.Context, request any, _ *driver.Rules) (any, *driver.Outcome) {
	v := request.(*visit)
	v.handled, v.hop.Context = true, ctx
	r := t.handle(&v.hop, v)
	err := ctx.Err()
	if r.code == statusOK && !errors.Is(err, context.DeadlineExceeded) {
		t.answer(v, r)
		return nil, nil
	}
	if err == nil {
		err = errStatus
	}
	t.answer(v, reply{code: statusUnavailable, forbidden: v.hop.Spent()})
	return nil, &driver.Outcome{Err: err, Effect: driver.Repeatable, Trouble: driver.Failing}
}

// handle is the service's own work.
func (t *tier) handle(ctx context.Context, v *visit) reply {
	if t.last() {
		var linger func()
		if t.hasSlots { // work that goes on keeps its slot
			linger = func() { t.answer(v, reply{code: statusUnavailable}) }
		}
		return t.server.serve(ctx, v.luck, seam.Forever, linger)
	}
	if t.next.call(ctx, t.client, &errand{luck: v.luck, client: "tier"}) != nil {
		return reply{code: statusUnavailable}
	}
	return reply{code: statusOK}
}

// answer sends a visit's reply, unless it has had one.
func (t *tier) answer(v *visit, r reply) {
	if v.reply.code == 0 {
		v.reply = r
		t.world.Notify(v.answered)
	}
}

// refusal is the answer to a request that a guard did not let in.
func (t *tier) refusal(err error) reply {
	r := reply{code: statusUnavailable}
	if rejected, ok := errors.AsType[*fault.RejectedError](err); ok {
		r.refused = true
		r.wait = wholeSeconds(max(rejected.RetryAt.Sub(t.clock.Now()), time.Second))
		if fault.DetailOf(rejected).Limit > 0 {
			r.code = status.TooManyRequests
		}
	}
	return r
}
