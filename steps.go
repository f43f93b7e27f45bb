package rebound

import (
	"cmp"
	"errors"
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/rebound-go/rebound/backoff"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/engine"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/ratelimit"
)

// In the settings structs, zero means a field's default. Use None for no wait or no limit,
// and Forever for no limit on attempts.
const (
	// None means no wait as a WaitDuration or a Limit's or Bulkhead's MaxWait, no limit as an
	// Idle or a Budget, and no status as the only item of a Status.
	None = -1
	// Forever, as MaxAttempts, retries until the context ends.
	Forever = math.MaxInt
	// Auto, as a Limit's Limit or a Bulkhead's MaxConcurrent, has the step find the number by itself.
	Auto = math.MinInt
	// Any5xx, in a Status, stands for every status from 500 to 599.
	Any5xx = 5
)

// A Step is the settings of one step, such as a [Timeout], a [Retry] or a [CircuitBreaker].
// Each field stands for a key of a policy line, and its zero value is that key's default.
type Step interface {
	build(*stepBuilder)
}

// New builds a policy from steps, the outermost first. It checks them exactly as
// Parse checks a line, and a program that calls only New links only the steps that it names.
func New(steps []Step, opts ...Option) (*Policy, error) {
	if len(steps) == 0 || len(steps) > spec.MaxSteps {
		return nil, errors.New("rebound: a policy has from 1 to " + strconv.Itoa(spec.MaxSteps) + " steps")
	}
	policy := make(spec.Policy, len(steps))
	for i, settings := range steps {
		var err *spec.Error
		policy[i], err = buildStep(settings)
		if err != nil {
			return nil, errors.New("rebound: step " + strconv.Itoa(i+1) + ": " + err.Message)
		}
	}
	if _, err := policy.Checked(); err != nil {
		return nil, errors.New("rebound: " + err.Message)
	}
	return build(policy, engine.Apply(opts))
}

func buildStep(settings Step) (*spec.Step, *spec.Error) {
	if v := reflect.ValueOf(settings); settings == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, &spec.Error{Message: "it is nil"}
	}
	var b stepBuilder
	settings.build(&b)
	if b.err != nil {
		return nil, b.err
	}
	return &b.step, b.step.Finish()
}

// Timeout is TIMEOUT. It limits each attempt, wherever it stands.
type Timeout struct {
	Duration time.Duration // required
	Idle     time.Duration // HTTP only: how long a read of the body may block; Duration by default, or None
}

func (t Timeout) build(b *stepBuilder) {
	b.step.Kind = builtin.Timeout
	b.duration("duration", t.Duration)
	b.duration("idle", t.Idle)
}

// Deadline is DEADLINE. It limits everything after it, waits included.
type Deadline struct {
	Duration time.Duration // required
}

func (d Deadline) build(b *stepBuilder) {
	b.step.Kind = builtin.Deadline
	b.duration("duration", d.Duration)
}

// Retry is RETRY.
type Retry struct {
	MaxAttempts  int            // the first included: 3 by default, or Forever
	WaitDuration time.Duration  // before the first retry: 1s by default, or None
	Backoff      backoff.Growth // fixed by default; exponential if Multiplier is set
	Multiplier   float64        // of exponential growth: 2 by default
	MaxWait      time.Duration  // 1m by default, or WaitDuration if that is longer
	Jitter       backoff.Jitter // none by default
	Budget       float64        // failed retries that each success pays for: 0.1 is 10%; none by default
	Reserve      int            // the most retries that the budget holds: 20 by default
	ResetAfter   time.Duration  // an attempt this long starts the schedule and the count afresh
	Status       []int          // HTTP only: 408, 429, 502, 503, 504 and 529 by default
	Methods      []string       // HTTP only: methods to resend although they are not idempotent
	Exit         []int          // commands only: any failure by default
	Codes        []string       // gRPC only: UNAVAILABLE by default
}

func (r Retry) build(b *stepBuilder) {
	b.step.Kind = builtin.Retry
	if r.MaxAttempts == Forever {
		b.word("maxAttempts", "forever")
	} else {
		b.count("maxAttempts", r.MaxAttempts)
	}
	b.duration("waitDuration", r.WaitDuration)
	b.choice("backoff", int(r.Backoff), "", "linear", "exponential")
	b.number("multiplier", spec.Factor, r.Multiplier)
	b.duration("maxWait", r.MaxWait)
	switch j := r.Jitter; {
	case j.Kind == backoff.ProportionalJitter && j.Amount == 0:
		b.share("jitter", j.Fraction)
	case j.Kind == backoff.AbsoluteJitter && j.Fraction == 0:
		b.duration("jitter", j.Amount)
	case j.Fraction != 0 || j.Amount != 0:
		b.fail("Jitter", "has a Fraction or Amount that its Kind does not use; make it with backoff.Proportional or backoff.Absolute")
	default:
		b.choice("jitter", int(j.Kind), "", "", "", "full", "equal", "decorrelated")
	}
	b.share("budget", r.Budget)
	b.count("reserve", r.Reserve)
	b.duration("resetAfter", r.ResetAfter)
	b.numbers("status", r.Status)
	b.list("methods", r.Methods)
	b.numbers("exit", r.Exit)
	b.list("codes", r.Codes)
}

// CircuitBreaker is CB.
type CircuitBreaker struct {
	FailureRate float64       // the share of failures that opens it: 0.5 by default
	MinCalls    int           // 5 by default
	Window      int           // how many calls it judges together: 100 by default, or MinCalls if more
	TimeWindow  time.Duration // the latest stretch of time that it judges, in place of Window
	Wait        time.Duration // how long it stays open at first: 1s by default
	MaxWait     time.Duration // how far that grows as probes fail: Wait if that is set, or else 10s
	HalfOpen    int           // the probes that must succeed: 3 by default
	Timeout     time.Duration // limits each attempt, as the Timeout step does
	SlowCall    time.Duration // a success that takes longer counts as a failure
	Shared      string        // a name in the policy's Store; none by default
	Shadow      bool          // it only reports what it would have done
	Force       breaker.State // ForcedOpen or ForcedClosed; neither by default
}

func (c CircuitBreaker) build(b *stepBuilder) {
	b.step.Kind = builtin.CB
	b.share("failureRate", c.FailureRate)
	b.count("minCalls", c.MinCalls)
	b.count("window", c.Window)
	b.duration("window", c.TimeWindow)
	b.duration("wait", c.Wait)
	b.duration("maxWait", c.MaxWait)
	b.count("halfOpen", c.HalfOpen)
	b.duration("timeout", c.Timeout)
	b.duration("slowCall", c.SlowCall)
	b.name("shared", c.Shared)
	b.flag("shadow", c.Shadow)
	b.choice("force", int(c.Force), "", "", "", "open", "closed")
}

// Limit is LIMIT.
type Limit struct {
	Limit     int                 // calls in each Per, or Auto; required
	Per       time.Duration       // 1s by default
	Algorithm ratelimit.Algorithm // a token bucket by default
	Burst     int                 // Limit by default
	MaxWait   time.Duration       // for a turn: 1m by default, or None
	Max       int                 // with Auto, the most calls in each Per: no bound by default
	PerCall   bool                // charge:call: each call counts as 1, whatever its cost
	Shared    string              // a name in the policy's Store; none by default
	Shadow    bool                // it only reports what it would have done
}

func (l Limit) build(b *stepBuilder) {
	b.step.Kind = builtin.Limit
	rate := func(calls int) spec.Value {
		return spec.Value{Form: spec.Rate, Count: calls, Duration: cmp.Or(l.Per, time.Second)}
	}
	if l.Limit == Auto {
		b.word("rate", "auto")
	} else {
		b.put("rate", rate(l.Limit))
	}
	if l.Max != 0 {
		b.put("max", rate(l.Max))
	}
	b.choice("algorithm", int(l.Algorithm), "", "leaky", "fixed", "sliding")
	b.count("burst", l.Burst)
	b.duration("maxWait", l.MaxWait)
	if l.PerCall {
		b.word("charge", "call")
	}
	b.name("shared", l.Shared)
	b.flag("shadow", l.Shadow)
}

// Bulkhead is BULKHEAD.
type Bulkhead struct {
	MaxConcurrent int           // or Auto; required
	Queue         int           // how many may wait: none by default, or 10,000 with Auto
	MaxWait       time.Duration // in the queue: 1m by default, brief with Auto, or None for no queue
	Min, Max      int           // with Auto, the bounds of the limit: 1 and 100,000 by default
	Shadow        bool          // it only reports what it would have done
}

func (h Bulkhead) build(b *stepBuilder) {
	b.step.Kind = builtin.Bulkhead
	if h.MaxConcurrent == Auto {
		b.word("maxConcurrent", "auto")
	} else {
		b.count("maxConcurrent", h.MaxConcurrent)
	}
	if h.MaxWait != None {
		b.count("queue", h.Queue)
		b.duration("maxWait", h.MaxWait)
	} else if h.MaxConcurrent == Auto { // a call that may not wait has no use for a queue
		b.put("queue", spec.Value{Form: spec.Count})
	}
	b.count("min", h.Min)
	b.count("max", h.Max)
	b.flag("shadow", h.Shadow)
}

// Hedge is HEDGE. It needs After or Quantile.
type Hedge struct {
	After    time.Duration // the wait before each further attempt
	Quantile float64       // in place of After: 0.95 is p95
	Max      int           // further attempts: 1 by default
	Budget   float64       // hedges earned by each success: 0.1 by default, or None
	Reserve  int           // the most hedges that the budget holds: 20 by default
	Methods  []string      // HTTP only: GET, HEAD and OPTIONS by default
}

func (h Hedge) build(b *stepBuilder) {
	b.step.Kind = builtin.Hedge
	b.duration("after", h.After)
	b.number("after", spec.Quantile, h.Quantile)
	b.count("max", h.Max)
	b.share("budget", h.Budget)
	b.count("reserve", h.Reserve)
	b.list("methods", h.Methods)
}

// Fault is FAULT. It fails or slows some attempts on purpose, to rehearse trouble.
type Fault struct {
	Rate   float64       // the share of what passes it: 0.05 is 5%
	Status int           // the HTTP status to answer with, in place of an error
	Delay  time.Duration // how much slower the attempt is; it then goes ahead, unless Status is set too
}

func (f Fault) build(b *stepBuilder) {
	b.step.Kind = builtin.Fault
	if b.share("rate", f.Rate); f.Rate == 0 {
		b.put("rate", spec.Value{Form: spec.Percent})
	}
	b.count("status", f.Status)
	b.duration("delay", f.Delay)
}
