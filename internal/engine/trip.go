package engine

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/fault"
)

// A trip is one call's way among a group's endpoints. The branches of a hedge share it.
type trip struct {
	adapterExtras
	*group
	router driver.Router

	stays    []stay
	room     [2]stay // for the usual few
	failover bool    // see failsOver
}

// A stay is what a call knows of an endpoint that it has tried.
type stay struct {
	endpoint, tries int
	notBefore       time.Time // it asked this call to wait
	useless         bool      // another attempt there would not help
}

// The costs by which endpoints are chosen. An unhealthy one comes before a healthy one that has failed the call twice.
const (
	costOfTry      = 2
	costIfAvoided  = 3
	costIfRuledOut = 1 << 30
)

func newTrip(g *group, r driver.Router) *trip {
	t := &trip{group: g, router: r}
	t.stays = t.room[:0]
	return t
}

func (*trip) shape(p *plan) *plan { return p.split().shared }

func (t *trip) failsOver() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.failover
}

func (t *trip) step(ctx context.Context, c call, n *node) (call, outcome) {
	if n.hedge != nil {
		return t.adapterExtras.step(ctx, c, n)
	}
	return c.onCopy(func() outcome { return t.route(ctx, &c) })
}

// route makes an attempt at the best endpoint whose gates admit it.
func (t *trip) route(ctx context.Context, c *call) (out outcome) {
	var passedOver []int
	for {
		now := c.world().Now()
		at, isFirst := t.choose(c, now, passedOver)
		if at < 0 {
			break
		}
		latest := t.visit(ctx, c, at, now, isFirst)
		if latest.stage != refused {
			return t.redirect(c, at, latest)
		}
		if !out.failed() || latest.interrupted || comesSooner(latest.rejected(), out.rejected()) {
			out = latest
		}
		if latest.interrupted {
			break
		}
		passedOver = append(passedOver, at)
	}
	t.setFailover(false)
	if !out.failed() {
		return c.refuse(ctx, errNoEndpoint, nil, false)
	}
	return out
}

var errNoEndpoint = errors.New("no endpoint can take the request")

func comesSooner(a, b *fault.RejectedError) bool {
	return !a.RetryAt.IsZero() && (b.RetryAt.IsZero() || a.RetryAt.Before(b.RetryAt))
}

func (t *trip) setFailover(to bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failover = to
}

// choose returns the endpoint for an attempt, or -1, and whether it is the call's first. It counts the attempt as begun.
func (t *trip) choose(c *call, now time.Time, passedOver []int) (best int, isFirst bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	best, least := -1, math.MaxInt
	if passedOver != nil {
		least = costIfRuledOut
		if t.failover { // it has skipped its wait, and so must not go back
			least = 1
		}
	}
	for i := range t.endpoints {
		at := (t.next + i) % len(t.endpoints)
		cost := t.cost(at, now)
		better := cost < least || t.spread && best >= 0 && cost == least && t.endpoints[at].inFlight < t.endpoints[best].inFlight
		if better && !slices.Contains(passedOver, at) && t.router.Reaches(c.request, at, &c.plan.rules) {
			best, least = at, cost
		}
	}
	if best < 0 {
		return best, false
	}
	if t.spread {
		t.next = best + 1
	}
	t.endpoints[best].begin(now)
	isFirst = !slices.ContainsFunc(t.stays, func(s stay) bool { return s.tries > 0 })
	if t.stayAt(best) == nil {
		t.stays = append(t.stays, stay{endpoint: best})
	}
	t.stayAt(best).tries++
	return best, isFirst
}

func (t *trip) stayAt(endpoint int) *stay {
	if i := slices.IndexFunc(t.stays, func(s stay) bool { return s.endpoint == endpoint }); i >= 0 {
		return &t.stays[i]
	}
	return nil
}

func (t *trip) cost(at int, now time.Time) (cost int) {
	if t.endpoints[at].avoided(now) {
		cost = costIfAvoided
	}
	s := t.stayAt(at)
	switch {
	case s == nil:
		return cost
	case s.useless:
		return costIfRuledOut + 1
	case now.Before(s.notBefore):
		return costIfRuledOut
	}
	return min(cost+s.tries*costOfTry, costIfRuledOut-1)
}

func (t *trip) keyAt(c *call, at int) event.Key {
	return event.Child(t.policy.key, t.router.KeyAt(c.request, at))
}

// visit passes an endpoint's gates and makes the attempt there. It tells the endpoint how that ended.
func (t *trip) visit(ctx context.Context, c *call, at int, began time.Time, isFirst bool) (out outcome) {
	out = outcome{err: errPanicked, verdict: verdict{trouble: driver.Ours}}
	defer func() { t.leave(c, at, began, isFirst, out) }()
	c.key, c.request = t.keyAt(c, at), t.router.Route(c.request, at)
	if !c.plan.stateful {
		return c.attempt(ctx, nil)
	}
	state := c.holder.family.acquire(c.key, c.holder.MaxKeys)
	defer state.release()
	return c.run(ctx, c.planOf(ctx, state).split().gates, nil)
}

func (t *trip) leave(c *call, at int, began time.Time, isFirst bool, out outcome) {
	world, e := c.world(), &t.endpoints[at]
	end := func(trouble driver.Trouble, asked time.Duration) {
		now := began
		if trouble != driver.Nobody {
			now = world.Now()
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		e.end(began, now, trouble, asked)
	}
	switch {
	case out.stage == refused:
		end(driver.Ours, 0)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.stayAt(at).tries--
	case out.failed() && isFirst && c.lost(): // it was so slow that a hedge overtook it
		end(driver.Failing, 0)
	case out.failed():
		end(out.trouble, out.asked())
	case c.onEnd(func(failure *driver.Outcome) { end(troubleOf(failure), 0) }):
		t.mu.Lock()
		defer t.mu.Unlock()
		e.answered()
	default:
		end(driver.Nobody, 0)
	}
}

func troubleOf(failure *driver.Outcome) driver.Trouble {
	if failure == nil {
		return driver.Nobody
	}
	return failure.Trouble
}

// redirect restates an endpoint's outcome for the whole group: a wait that it asked for does not bind the others.
func (t *trip) redirect(c *call, from int, out outcome) outcome {
	if !out.failed() {
		return out
	}
	if out.trouble != driver.Failing && out.trouble != driver.Throttling && !out.said.Local {
		t.setFailover(false)
		return out
	}
	now, rules, said := c.world().Now(), &c.plan.rules, *out.said
	useless := said.Helps == nil || !slices.ContainsFunc(rules.Retries, said.Helps)
	states := t.breakerStates(c)

	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.stayAt(from)
	own.notBefore, own.useless, t.failover = now.Add(said.Wait), useless, false
	for at, state := range states {
		s := t.stayAt(at)
		if at == from || state == breaker.Open || state == breaker.ForcedOpen || s != nil && s.useless || !t.router.Reaches(c.request, at, rules) {
			continue
		}
		var wait time.Duration
		if s != nil {
			wait = max(s.notBefore.Sub(now), 0)
		}
		if useless && said.Local { // only another endpoint's wait matters
			said.Helps, said.Wait, useless = driver.Always, wait, false
		}
		said.Wait = min(said.Wait, wait)
		t.failover = t.failover || state != breaker.HalfOpen && t.cost(at, now) == 0
	}
	out.said = &said
	return out
}

func (t *trip) breakerStates(c *call) []breaker.State {
	states := make([]breaker.State, len(t.endpoints))
	for at := range states {
		states[at] = (&Policy{holder: c.holder, key: t.keyAt(c, at)}).BreakerState()
	}
	return states
}
