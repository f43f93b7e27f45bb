package rebound

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rebound-go/rebound/backoff"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/ratelimit"
)

// In the settings structs zero means the default, so these say the rest.
const (
	// None means no wait as a WaitDuration or a Limit's MaxWait, no limit as an
	// Idle or a Budget, and no status as the only item of a Status.
	None = -1
	// Forever, as MaxAttempts, retries until the context ends.
	Forever = math.MaxInt
	// Any5xx, in a Status, stands for every status from 500 to 599.
	Any5xx = 5
)

// A Step is the settings of one step: [Timeout], [Deadline], [Retry],
// [CircuitBreaker], [Limit], [Bulkhead] or [Hedge]. Each field stands
// for a key of a policy line, and its zero value is that key's default.
type Step interface {
	describe(*stepWriter)
}

// New builds a policy from steps, the outermost first. It checks them exactly as
// Parse checks a line.
func New(steps []Step, opts ...Option) (*Policy, error) {
	if len(steps) == 0 || len(steps) > spec.MaxSteps {
		return nil, errors.New("rebound: a policy has from 1 to " + strconv.Itoa(spec.MaxSteps) + " steps")
	}
	policy := make(spec.Policy, len(steps))
	for i, settings := range steps {
		w := stepWriter{}
		if settings == nil {
			w.err = &spec.Error{Message: "it is nil"}
		} else if settings.describe(&w); w.err == nil {
			w.err = w.step.Finish()
		}
		if w.err != nil {
			return nil, errors.New("rebound: step " + strconv.Itoa(i+1) + ": " + w.err.Message)
		}
		policy[i] = &w.step
	}
	if _, err := policy.Checked(); err != nil {
		return nil, errors.New("rebound: " + err.Message)
	}
	return build(policy, opts)
}

// Timeout is TIMEOUT. It limits each attempt, wherever it stands.
type Timeout struct {
	Duration time.Duration // required
	Idle     time.Duration // HTTP only: how long a read of the body may block; Duration by default, or None
}

func (t Timeout) describe(w *stepWriter) {
	w.step.Kind = spec.Timeout
	w.duration("duration", t.Duration, "")
	w.duration("idle", t.Idle, "none")
}

// Deadline is DEADLINE. It limits everything after it, waits included.
type Deadline struct {
	Duration time.Duration // required
}

func (d Deadline) describe(w *stepWriter) {
	w.step.Kind = spec.Deadline
	w.duration("duration", d.Duration, "")
}

// Retry is RETRY.
type Retry struct {
	MaxAttempts  int            // the first included: 3 by default, or Forever
	WaitDuration time.Duration  // before the first retry: 1s by default, or None
	Backoff      backoff.Growth // fixed by default; exponential if Multiplier is set
	Multiplier   float64        // of exponential growth: 2 by default
	MaxWait      time.Duration  // 1m by default, or WaitDuration if that is longer
	Jitter       backoff.Jitter // none by default
	Budget       float64        // retries earned by each success: 0.1 is 10%; none by default
	Reserve      int            // the most retries that the budget holds: 20 by default
	ResetAfter   time.Duration  // an attempt this long starts the schedule and the count afresh
	Status       []int          // HTTP only: 408, 429, 502, 503, 504 and 529 by default
	Methods      []string       // HTTP only: methods to resend although they are not idempotent
	Exit         []int          // commands only: any failure by default
	Codes        []string       // gRPC only: UNAVAILABLE by default
}

func (r Retry) describe(w *stepWriter) {
	w.step.Kind = spec.Retry
	if r.MaxAttempts == Forever {
		w.set("maxAttempts", "forever")
	} else {
		w.count("maxAttempts", r.MaxAttempts)
	}
	w.duration("waitDuration", r.WaitDuration, "0")
	w.word("backoff", int(r.Backoff), "", "linear", "exponential")
	w.number("multiplier", r.Multiplier)
	w.duration("maxWait", r.MaxWait, "")
	switch j := r.Jitter; {
	case j.Kind == backoff.ProportionalJitter && j.Amount == 0:
		w.share("jitter", j.Fraction)
	case j.Kind == backoff.AbsoluteJitter && j.Fraction == 0:
		w.duration("jitter", j.Amount, "")
	case j.Fraction != 0 || j.Amount != 0:
		w.fail("RETRY's Jitter has a Fraction or Amount that its Kind does not use; make it with backoff.Proportional or backoff.Absolute")
	default:
		w.word("jitter", int(j.Kind), "", "", "", "full", "equal", "decorrelated")
	}
	w.share("budget", r.Budget)
	w.count("reserve", r.Reserve)
	w.duration("resetAfter", r.ResetAfter, "")
	w.numbers("status", r.Status)
	w.set("methods", strings.Join(r.Methods, "|"))
	w.numbers("exit", r.Exit)
	w.set("codes", strings.Join(r.Codes, "|"))
}

// CircuitBreaker is CB.
type CircuitBreaker struct {
	FailureRate float64       // the share of failures that opens it: 0.5 by default
	MinCalls    int           // 5 by default
	Window      int           // the latest calls that it judges: 100 by default, or MinCalls if more
	TimeWindow  time.Duration // the latest stretch of time that it judges, in place of Window
	Wait        time.Duration // how long it stays open: 10s by default
	HalfOpen    int           // the probes that must succeed: 3 by default
	Timeout     time.Duration // limits each attempt, as the Timeout step does
	SlowCall    time.Duration // a success that takes longer counts as a failure
	Shared      string        // a name in the policy's Store; none by default
}

func (b CircuitBreaker) describe(w *stepWriter) {
	w.step.Kind = spec.CB
	w.share("failureRate", b.FailureRate)
	w.count("minCalls", b.MinCalls)
	w.count("window", b.Window)
	w.duration("window", b.TimeWindow, "")
	w.duration("wait", b.Wait, "")
	w.count("halfOpen", b.HalfOpen)
	w.duration("timeout", b.Timeout, "")
	w.duration("slowCall", b.SlowCall, "")
	w.set("shared", b.Shared)
}

// Limit is LIMIT.
type Limit struct {
	Limit     int                 // calls in each Per; required
	Per       time.Duration       // 1s by default
	Algorithm ratelimit.Algorithm // a token bucket by default
	Burst     int                 // Limit by default
	MaxWait   time.Duration       // for a turn: 1m by default, or None
	Shared    string              // a name in the policy's Store; none by default
}

func (l Limit) describe(w *stepWriter) {
	w.step.Kind = spec.Limit
	w.set("rate", strconv.Itoa(l.Limit)+"/"+cmp.Or(l.Per, time.Second).String())
	if l.Algorithm != ratelimit.TokenBucket {
		w.set("algorithm", l.Algorithm.String())
	}
	w.count("burst", l.Burst)
	w.duration("maxWait", l.MaxWait, "0")
	w.set("shared", l.Shared)
}

// Bulkhead is BULKHEAD.
type Bulkhead struct {
	MaxConcurrent int           // required
	Queue         int           // how many may wait: none by default
	MaxWait       time.Duration // in the queue: 1m by default
}

func (b Bulkhead) describe(w *stepWriter) {
	w.step.Kind = spec.Bulkhead
	w.count("maxConcurrent", b.MaxConcurrent)
	w.count("queue", b.Queue)
	w.duration("maxWait", b.MaxWait, "")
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

func (h Hedge) describe(w *stepWriter) {
	w.step.Kind = spec.Hedge
	w.duration("after", h.After, "")
	if h.Quantile != 0 {
		w.set("after", "p"+strconv.FormatFloat(h.Quantile*100, 'f', 3, 64))
	}
	w.count("max", h.Max)
	w.share("budget", h.Budget)
	w.count("reserve", h.Reserve)
	w.set("methods", strings.Join(h.Methods, "|"))
}
