package builtin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/fault"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
	"github.com/rebound-go/rebound/ratelimit"
)

// Limit is LIMIT.
var Limit = &spec.Kind{
	Name: "LIMIT", Section: "limit", Summary: "Holds attempts to a rate.", Order: 70, Refuses: true, Resolve: resolveLimit,
	Keys: []spec.Key{
		{Name: "rate", Form: spec.Rate | spec.Required, Example: "100/s",
			Help: "Calls in a period, such as 100/s, 30/min or 5/10s."},
		{Name: "algorithm", Words: "token|leaky|fixed|sliding", Default: spec.Value{Word: "token"}, Example: "sliding",
			Help: "How the rate is spread over time."},
		{Name: "burst", Form: spec.Count, Min: 1, Max: ratelimit.MaxLimit, Example: "20",
			Help: "How many calls token passes at once, or how many may queue in leaky. By default, the rate's count."},
		{Name: "maxWait", Form: spec.Duration | spec.Zero, Default: spec.Value{Form: spec.Duration, Duration: time.Minute}, Example: "5s",
			Help: "How long a call may wait for its turn. On a server the default is 0."},
		{Name: "shared", Form: spec.Name, Example: "payments",
			Help: "The limits of this name, in every process that uses the same store, are one limit."},
	},
}

// LimitSettings are LIMIT's.
type LimitSettings struct {
	Rate         ratelimit.Config
	MaxWait      time.Duration
	MaxWaitGiven bool
}

// LimitOf returns a step's settings, which are zero unless it is a LIMIT.
func LimitOf(s *spec.Step) *LimitSettings { return spec.As[LimitSettings](s) }

func resolveLimit(s *spec.Step) (spec.Settings, *spec.Error) {
	given := s.Value("rate")
	rate := ratelimit.Config{Limit: given.Count, Per: given.Duration, Burst: cmp.Or(s.Value("burst").Count, given.Count)}
	for rate.Algorithm.String() != s.Value("algorithm").Word {
		rate.Algorithm++
	}
	switch {
	case rate.Algorithm >= ratelimit.FixedWindow && rate.Burst != rate.Limit:
		return nil, s.Conflict("burst", "does not apply to a window, whose burst is its whole count; remove it, or use algorithm:token")
	case rate.Algorithm == ratelimit.SlidingWindow && rate.Limit > ratelimit.MaxSlidingLimit:
		return nil, s.Conflict("rate", "is too many calls for a sliding window to remember; allow at most "+
			strconv.Itoa(ratelimit.MaxSlidingLimit)+", or use algorithm:token")
	case rate.Validate() != nil:
		return nil, s.Conflict("burst", "would take over 20 years to earn at this rate; lower it")
	}
	s.Shared, s.MaxDelay = s.Value("shared").Word, s.Value("maxWait").Duration
	return &LimitSettings{rate, s.MaxDelay, s.Given("maxWait") != nil}, nil
}

// Explain implements spec.Settings.
func (l *LimitSettings) Explain(out *spec.Sentences, step *spec.Step, _ spec.Policy) {
	rate, calls := l.Rate, words.Count(float64(l.Rate.Limit), "call", "calls")
	switch rate.Algorithm {
	case ratelimit.TokenBucket:
		out.Say("Passes a burst of %d, and then %s every %v.", rate.Burst, calls, rate.Per)
	case ratelimit.LeakyBucket:
		out.Say("Passes one call every %s, never in a burst. Up to %d may queue.", words.Millis(float64(rate.Per)/1e6/float64(rate.Limit)), rate.Burst)
	case ratelimit.FixedWindow:
		out.Say("Passes %s in each %v of the clock, so twice as many can pass around a boundary.", calls, rate.Per)
	case ratelimit.SlidingWindow:
		out.Say("Never passes more than %s in any %v.", calls, rate.Per)
	}
	if step.Shared != "" {
		out.Say("That is for all the processes together that have a limit named %s in its store.", step.Shared)
	}
	switch {
	case l.MaxWait == 0:
		out.Say("Refuses any call that would have to wait.")
		return
	case l.MaxWaitGiven:
		out.Say("A call waits for its turn, or is refused at once if that is over %v off.", l.MaxWait)
	default:
		out.Say("A call waits for its turn, or is refused at once if that is over %v off. On a server it does not wait.", l.MaxWait)
	}
	out.Say(refusesLateCalls)
}

// CostKey is the key of a call's cost in its context.
type CostKey struct{}

// NewGate implements Gated. Resolve has checked the rate, so package ratelimit accepts it.
func (l *LimitSettings) NewGate(site Site) driver.Gate {
	own, _ := ratelimit.New(l.Rate)
	return &limitGate{site: site, rate: l.Rate, maxWait: l.MaxWait, need: &need{}, turns: ownTurns{own, site.World}}
}

// NextGate implements Gated.
func (l *LimitSettings) NextGate(site Site, previous driver.Gate) driver.Gate {
	old := previous.(*limitGate)
	_ = old.turns.(ownTurns).limiter.Update(site.World.Now(), l.Rate)
	return &limitGate{site: site, rate: l.Rate, maxWait: l.MaxWait, need: old.need, turns: old.turns}
}

// A limitGate has a call wait for its turn.
type limitGate struct {
	site    Site
	rate    ratelimit.Config
	maxWait time.Duration
	need    *need
	turns   turns
}

// turns is where a limitGate books them: in the key's own limiter, among a server's clients, or in a store.
type turns interface {
	reserve(ctx context.Context, call driver.Call, now time.Time, cost int, patience time.Duration) booking
	atRest(now time.Time) bool
}

type booking struct {
	ratelimit.Decision
	cancel func()        // gives back a turn that has a Delay
	took   time.Duration // to ask a store
	notice driver.Notice
}

type ownTurns struct {
	limiter *ratelimit.Limiter
	world   *seam.World
}

func (o ownTurns) reserve(_ context.Context, _ driver.Call, now time.Time, cost int, patience time.Duration) (b booking) {
	b.Decision = o.limiter.Reserve(now, cost, patience)
	if b.Delay > 0 {
		booked := b.Decision
		b.cancel = func() { o.limiter.Cancel(o.world.Now(), booked) }
	}
	return b
}

func (o ownTurns) atRest(now time.Time) bool { return o.limiter.Full(now) }

func (g *limitGate) Enter(ctx context.Context, call driver.Call) (driver.Ticket, driver.Notice, error) {
	world, cost := g.site.World, 1
	if n, ok := ctx.Value(CostKey{}).(int); ok {
		cost = n
	}
	now := world.Now()
	turn := g.turns.reserve(ctx, call, now, cost, g.patience(ctx, now))
	ticket := driver.Ticket{Waited: turn.took}
	switch {
	case turn.OK && turn.Delay == 0:
		return ticket, turn.notice, nil
	case errors.Is(turn.Err, ratelimit.ErrTooLarge):
		why := fmt.Errorf("%w: the cost is %d, and the burst of %s is %d", ratelimit.ErrTooLarge, cost, g.site.Step.String(), g.rate.Burst)
		return ticket, turn.notice, g.refusal(time.Time{}, why, true)
	case !turn.OK:
		return ticket, turn.notice, g.refusal(now.Add(turn.took+turn.RetryAfter), nil, false)
	}
	ended := world.Wait(ctx, turn.Delay, nil)
	ticket.Waited = world.Now().Sub(now)
	switch {
	case ended != nil:
		turn.cancel()
		return ticket, turn.notice, g.refusal(now.Add(turn.Delay), nil, false)
	case g.need.exceedsTimeLeft(ctx, world):
		return ticket, turn.notice, g.refusal(time.Time{}, errNoTime, false)
	}
	return ticket, turn.notice, nil
}

// patience is how long a call can wait, and still have the time that it needs.
func (g *limitGate) patience(ctx context.Context, now time.Time) time.Duration {
	deadline, ok := ctx.Deadline()
	if !ok || g.maxWait == 0 {
		return g.maxWait
	}
	_, enough := g.need.estimate(now)
	return max(min(g.maxWait, deadline.Sub(now)-enough-1), 0)
}

func (g *limitGate) refusal(retryAt time.Time, why error, final bool) error {
	return fault.Refusal(fault.ErrRateLimited, retryAt, fault.RefusalDetail{Why: why, Final: final, Limit: g.rate.Limit, Per: g.rate.Per})
}

func (g *limitGate) Leave(ticket driver.Ticket, failure *driver.Outcome, latency time.Duration) driver.Notice {
	if ticket.Waited > 0 {
		g.need.note(g.site.World.Now(), failure, latency)
	}
	return nil
}

func (*limitGate) LeavesEarly(driver.Ticket, bool) bool { return true }

func (g *limitGate) AtRest(now time.Time) bool { return g.turns.atRest(now) }
