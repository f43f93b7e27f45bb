package spec

import (
	"strconv"
	"time"

	"github.com/rebound-go/rebound/backoff"
	"github.com/rebound-go/rebound/breaker"
)

// The rules that keys can break together.
const (
	ContradictoryKeys = "contradictory-keys"
	BreakerNeverOpens = "breaker-never-opens"
)

// Finish checks the keys against each other and fills in the step's settings.
func (s *Step) Finish() *Error {
	if first := &s.Kind.Keys()[0]; first.Form&Required != 0 && s.Given(first.Name) == nil {
		name := s.Kind.String()
		return &Error{At: s.At, Message: name + " needs its " + first.Name + ", as in " + name + "(" + first.Example + ")"}
	}
	switch s.Kind {
	case Retry:
		return s.finishRetry()
	case CB:
		return s.finishBreaker()
	case Limit:
		return s.finishLimit()
	case Bulkhead:
		return s.finishBulkhead()
	case Hedge:
		return s.finishHedge()
	case Timeout:
		if s.Idle = s.Value("idle").Duration; s.Value("idle").Word == "none" {
			s.Idle = -1
		}
	default:
	}
	s.Duration = s.Value("duration").Duration
	return nil
}

// conflict blames the named key, which must have been given.
func (s *Step) conflict(name, message string) *Error {
	arg := s.Given(name)
	return &Error{At: arg.At, Conflict: ContradictoryKeys, Message: s.Kind.String() + "'s " + name + ":" + arg.Text + " " + message}
}

func (s *Step) finishRetry() *Error {
	attempts := s.Value("maxAttempts")
	s.Attempts = attempts.Count
	if retries := s.Given("retries"); retries != nil {
		if s.Given("maxAttempts") != nil {
			return s.conflict("retries", "and maxAttempts both set the number of attempts; keep one")
		}
		attempts, s.Attempts = &retries.Value, retries.Count+1
	}
	if attempts.Word == "forever" {
		s.Attempts = Forever
	}
	if err := s.finishBudget(); err != nil {
		return err
	}
	s.ResetAfter = s.Value("resetAfter").Duration
	s.Status, s.Methods, s.Codes = s.Value("status").List, s.Value("methods").List, s.Value("codes").List
	if exit := s.Given("exit"); exit != nil {
		s.Exit = append([]string{}, exit.List...)
	}
	if err := s.foldFactor(); err != nil {
		return err
	}
	return s.finishSchedule()
}

func (s *Step) finishBudget() *Error {
	s.Budget, s.Reserve = s.Value("budget").Number, s.Value("reserve").Count
	if s.Budget == 0 && s.Given("reserve") != nil {
		return s.conflict("reserve", "does nothing without a budget; add one, as in budget:10%")
	}
	return nil
}

// foldFactor leaves one spelling of exponential growth: backoff with a number.
func (s *Step) foldFactor() *Error {
	growth, factor := s.Given("backoff"), s.Given("multiplier")
	switch {
	case factor == nil:
		if growth != nil && growth.Word == "exponential" {
			growth.Value = Value{Text: "2", Number: 2}
		}
	case growth == nil:
		factor.Key = s.Kind.Key("backoff")
	case growth.Word == "exponential":
		growth.Value = factor.Value
		last := len(s.Args) - 1
		*factor, s.Args = s.Args[last], s.Args[:last]
	default:
		return s.conflict("multiplier", "and backoff:"+growth.Text+" both say how the wait grows; keep one")
	}
	return nil
}

func (s *Step) finishSchedule() *Error {
	initial, limit := s.Value("waitDuration").Duration, s.Value("maxWait").Duration
	growth, jitter := s.Value("backoff"), jitterOf(s.Value("jitter"))
	decorrelated := jitter.Kind == backoff.DecorrelatedJitter
	switch {
	case decorrelated && (growth.Number != 0 || growth.Word == "linear"):
		return s.conflict("backoff", "contradicts jitter:decorrelated, which sets its own growth; keep one")
	case s.Given("maxWait") != nil:
		if limit < initial && s.Given("waitDuration") != nil {
			return s.conflict("maxWait", "is shorter than waitDuration; raise the one or lower the other")
		}
	case initial >= limit && (decorrelated || growth.Number > 1 || growth.Word == "linear"):
		return s.conflict("waitDuration", "could never grow, since maxWait is "+FormatDuration(limit)+
			" by default; give a longer maxWait, as in maxWait:"+FormatDuration(min(10*initial, MaxDuration)))
	default:
		limit = max(limit, initial)
	}
	s.Schedule = backoff.Schedule{Initial: initial, Multiplier: growth.Number, Max: limit, Jitter: jitter}
	if initial == 0 {
		s.Schedule.Initial = backoff.None
	}
	if growth.Word == "linear" {
		s.Schedule.Growth = backoff.Linear
	} else if growth.Number != 0 {
		s.Schedule.Growth = backoff.Exponential
	}
	if arg := s.Given("jitter"); arg != nil && jitter.Kind == backoff.NoJitter {
		arg.Value = Value{Text: "0"}
	}
	return nil
}

func jitterOf(v *Value) backoff.Jitter {
	switch {
	case v.Number > 0:
		return backoff.Proportional(v.Number)
	case v.Duration > 0:
		return backoff.Absolute(v.Duration)
	case v.Word == "full":
		return backoff.Full()
	case v.Word == "equal":
		return backoff.Equal()
	case v.Word == "decorrelated":
		return backoff.Decorrelated()
	}
	return backoff.Jitter{}
}

// FirstWait returns RETRY's waitDuration.
func (s *Step) FirstWait() time.Duration { return max(s.Schedule.Initial, 0) }

func (s *Step) finishBreaker() *Error {
	window := s.Value("window")
	s.Duration, s.Shared = s.Value("timeout").Duration, s.Value("shared").Text
	s.Breaker = breaker.Config{
		FailureRate: s.Value("failureRate").Number,
		MinCalls:    s.Value("minCalls").Count,
		Window:      window.Count,
		TimeWindow:  window.Duration,
		Wait:        s.Value("wait").Duration,
		HalfOpen:    s.Value("halfOpen").Count,
		SlowCall:    s.Value("slowCall").Duration,
	}
	if least := s.Breaker.MinCalls; window.Count != 0 && window.Count < least {
		if s.Given("window") != nil {
			err := s.conflict("window", "holds fewer calls than minCalls ("+strconv.Itoa(least)+
				"), so the breaker could never open; raise window or lower minCalls")
			err.Conflict = BreakerNeverOpens
			return err
		}
		s.Breaker.Window = least
	}
	return nil
}
