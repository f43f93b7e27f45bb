package builtin

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/fault"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
)

// CB is the circuit breaker.
var CB = &spec.Kind{
	Name: "CB", Alias: "CIRCUIT_BREAKER", Section: "circuitBreaker", Summary: "Stops calling something that keeps failing.",
	Order: 40, Refuses: true, Resolve: resolveBreaker,
	Keys: []spec.Key{
		{Name: "failureRate", Long: "failureRateThreshold", Form: spec.Percent, Default: spec.Value{Form: spec.Percent, Number: 0.5}, Example: "60%",
			Help: "The share of failures that opens the breaker."},
		{Name: "minCalls", Long: "minimumNumberOfCalls", Form: spec.Count, Min: 1, Max: breaker.MaxWindow, Default: spec.Value{Form: spec.Count, Count: 5}, Example: "10",
			Help: "How many calls the window must hold before it can open."},
		{Name: "window", Long: "slidingWindowSize", Form: spec.Count | spec.Duration, Min: 1, Max: breaker.MaxWindow, Default: spec.Value{Form: spec.Count, Count: 100}, Example: "30s",
			Help: "How many calls, or the latest stretch of time, that it judges. The default rises to minCalls if that is more."},
		{Name: "wait", Long: "waitDurationInOpenState", Form: spec.Duration, Default: spec.Value{Form: spec.Duration, Duration: time.Second}, Example: "30s",
			Help: "How long it stays open at first. If none is given, an early probe may end it sooner."},
		{Name: "maxWait", Form: spec.Duration, Example: "1m",
			Help: "How far that time grows. Each failed probe after the first doubles it. By default 10s, but a wait that is given does not grow."},
		{Name: "halfOpen", Long: "permittedCallsInHalfOpen|permittedNumberOfCallsInHalfOpenState", Form: spec.Count, Min: 1, Max: breaker.MaxHalfOpen, Default: spec.Value{Form: spec.Count, Count: 3}, Example: "5",
			Help: "How many probes it then admits. All must succeed."},
		{Name: "timeout", Form: spec.Duration, Example: "2s",
			Help: "How long each attempt may take, as in TIMEOUT."},
		{Name: "slowCall", Form: spec.Duration, Example: "1s",
			Help: "A success that takes longer counts as a failure."},
		{Name: "shared", Form: spec.Name, Example: "payments",
			Help: "The breakers of this name, in every process that uses the same store, open and close together."},
		{Name: "shadow", Words: "true|false", Default: spec.Value{Word: "false"}, Example: "true", Help: shadowHelp},
		{Name: "force", Words: "open|closed|none", Default: spec.Value{Word: "none"}, Example: "open",
			Help: "With open it refuses every call, and with closed it admits all."},
	},
}

// BreakerSettings are CB's.
type BreakerSettings struct {
	_ seam.Incomparable
	breaker.Config
}

// BreakerOf returns a step's settings, which are zero unless it is a CB.
func BreakerOf(s *spec.Step) *BreakerSettings { return spec.As[BreakerSettings](s) }

func resolveBreaker(s *spec.Step) (spec.Settings, *spec.Error) {
	window := s.Value("window")
	cfg := breaker.Config{
		FailureRate: s.Value("failureRate").Number,
		MinCalls:    s.Value("minCalls").Count,
		Window:      window.Count,
		TimeWindow:  window.Duration,
		MaxWait:     s.Value("maxWait").Duration,
		HalfOpen:    s.Value("halfOpen").Count,
		SlowCall:    s.Value("slowCall").Duration,
	}
	if wait := s.Given("wait"); wait != nil {
		cfg.Wait = wait.Duration
	}
	if cfg.MaxWait != 0 && cfg.MaxWait < cfg.Wait {
		return nil, s.Conflict("maxWait", "is shorter than wait; raise the one or lower the other")
	}
	cfg.EarlyProbes = cfg.Wait == 0
	cfg.Wait, cfg.MaxWait = cfg.WaitAfter(0), cfg.WaitAfter(64)
	if cfg.Window != 0 && cfg.Window < cfg.MinCalls {
		if s.Given("window") != nil {
			err := s.Conflict("window", "holds fewer calls than minCalls ("+strconv.Itoa(cfg.MinCalls)+
				"), so the breaker could never open; raise window or lower minCalls")
			err.Conflict = spec.BreakerNeverOpens
			return nil, err
		}
		cfg.Window = cfg.MinCalls
	}
	s.Timeout, s.Shared, s.Timed = s.Value("timeout").Duration, s.Value("shared").Word, cfg.SlowCall > 0
	if resolveShadow(s); s.Shadow && s.Timeout > 0 {
		return nil, s.Conflict("timeout", "would act even in a shadow; move it to TIMEOUT")
	}
	switch s.Value("force").Word {
	case "open":
		cfg.Initial = breaker.ForcedOpen
	case "closed":
		cfg.Initial = breaker.ForcedClosed
	}
	return &BreakerSettings{Config: cfg}, nil
}

// Explain implements spec.Settings.
func (b *BreakerSettings) Explain(out *spec.Sentences, step *spec.Step, in spec.Policy) {
	explainShadow(out, step)
	switch b.Initial {
	case breaker.ForcedOpen:
		out.Say("It is forced open, and refuses every call. What follows holds once force is removed.")
	case breaker.ForcedClosed:
		out.Say("It is forced closed, and admits every call. What follows holds once force is removed.")
	default:
	}
	window := "the last " + words.Count(float64(b.Window), "call", "calls")
	if b.TimeWindow > 0 {
		window = "the calls in the last " + words.Duration(b.TimeWindow)
	}
	out.Say("Opens when %s of %s have failed, once it has seen at least %d.", step.Value("failureRate"), window, b.MinCalls)
	out.Say("Then refuses calls for %v, admits %s, and closes if none fails.", b.Wait, words.Count(float64(b.HalfOpen), "probe", "probes"))
	if b.MaxWait > b.Wait {
		out.Say("Each failed probe after the first keeps it open twice as long, up to %v.", b.MaxWait)
	}
	if b.EarlyProbes {
		out.Say("When busy, also probes during a wait, and ends the wait if that succeeds.")
	}
	at, isRetry := slices.Index(in, step), func(s *spec.Step) bool { return s.Kind == Retry }
	if slices.ContainsFunc(in[at:], isRetry) {
		out.Say("Counts each call once, after its retries.")
	} else if slices.ContainsFunc(in[:at], isRetry) {
		out.Say("Counts every attempt as a call.")
		if b.MaxWait > b.Wait {
			out.Say("If it opens within %v of a success, RETRY waits for it to close instead of failing at once.", b.Wait)
		}
	}
	if step.Shared != "" {
		out.Say("Opens and closes with every breaker named %s in its store. Each process judges its own calls, and the probes are for all of them together.", step.Shared)
	}
	if b.SlowCall > 0 {
		out.Say("A success that takes longer than %v counts as a failure.", b.SlowCall)
	}
	if step.Timeout > 0 {
		explainTimeout(out, step, in)
	}
}

// NewGate implements Gated. Resolve has checked the settings, so package breaker accepts them.
func (b *BreakerSettings) NewGate(site Site) driver.Gate {
	return &breakerGate{site, &b.Config, newLocalBreaker(b.Config)}
}

// NextGate implements Gated.
func (b *BreakerSettings) NextGate(site Site, previous driver.Gate) driver.Gate {
	local := previous.(*breakerGate).local
	_ = local.breaker.Update(site.World.Now(), b.Config)
	return &breakerGate{site, &b.Config, local}
}

// A BreakerGate is a CB under one key. The engine also reads and forces its state.
type BreakerGate interface {
	driver.Gate
	driver.Rester
	// Used reports whether it has had calls.
	Used() bool
	// State is given the key as a Store takes it.
	State(key string, now time.Time) breaker.State
	// Force puts the breaker in a forced state, or with Closed resets it.
	Force(to breaker.State) driver.Notice
}

type breakerGate struct {
	site  Site
	cfg   *breaker.Config
	local *localBreaker
}

// A localBreaker is a breaker in this process, with what it takes to speak for it.
type localBreaker struct {
	breaker *breaker.Breaker
	refusal atomic.Pointer[fault.RejectedError] // reused while it is true, so refusing is free
	changes changeQueue
}

func newLocalBreaker(cfg breaker.Config) *localBreaker {
	b, _ := breaker.New(cfg)
	return &localBreaker{breaker: b}
}

// refusalOf returns nil for a permit that admits the call.
func (l *localBreaker) refusalOf(permit breaker.Permit) error {
	if permit.OK() {
		return nil
	}
	refusal, until, brief := l.refusal.Load(), permit.RetryAt(), l.breaker.InBlip()
	if refusal == nil || refusal.RetryAt != until || fault.DetailOf(refusal).Brief != brief {
		refusal = fault.Refusal(fault.ErrOpen, until, fault.RefusalDetail{Brief: brief})
		l.refusal.Store(refusal)
	}
	return refusal
}

func (g *breakerGate) Enter(context.Context, driver.Call) (driver.Ticket, driver.Notice, error) {
	permit, closed := g.local.breaker.TryAllow()
	if closed {
		return driver.Ticket{ID: permit.ID}, nil, nil
	}
	var notice driver.Notice
	if until := g.local.breaker.CountRefusal(permit); until.IsZero() || g.site.World.Until(until) <= 0 {
		var change breaker.Change
		permit, change = g.local.breaker.Allow(g.site.World.Now())
		notice = g.local.changes.notice(change, g.site.Step)
	}
	return driver.Ticket{ID: permit.ID}, notice, g.local.refusalOf(permit)
}

// QuietBreaker returns the breaker of a CB's own gate, or nil for any other gate. The engine may enter that gate
// through the breaker's AllowQuietly, which costs half as much. The permit's ID is then the ticket's.
func QuietBreaker(gate driver.Gate) *breaker.Breaker {
	if g, ok := gate.(*breakerGate); ok {
		return g.local.breaker
	}
	return nil
}

func (g *breakerGate) Leave(ticket driver.Ticket, failure *driver.Outcome, latency time.Duration) driver.Notice {
	permit := breaker.Permit{ID: ticket.ID}
	if failure == nil && latency == 0 && !permit.IsProbe() && g.local.breaker.TrySuccess(permit) {
		return nil
	}
	return g.local.changes.notice(g.local.breaker.Record(g.site.World.Now(), permit, countsAs(failure), latency), g.site.Step)
}

func countsAs(failure *driver.Outcome) breaker.Outcome {
	switch {
	case failure == nil || failure.Trouble == driver.Nobody:
		return breaker.Success
	case failure.Trouble == driver.Failing:
		return breaker.Failure
	}
	return breaker.Neither
}

// LeavesEarly has a probe pass as soon as its answer begins.
func (*breakerGate) LeavesEarly(ticket driver.Ticket, failed bool) bool {
	return failed || breaker.Permit{ID: ticket.ID}.IsProbe()
}

func (g *breakerGate) AtRest(now time.Time) bool { return g.local.breaker.AtRest(now) }

func (g *breakerGate) Used() bool { return g.local.breaker.Used() }

func (g *breakerGate) State(_ string, now time.Time) breaker.State { return g.local.breaker.State(now) }

func (g *breakerGate) Force(to breaker.State) driver.Notice {
	force := g.local.breaker.Reset
	switch to {
	case breaker.ForcedOpen:
		force = g.local.breaker.ForceOpen
	case breaker.ForcedClosed:
		force = g.local.breaker.ForceClosed
	default:
	}
	return g.local.changes.notice(force(), g.site.Step)
}

// Worse returns whichever of two states admits less.
func Worse(a, b breaker.State) breaker.State {
	rank := [...]int{breaker.Closed: 0, breaker.ForcedClosed: 1, breaker.HalfOpen: 2, breaker.ForcedOpen: 3, breaker.Open: 4}
	if rank[b] > rank[a] {
		return b
	}
	return a
}
