package explain

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rebound-go/rebound/backoff"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/ratelimit"
)

type sentences []string

// say adds a sentence. Durations in it print as they do in a policy.
func (s *sentences) say(format string, args ...any) {
	for i, arg := range args {
		if d, ok := arg.(time.Duration); ok {
			args[i] = spec.FormatDuration(d)
		}
	}
	*s = append(*s, fmt.Sprintf(format, args...))
}

func describe(steps spec.Policy, index int) []string {
	var out sentences
	switch s := steps[index]; s.Kind {
	case spec.Timeout:
		out.timeout(steps, s)
		if s.Idle > 0 {
			out.say("HTTP only: a read of the response body may block for %v.", s.Idle)
		} else if s.Idle < 0 {
			out.say("HTTP only: a read of the response body may block without limit.")
		}
	case spec.Deadline:
		out.say("Ends everything to its right after %v, waits included.", s.Duration)
	case spec.Retry:
		out.retry(s)
		out.adapterKeys(s)
	case spec.CB:
		out.breaker(steps, index)
	case spec.Limit:
		out.limit(s)
	case spec.Bulkhead:
		out.bulkhead(s)
	case spec.Hedge:
		out.hedge(s)
	}
	return out
}

func (s *sentences) timeout(steps spec.Policy, step *spec.Step) {
	if shortest, _ := steps.AttemptLimits(); shortest < step.Duration {
		s.say("Would give each attempt %v, but a shorter limit of %v applies.", step.Duration, shortest)
	} else {
		s.say("Gives each attempt %v. One that runs out is a failure like any other.", step.Duration)
	}
}

func (s *sentences) retry(step *spec.Step) {
	switch step.Attempts {
	case 1:
		s.say("Makes one attempt, and no retry.")
		return
	case spec.Forever:
		s.say("Retries until the call succeeds, its context ends, or an error is not to be retried.")
	default:
		s.say("Makes up to %d attempts: the first, and %s.", step.Attempts, Count(float64(step.Attempts-1), "retry", "retries"))
	}
	s.schedule(step)
	if step.Attempts == spec.Forever {
		s.say("If the other side asks for a longer wait, it waits that long, up to %v.", step.Schedule.Max)
	} else {
		s.say("If the other side asks for a longer wait, it waits that long, or gives up if that is over %v.", step.Schedule.Max)
	}
	s.budget(step, "retry", "retries")
	if step.ResetAfter > 0 {
		s.say("An attempt that lasts %v starts the waits and the count afresh.", step.ResetAfter)
	}
}

func (s *sentences) budget(step *spec.Step, one, many string) {
	if step.Budget > 0 {
		s.say("Its calls share a budget of %s. Each success earns back %s of one, and one returns every 10s.",
			Count(float64(step.Reserve), one, many), step.Value("budget").Text)
	}
}

func (s *sentences) schedule(step *spec.Step) {
	schedule, first := step.Schedule, min(step.FirstWait(), step.Schedule.Max)
	switch {
	case first == 0 && schedule.Jitter.Kind != backoff.AbsoluteJitter:
		s.say("Does not wait between attempts.")
		return
	case schedule.Jitter.Kind == backoff.DecorrelatedJitter:
		s.say("Waits a random time from %v to three times the last wait, up to %v.", first, schedule.Max)
	case schedule.Growth == backoff.Linear:
		s.say("Waits %v, and %v more each time, up to %v.", first, first, schedule.Max)
	case schedule.Multiplier > 1:
		s.say("Waits %v, and %s times as long each time, up to %v.", first, step.Value("backoff").Text, schedule.Max)
	default:
		s.say("Waits %v between attempts.", first)
	}
	switch schedule.Jitter.Kind {
	case backoff.ProportionalJitter, backoff.AbsoluteJitter:
		s.say("Jitter adds up to %s to each wait.", step.Value("jitter").Text)
		if _, hi := schedule.Bounds(int(min(uint(step.Attempts-1), steady))); hi == schedule.Max {
			s.say("Where that would pass %v, the range slides down to end there; a longer maxWait avoids it.", schedule.Max)
		}
	case backoff.FullJitter:
		s.say("Jitter picks each wait at random, from zero up to that.")
	case backoff.EqualJitter:
		s.say("Jitter picks each wait at random, from half of that up to all of it.")
	default:
	}
}

func (s *sentences) adapterKeys(step *spec.Step) {
	if step.Attempts == 1 {
		return
	}
	list := func(items []string, none string) string {
		if len(items) == 0 {
			return none
		}
		return strings.Join(items, ", ")
	}
	s.say("HTTP only: retries network errors, timeouts and %s.", list(step.Status, "no status"))
	if step.Methods != nil {
		s.say("HTTP only: resends %s, even if the server may have acted on it.", list(step.Methods, ""))
	}
	if step.Exit != nil {
		s.say("Commands only: retries these exit codes: %s.", list(step.Exit, "none"))
	}
	if step.Given("codes") != nil {
		s.say("gRPC only: retries these codes: %s.", list(step.Codes, "none"))
	}
}

func (s *sentences) breaker(steps spec.Policy, index int) {
	step := steps[index]
	cfg, isRetry := step.Breaker, func(s *spec.Step) bool { return s.Kind == spec.Retry }
	window := "the last " + Count(float64(cfg.Window), "call", "calls")
	if cfg.TimeWindow > 0 {
		window = "the calls in the last " + spec.FormatDuration(cfg.TimeWindow)
	}
	s.say("Opens when %s of %s have failed, once it has seen at least %d.", step.Value("failureRate").Text, window, cfg.MinCalls)
	s.say("Then refuses calls for %v, admits %s, and closes if none fails.", cfg.Wait, Count(float64(cfg.HalfOpen), "probe", "probes"))
	if slices.ContainsFunc(steps[index:], isRetry) {
		s.say("Counts each call once, after its retries.")
	} else if slices.ContainsFunc(steps[:index], isRetry) {
		s.say("Counts every attempt as a call.")
	}
	if step.Shared != "" {
		s.say("Opens and closes with every breaker named %s in its store. Each process judges its own calls, and the probes are for all of them together.", step.Shared)
	}
	if cfg.SlowCall > 0 {
		s.say("A success that takes longer than %v counts as a failure.", cfg.SlowCall)
	}
	if step.Duration > 0 {
		s.timeout(steps, step)
	}
}

func (s *sentences) limit(step *spec.Step) {
	rate, calls := step.Rate, Count(float64(step.Rate.Limit), "call", "calls")
	switch rate.Algorithm {
	case ratelimit.TokenBucket:
		s.say("Passes a burst of %d, and then %s every %v.", rate.Burst, calls, rate.Per)
	case ratelimit.LeakyBucket:
		s.say("Passes one call every %s, never in a burst. Up to %d may queue.", Millis(float64(rate.Per)/ms/float64(rate.Limit)), rate.Burst)
	case ratelimit.FixedWindow:
		s.say("Passes %s in each %v of the clock, so twice as many can pass around a boundary.", calls, rate.Per)
	case ratelimit.SlidingWindow:
		s.say("Never passes more than %s in any %v.", calls, rate.Per)
	}
	if step.Shared != "" {
		s.say("That is for all the processes together that have a limit named %s in its store.", step.Shared)
	}
	switch {
	case step.MaxWait == 0:
		s.say("Refuses any call that would have to wait.")
	case step.MaxWaitGiven:
		s.say("A call waits for its turn, or is refused at once if that is over %v off.", step.MaxWait)
	default:
		s.say("A call waits for its turn, or is refused at once if that is over %v off. On a server it does not wait.", step.MaxWait)
	}
}

func (s *sentences) bulkhead(step *spec.Step) {
	if s.say("Runs at most %s at once.", Count(float64(step.Slots), "call", "calls")); step.Queue == 0 {
		s.say("Refuses the rest.")
	} else {
		s.say("Up to %d more wait in order, each for at most %v. The rest are refused.", step.Queue, step.MaxWait)
	}
}

func (s *sentences) hedge(step *spec.Step) {
	when := spec.FormatDuration(step.After)
	if step.Quantile > 0 {
		when = "the " + step.Value("after").Text + " of recent successes, once there are 100"
	}
	s.say("Starts up to %s, each when the last has taken %s.", Count(float64(step.Hedges), "further attempt", "further attempts"), when)
	s.say("The first success wins, and the rest are cancelled.")
	s.budget(step, "hedge", "hedges")
	s.say("Acts only in DoConcurrent, and in HTTP on these methods: %s.", step.Value("methods").Text)
}

// Count returns a number with its noun.
func Count(n float64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.FormatFloat(n, 'f', 0, 64) + " " + many
}

// Millis prints milliseconds as a duration, to three or four figures.
func Millis(n float64) string {
	const year = 365 * 24 * float64(time.Hour) / ms
	if n >= year {
		return Count(math.Round(n/year), "year", "years")
	}
	d, unit := time.Duration(math.Round(n*ms)), time.Nanosecond
	for (d/unit >= 10_000 || d >= time.Minute) && unit < time.Second {
		unit *= 10
	}
	return spec.FormatDuration(d.Round(unit))
}

// Range prints two times in milliseconds, or one if they are the same.
func Range(lo, hi float64) string {
	if lo == hi {
		return Millis(lo)
	}
	return Millis(lo) + " to " + Millis(hi)
}
