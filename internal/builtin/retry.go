package builtin

import (
	"strings"
	"time"

	"github.com/rebound-go/rebound/backoff"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
)

// Retry is RETRY.
var Retry = &spec.Kind{
	Name: "RETRY", Order: 30, Repeats: true, Resolve: resolveRetry,
	Keys: []spec.Key{
		{Name: "maxAttempts", Form: spec.Count, Min: 1, Max: spec.MaxCount, Words: "forever", Default: spec.Value{Form: spec.Count, Count: 3}, Example: "4",
			Help: "Attempts in all, the first included."},
		{Name: "retries", Form: spec.Count, Max: spec.MaxCount - 1, Words: "forever", Example: "3",
			Help: "Attempts after the first, in place of maxAttempts."},
		{Name: "waitDuration", Alias: "initialDelay", Form: spec.Duration | spec.Zero, Default: spec.Value{Form: spec.Duration, Duration: time.Second}, Example: "500ms",
			Help: "The wait before the first retry."},
		{Name: "backoff", Form: spec.Factor, Words: "fixed|linear|exponential", Default: spec.Value{Word: "fixed"}, Example: "2",
			Help: "How the wait grows. A number is the factor of exponential growth, which is otherwise 2."},
		{Name: "multiplier", Form: spec.Factor, Example: "2",
			Help: "Another way to give the factor."},
		{Name: "maxWait", Alias: "maxDelay", Form: spec.Duration, Default: spec.Value{Form: spec.Duration, Duration: time.Minute}, Example: "30s",
			Help: "No wait is longer. The default rises to waitDuration if that is longer."},
		{Name: "jitter", Form: spec.Fraction | spec.Duration | spec.Zero, Words: "full|equal|decorrelated|none", Default: spec.Value{Form: spec.Fraction}, Example: "20%",
			Help: "How each wait is randomised."},
		{Name: "budget", Form: spec.Fraction, Words: "none", Default: spec.Value{Word: "none"}, Example: "10%",
			Help: "The failed retries that each successful call pays for."},
		{Name: "reserve", Form: spec.Count, Min: 1, Max: spec.MaxCount, Default: spec.Value{Form: spec.Count, Count: 20}, Example: "50",
			Help: "The most retries that the budget can hold."},
		{Name: "resetAfter", Form: spec.Duration, Example: "1m",
			Help: "An attempt that lasts this long starts the schedule and the count afresh."},
		{Name: "status", Form: spec.Statuses, Words: "none", Example: "429|5xx",
			Default: spec.Value{Form: spec.Statuses, List: []string{"408", "429", "502", "503", "504", "529"}},
			Help:    "HTTP only: the statuses to retry."},
		{Name: "methods", Form: spec.Methods, Words: "none", Default: spec.Value{Word: "none"}, Example: "POST|PATCH",
			Help: "HTTP only: methods to resend although they are not idempotent."},
		{Name: "exit", Form: spec.ExitCodes, Words: "none", Example: "7|28",
			Help: "Commands only: the exit codes to retry. By default, any failure."},
		{Name: "codes", Form: spec.GRPCCodes, Words: "none", Default: spec.Value{Form: spec.GRPCCodes, List: []string{"UNAVAILABLE"}}, Example: "UNAVAILABLE|ABORTED",
			Help: "gRPC only: the status codes to retry."},
	},
}

// Forever is the Attempts of a step that has no last one.
const Forever = -1

// RetrySettings are RETRY's.
type RetrySettings struct {
	Attempts   int
	Schedule   backoff.Schedule
	ResetAfter time.Duration
	BudgetSettings
	driver.Retry
}

// RetryOf returns a step's settings, which are zero unless it is a RETRY.
func RetryOf(s *spec.Step) *RetrySettings { return spec.As[RetrySettings](s) }

// Retries reports whether a step is a RETRY that allows a second attempt.
func Retries(s *spec.Step) bool { return s.Kind == Retry && RetryOf(s).Attempts != 1 }

// FirstWait returns the waitDuration.
func (r *RetrySettings) FirstWait() time.Duration { return max(r.Schedule.Initial, 0) }

func resolveRetry(s *spec.Step) (spec.Settings, *spec.Error) {
	attempts := s.Value("maxAttempts")
	r := &RetrySettings{Attempts: attempts.Count, ResetAfter: s.Value("resetAfter").Duration}
	if retries := s.Given("retries"); retries != nil {
		if s.Given("maxAttempts") != nil {
			return nil, s.Conflict("retries", "and maxAttempts both set the number of attempts; keep one")
		}
		attempts, r.Attempts = &retries.Value, retries.Count+1
	}
	if attempts.Word == "forever" {
		r.Attempts = Forever
	}
	r.Status, r.Methods, r.Codes = s.Value("status").List, s.Value("methods").List, s.Value("codes").List
	if exit := s.Given("exit"); exit != nil {
		r.Exit = append([]string{}, exit.List...)
	}
	if err := r.resolve(s); err != nil {
		return nil, err
	}
	if err := foldFactor(s); err != nil {
		return nil, err
	}
	return r, r.resolveSchedule(s)
}

// foldFactor leaves one spelling of exponential growth: backoff with a number.
func foldFactor(s *spec.Step) *spec.Error {
	growth, factor := s.Given("backoff"), s.Given("multiplier")
	switch {
	case factor == nil:
		if growth != nil && growth.Word == "exponential" {
			growth.Value = spec.Value{Form: spec.Factor, Number: 2}
		}
	case growth == nil:
		factor.Key = s.Declared("backoff")
	case growth.Word == "exponential":
		growth.Value = factor.Value
		last := len(s.Args) - 1
		*factor, s.Args = s.Args[last], s.Args[:last]
	default:
		return s.Conflict("multiplier", "and backoff:"+growth.String()+" both say how the wait grows; keep one")
	}
	return nil
}

func (r *RetrySettings) resolveSchedule(s *spec.Step) *spec.Error {
	initial, limit := s.Value("waitDuration").Duration, s.Value("maxWait").Duration
	growth, jitter := s.Value("backoff"), jitterOf(s.Value("jitter"))
	decorrelated := jitter.Kind == backoff.DecorrelatedJitter
	switch {
	case decorrelated && (growth.Number != 0 || growth.Word == "linear"):
		return s.Conflict("backoff", "contradicts jitter:decorrelated, which sets its own growth; keep one")
	case s.Given("maxWait") != nil:
		if limit < initial && s.Given("waitDuration") != nil {
			return s.Conflict("maxWait", "is shorter than waitDuration; raise the one or lower the other")
		}
	case initial >= limit && (decorrelated || growth.Number > 1 || growth.Word == "linear"):
		return s.Conflict("waitDuration", "could never grow, since maxWait is "+words.Duration(limit)+
			" by default; give a longer maxWait, as in maxWait:"+words.Duration(min(10*initial, spec.MaxDuration)))
	default:
		limit = max(limit, initial)
	}
	r.Schedule = backoff.Schedule{Initial: initial, Multiplier: growth.Number, Max: limit, Jitter: jitter}
	if initial == 0 {
		r.Schedule.Initial = backoff.None
	}
	if growth.Word == "linear" {
		r.Schedule.Growth = backoff.Linear
	} else if growth.Number != 0 {
		r.Schedule.Growth = backoff.Exponential
	}
	if arg := s.Given("jitter"); arg != nil && jitter.Kind == backoff.NoJitter {
		arg.Value = arg.Key.Default
	}
	return nil
}

func jitterOf(v *spec.Value) backoff.Jitter {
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

// Explain implements spec.Settings.
func (r *RetrySettings) Explain(out *spec.Sentences, step *spec.Step, _ spec.Policy) {
	switch r.Attempts {
	case 1:
		out.Say("Makes one attempt, and no retry.")
		return
	case Forever:
		out.Say("Retries until the call succeeds, its context ends, or an error is not to be retried.")
	default:
		out.Say("Makes up to %d attempts: the first, and %s.", r.Attempts, words.Count(float64(r.Attempts-1), "retry", "retries"))
	}
	r.explainSchedule(out, step)
	if r.Attempts == Forever {
		out.Say("If the other side asks for a longer wait, it waits that long, up to %v.", r.Schedule.Max)
	} else {
		out.Say("If the other side asks for a longer wait, it waits that long, or gives up if that is over %v.", r.Schedule.Max)
	}
	r.explain(out, step, "retry", "retries")
	if r.Budget > 0 {
		out.Say("Only a retry that fails is charged. A call that finds the budget empty sits out that turn, and asks again after its next wait.")
	}
	if r.ResetAfter > 0 {
		out.Say("An attempt that lasts %v starts the waits and the count afresh.", r.ResetAfter)
	}
	r.explainLists(out, step)
}

func (r *RetrySettings) explainSchedule(out *spec.Sentences, step *spec.Step) {
	schedule, first := r.Schedule, min(r.FirstWait(), r.Schedule.Max)
	switch {
	case first == 0 && schedule.Jitter.Kind != backoff.AbsoluteJitter:
		out.Say("Does not wait between attempts.")
		return
	case schedule.Jitter.Kind == backoff.DecorrelatedJitter:
		out.Say("Waits a random time from %v to three times the last wait, up to %v.", first, schedule.Max)
	case schedule.Growth == backoff.Linear:
		out.Say("Waits %v, and %v more each time, up to %v.", first, first, schedule.Max)
	case schedule.Multiplier > 1:
		out.Say("Waits %v, and %s times as long each time, up to %v.", first, step.Value("backoff"), schedule.Max)
	default:
		out.Say("Waits %v between attempts.", first)
	}
	switch schedule.Jitter.Kind {
	case backoff.ProportionalJitter, backoff.AbsoluteJitter:
		out.Say("Jitter adds up to %s to each wait.", step.Value("jitter"))
		if _, hi := schedule.Bounds(int(min(uint(r.Attempts-1), spec.MaxCount))); hi == schedule.Max {
			out.Say("Where that would pass %v, the range slides down to end there; a longer maxWait avoids it.", schedule.Max)
		}
	case backoff.FullJitter:
		out.Say("Jitter picks each wait at random, from zero up to that.")
	case backoff.EqualJitter:
		out.Say("Jitter picks each wait at random, from half of that up to all of it.")
	default:
	}
}

func (r *RetrySettings) explainLists(out *spec.Sentences, step *spec.Step) {
	list := func(items []string, none string) string {
		if len(items) == 0 {
			return none
		}
		return strings.Join(items, ", ")
	}
	out.Say("HTTP only: retries network errors, timeouts and %s.", list(r.Status, "no status"))
	if r.Methods != nil {
		out.Say("HTTP only: resends %s, even if the server may have acted on it.", list(r.Methods, ""))
	}
	if r.Exit != nil {
		out.Say("Commands only: retries these exit codes: %s.", list(r.Exit, "none"))
	}
	if step.Given("codes") != nil {
		out.Say("gRPC only: retries these codes: %s.", list(r.Codes, "none"))
	}
}
