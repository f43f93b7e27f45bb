package builtin

import (
	"cmp"
	"strconv"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
	"github.com/rebound-go/rebound/ratelimit"
)

// Limit is LIMIT.
var Limit = &spec.Kind{
	Name: "LIMIT", Section: "limit", Summary: "Holds attempts to a rate.", Order: 70, Refuses: true, Resolve: resolveLimit,
	Keys: []spec.Key{
		{Name: "rate", Form: spec.Rate | spec.Required, Words: "auto", Example: "100/s",
			Help: "Calls in a period, such as 100/s, 30/min or 5/10s. With auto it learns that from the other side."},
		{Name: "algorithm", Words: "token|leaky|fixed|sliding", Default: spec.Value{Word: "token"}, Example: "sliding",
			Help: "How the rate is spread over time."},
		{Name: "burst", Form: spec.Count, Min: 1, Max: ratelimit.MaxLimit, Example: "20",
			Help: "How many calls token passes at once, or how many may queue in leaky. By default, the rate's count."},
		{Name: "maxWait", Form: spec.Duration | spec.Zero, Default: spec.Value{Form: spec.Duration, Duration: time.Minute}, Example: "5s",
			Help: "How long a call may wait for its turn. On a server the default is 0."},
		{Name: "max", Form: spec.Rate, Example: "500/s",
			Help: "With auto, the highest rate."},
		{Name: "charge", Words: "cost|call", Default: spec.Value{Word: "cost"}, Example: "call",
			Help: "With call, each call counts as 1 whatever its cost."},
		{Name: "shared", Form: spec.Name, Example: "payments",
			Help: "The limits of this name, in every process that uses the same store, are one limit."},
		{Name: "shadow", Words: "true|false", Default: spec.Value{Word: "false"}, Example: "true", Help: shadowHelp},
	},
}

// LimitSettings are LIMIT's.
type LimitSettings struct {
	_            seam.Incomparable
	Rate         ratelimit.Config
	MaxWait      time.Duration
	MaxWaitGiven bool
	PerCall      bool    // a call's cost does not count
	Auto         bool    // Rate is zero
	Max          float64 // with Auto, in calls a second, or zero
}

// LimitOf returns a step's settings, which are zero unless it is a LIMIT.
func LimitOf(s *spec.Step) *LimitSettings { return spec.As[LimitSettings](s) }

func resolveLimit(s *spec.Step) (spec.Settings, *spec.Error) {
	resolveShadow(s)
	given := s.Value("rate")
	s.MaxDelay = s.Value("maxWait").Duration
	l := &LimitSettings{MaxWait: s.MaxDelay, MaxWaitGiven: s.Given("maxWait") != nil, PerCall: s.Value("charge").Word == "call"}
	if given.Word == "auto" {
		return l.resolveAuto(s)
	}
	if s.Given("max") != nil {
		return nil, s.Conflict("max", "bounds a rate that is found by itself; write LIMIT(auto), or remove it")
	}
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
	s.Shared, l.Rate = s.Value("shared").Word, rate
	return l, nil
}

func (l *LimitSettings) resolveAuto(s *spec.Step) (spec.Settings, *spec.Error) {
	for _, name := range []string{"algorithm", "burst", "shared"} {
		if s.Given(name) != nil {
			return nil, s.Conflict(name, "does not apply to auto, which each process finds and spaces evenly; remove it, or give a rate")
		}
	}
	l.Auto, l.MaxWaitGiven = true, true
	if most := s.Given("max"); most != nil {
		l.Max = float64(most.Count) / most.Duration.Seconds()
	}
	s.Timed, s.NoServer = true, "cannot be auto on a server, which has no other side to learn a rate from; give it a rate, or use BULKHEAD(auto)"
	return l, nil
}

// Explain implements spec.Settings.
func (l *LimitSettings) Explain(out *spec.Sentences, step *spec.Step, _ spec.Policy) {
	explainShadow(out, step)
	if l.Auto {
		out.Say("Limits nothing until the other side throttles a call or reports a quota. Then it finds the rate that is allowed, and follows it as it changes.")
		out.Say("If the other side asks for a wait, every call waits.")
	} else {
		l.explainRate(out)
	}
	if l.Max > 0 {
		out.Say("Never passes more than %s.", step.Value("max"))
	}
	if l.PerCall {
		out.Say("Each call counts as 1, whatever its cost.")
	}
	l.explainWait(out, step)
}

func (l *LimitSettings) explainRate(out *spec.Sentences) {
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
}

func (l *LimitSettings) explainWait(out *spec.Sentences, step *spec.Step) {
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
	out.Say(servesByPriority)
	out.Say(refusesLateCalls)
}

// NewGate implements Gated. Resolve has checked the rate, so package ratelimit accepts it.
func (l *LimitSettings) NewGate(site Site) driver.Gate {
	if l.Auto {
		return (&autoLimit{world: site.World}).configure(l, site.Step)
	}
	own, _ := ratelimit.New(l.Rate)
	return &limitGate{site: site, rate: l.Rate, maxWait: l.MaxWait, perCall: l.PerCall, waits: &waits{}, turns: ownTurns{own, site.World}}
}

// NextGate implements Gated. Nothing carries over between a rate that is given and one that is found.
func (l *LimitSettings) NextGate(site Site, previous driver.Gate) driver.Gate {
	if old, ok := previous.(*autoLimit); ok && l.Auto {
		return old.configure(l, site.Step)
	}
	old, ok := previous.(*limitGate)
	if !ok || l.Auto {
		return l.NewGate(site)
	}
	_ = old.turns.(ownTurns).limiter.Update(site.World.Now(), l.Rate)
	return &limitGate{site: site, rate: l.Rate, maxWait: l.MaxWait, perCall: l.PerCall, waits: old.waits, turns: old.turns}
}
