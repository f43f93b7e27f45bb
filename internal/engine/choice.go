package engine

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/seam"
)

// A stay is what a call knows of an endpoint that it has tried.
type stay struct {
	endpoint, tries int
	notBefore       time.Time // it asked this call to wait
	blind           int       // 1 if its latest failure did not say when to come back
	useless         bool      // another attempt there would not help
}

// The costs by which endpoints are chosen. An unhealthy one comes before a healthy one that has failed the call twice. Between
// two that have failed it as often, one that has said when to come back is the more likely to be there.
const (
	costOfTry      = 4
	costIfAvoided  = 6
	costIfRuledOut = 1 << 30
)

// stayAt returns nil for an endpoint that the call has not been to. The caller holds the lock.
func (t *trip) stayAt(endpoint int) *stay {
	if i := slices.IndexFunc(t.stays, func(s stay) bool { return s.endpoint == endpoint }); i >= 0 {
		return &t.stays[i]
	}
	return nil
}

// cost is zero for an endpoint that is healthy and untried. The caller holds the lock.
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
	return min(cost+s.tries*costOfTry+s.blind, costIfRuledOut-1)
}

// choose returns the endpoint for an attempt, or -1, and whether it is the call's first. It counts the attempt as begun.
func (t *trip) choose(c *call, now time.Time, passedOver []int) (best int, isFirst bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	best, least := -1, math.MaxInt
	last := len(t.stays) > 0 && c.isLastRetry(c.attempts+1)
	if passedOver != nil {
		least = costIfRuledOut
		if t.next == failingOver { // it has skipped its wait, and so must not go back
			least = 1
		}
	}
	for i := range t.endpoints {
		at := (t.turn + i) % len(t.endpoints)
		cost := t.cost(at, now)
		better := cost < least || best >= 0 && cost == least && t.prefers(&t.endpoints[at], &t.endpoints[best], now, last)
		if better && !slices.Contains(passedOver, at) && t.router.Reaches(c.request, at, &c.plan.rules) {
			best, least = at, cost
		}
	}
	if best < 0 {
		return best, false
	}
	if t.spread {
		t.turn = best + 1
	}
	t.endpoints[best].begin(now)
	isFirst = !slices.ContainsFunc(t.stays, func(s stay) bool { return s.tries > 0 })
	if t.stayAt(best) == nil {
		t.stays = append(t.stays, stay{endpoint: best})
	}
	t.stayAt(best).tries++
	return best, isFirst
}

// prefers breaks a tie between an endpoint and an earlier one. Of two that are unhealthy, one that still has successes is the better.
// A call's last attempt goes where it is the likeliest to succeed, and is not spent on seeing whether an endpoint has recovered.
func (t *trip) prefers(e, earlier *endpoint, now time.Time, last bool) bool {
	switch {
	case e.avoided(now) && earlier.avoided(now):
		return e.workedAt.After(earlier.workedAt)
	case last && e.failures != earlier.failures:
		return e.failures < earlier.failures
	}
	return t.spread && e.inFlight < earlier.inFlight
}

// noteFailure keeps what an endpoint's failure says of going back there. It reports whether that is the endpoint's own trouble.
func (t *trip) noteFailure(c *call, at int, out outcome) (local bool) {
	said := out.said
	local = out.trouble == driver.Failing || out.trouble == driver.Throttling || said.Local
	useless := local && (said.Helps == nil || !slices.ContainsFunc(c.plan.rules.Retries, said.Helps))
	notBefore := c.world().Now().Add(said.Wait)
	t.mu.Lock()
	defer t.mu.Unlock()
	own := t.stayAt(at)
	own.notBefore, own.useless, t.failure, t.next = notBefore, useless, out, asUsual
	if own.blind = 0; said.Wait == 0 {
		own.blind = 1
	}
	return local
}

// restate returns an endpoint's failure as the whole group's. The wait is that of the endpoint which is to be tried next. They
// take turns, unless one has asked for a longer wait than the call can afford.
func (t *trip) restate(ctx context.Context, c *call, out outcome, passedOver []int) outcome {
	now, affordable, states := c.world().Now(), c.longestWait(ctx), make([]breaker.State, len(t.endpoints))
	for at := range states {
		states[at] = c.holder.family.enforcedState(t.keyAt(c, at))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	said, least := *out.said, math.MaxInt
	for at, state := range states {
		var wait time.Duration
		if s := t.stayAt(at); s != nil {
			wait = max(s.notBefore.Sub(now), 0)
		}
		cost := t.cost(at, now.Add(wait))
		if cost > costIfRuledOut || state == breaker.Open || state == breaker.ForcedOpen || slices.Contains(passedOver, at) || !t.router.Reaches(c.request, at, &c.plan.rules) {
			continue
		}
		if wait > affordable {
			cost = costIfRuledOut
		}
		if cost == 0 && state != breaker.HalfOpen && passedOver == nil {
			t.next = failingOver
		}
		if cost < least || cost == least && wait < said.Wait {
			said.Wait, least = wait, cost
		}
	}
	if said.Local && least != math.MaxInt {
		said.Helps = driver.Always
	}
	out.said = &said
	return out
}

// longestWait returns the longest wait before a retry that the call would sit through.
func (c *call) longestWait(ctx context.Context) time.Duration {
	longest := seam.Forever
	if at, bounded := ctx.Deadline(); bounded {
		longest = c.world().Until(at)
	}
	for n := c.plan.first; n != nil; n = n.next {
		if n.retry != nil {
			longest = min(longest, n.retry.Schedule.Max)
		}
	}
	return longest
}
