package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/fault"
)

// A trip is one call's way among a group's endpoints. The branches of a hedge share it.
type trip struct {
	adapterExtras
	*group
	router  driver.Router
	acquire acquirer

	stays   []stay
	room    [2]stay // for the usual few
	failure outcome // the latest, as its endpoint gave it
	next    course
}

var trips spares[trip]

func newTrip(g *group, r driver.Router, acquire acquirer) *trip {
	t := trips.take()
	t.group, t.router, t.acquire = g, r, acquire
	t.stays = t.room[:0]
	return t
}

func (t *trip) course() course {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.next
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
	var unreached outcome // an attempt that was to be the last
	for {
		now := c.world().Now()
		at, isFirst := t.choose(c, now, passedOver)
		if at < 0 {
			break
		}
		latest := t.visit(ctx, c, at, now, isFirst)
		if latest.stage != refused {
			if !latest.failed() || !t.noteFailure(c, at, latest) {
				return latest
			}
			latest = t.restate(ctx, c, latest, nil)
			if !t.goesOn(ctx, c, latest) {
				return latest
			}
			unreached, passedOver = latest, append(passedOver, at)
			continue
		}
		if !out.failed() || latest.interrupted || comesSooner(latest.rejected(), out.rejected()) {
			out = latest
		}
		if latest.interrupted {
			break
		}
		passedOver = append(passedOver, at)
	}
	if unreached.failed() {
		return unreached
	}
	if !out.failed() {
		out = c.refuse(ctx, errNoEndpoint, nil, false)
	}
	if failure, turnsBack := t.turnBack(out); turnsBack {
		return t.restate(ctx, c, failure, passedOver)
	}
	return out
}

// goesOn reports whether a call that has no attempts left may yet try an endpoint that is healthy and untried. It may if its
// attempt reached no server and did not wait out a time limit, so a request that harms servers still meets no more of them than RETRY allows.
func (t *trip) goesOn(ctx context.Context, c *call, out outcome) bool {
	unreached := out.said.Effect == driver.NoEffect && !c.open && !out.said.TimedOut
	return unreached && out.barred == noBar && out.said.Helps != nil && slices.ContainsFunc(c.plan.rules.Retries, out.said.Helps) &&
		c.isLastRetry(c.attempts) && t.course() == failingOver && c.contextErr(ctx) == nil
}

// isLastRetry reports whether the policy retries, and allows no attempt after the one with this number.
func (c *call) isLastRetry(number int) bool {
	allowed := 1
	for n := c.plan.first; n != nil; n = n.next {
		if n.retry == nil {
			continue
		}
		if n.retry.Attempts == builtin.Forever || n.retry.Attempts > number/allowed {
			return false
		}
		allowed *= n.retry.Attempts
	}
	return allowed > 1
}

// turnBack ends a round in which every endpoint refused. If that was a failover, the failure before it stands.
func (t *trip) turnBack(refusal outcome) (failure outcome, turnsBack bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	turnsBack, t.next = t.next == failingOver && !refusal.interrupted, asUsual
	if turnsBack {
		t.next = turnedBack
	}
	return t.failure, turnsBack
}

var errNoEndpoint = errors.New("no endpoint can take the request")

func comesSooner(a, b *fault.RejectedError) bool {
	return !a.RetryAt.IsZero() && (b.RetryAt.IsZero() || a.RetryAt.Before(b.RetryAt))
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
	state := t.acquire(c.holder.family, c.key, c.holder.MaxKeys)
	defer state.release()
	return c.run(ctx, c.planOf(ctx, state).split().gates, nil)
}

func (t *trip) leave(c *call, at int, began time.Time, isFirst bool, out outcome) {
	world, mu, e := c.world(), &t.mu, &t.endpoints[at]
	end := func(failure *driver.Outcome) { // which may outlive the trip
		now := began
		if failure != nil {
			now = world.Now()
		}
		mu.Lock()
		defer mu.Unlock()
		e.end(began, now, failure)
	}
	switch {
	case out.stage == refused:
		end(out.forGate())
		t.mu.Lock()
		defer t.mu.Unlock()
		t.stayAt(at).tries--
	case out.failed() && isFirst && c.lost(): // it was so slow that a hedge overtook it
		end(plainError)
	case out.failed():
		end(out.forGate())
	case c.onEnd(end):
		t.mu.Lock()
		defer t.mu.Unlock()
		e.answered(began)
	default:
		end(nil)
	}
}
