package explain

import (
	"math"
	"time"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/spec"
)

// Times here are nanoseconds in a float64, so that "no bound" is infinity and a
// product of large counts does not overflow.
var unbounded = math.Inf(1)

// A view is a policy from one step inwards, with the limits that apply there.
type view struct {
	steps    spec.Policy
	timeout  float64 // of each attempt
	deadline float64 // the tightest DEADLINE outside
	// slowed is what the FAULTs outside can add to an attempt. An adapter that keeps TIMEOUT
	// itself, as HTTP's does, starts its clock only after that.
	slowed float64
}

func viewOf(steps spec.Policy) view {
	v := view{steps: steps, timeout: unbounded, deadline: unbounded}
	if timeout, _ := steps.AttemptLimits(); timeout > 0 {
		v.timeout = float64(timeout)
	}
	return v
}

// retry returns the first step's settings, which are zero unless it is a RETRY.
func (v view) retry() *builtin.RetrySettings { return builtin.RetryOf(v.steps[0]) }

// inner steps past the first step.
func (v view) inner() view {
	if s := v.steps[0]; s.Deadline > 0 {
		v.deadline = min(v.deadline, float64(s.Deadline))
	}
	if f := builtin.FaultOf(v.steps[0]); f.Rate > 0 && !f.Fails() && float64(f.Delay) < v.timeout {
		v.slowed += float64(f.Delay)
	}
	v.steps = v.steps[1:]
	return v
}

// injected returns how long an attempt can take that the first step fails, if that is a FAULT. Such an
// attempt goes past the steps inside, and so past their DEADLINE.
func (v view) injected() float64 {
	f := builtin.FaultOf(v.steps[0])
	if f.Rate == 0 || !f.Fails() {
		return 0
	}
	return min(v.slowed+min(float64(f.Delay), v.timeout), v.deadline)
}

func (v view) longestAttempt() float64 {
	if len(v.steps) == 0 {
		return min(v.slowed+v.timeout, v.deadline)
	}
	return max(v.injected(), v.inner().longestAttempt())
}

// resets reports whether an attempt can last long enough to reset the first
// step's count.
func (v view) resets() bool {
	s := v.retry()
	if s.ResetAfter == 0 || s.Attempts == 1 || float64(s.ResetAfter) >= v.deadline {
		return false
	}
	return float64(s.ResetAfter) <= v.longestAttempt()
}

// limit returns the first step's own limit on its attempts.
func (v view) limit() float64 {
	if v.retry().Attempts == builtin.Forever || v.resets() {
		return unbounded
	}
	return float64(v.retry().Attempts)
}

// wait returns the range of the first step's nth wait.
func (v view) wait(n int) span {
	s := v.retry()
	if s.Attempts != builtin.Forever {
		n = min(n, s.Attempts-1)
	}
	lo, hi := s.Schedule.Bounds(n)
	if v.resets() { // it may be any of the waits so far
		first, _ := s.Schedule.Bounds(1)
		lo = min(lo, first)
	}
	return span{float64(lo), float64(hi)}
}

// steady is a retry by which any schedule that will reach its cap has done so,
// or is growing too slowly to matter.
const steady = spec.MaxCount

// rounds returns how many times the first step, a RETRY, can run what is inside
// it. That is most when every attempt fails at once and every wait is its shortest.
func (v view) rounds() float64 {
	limit := v.limit()
	if v.deadline == unbounded {
		return limit
	}
	last := v.wait(steady)
	n, elapsed := 1.0, 0.0
	for ; n < limit; n++ {
		wait := v.wait(int(n))
		if wait == last || n == steady { // the rest are alike
			n = min(limit, n+math.Ceil((v.deadline-elapsed)/min(wait.lo, last.lo))-1)
			break
		}
		if elapsed += wait.lo; elapsed >= v.deadline {
			break
		}
	}
	if s := v.retry(); v.resets() && s.Attempts != builtin.Forever {
		n = min(n, float64(s.Attempts)+float64(s.Attempts-1)*math.Floor(v.deadline/float64(s.ResetAfter)))
	}
	return n
}

// hedges returns how many further attempts the first step can start. Each needs an
// earlier one to be running still.
func (v view) hedges(inner spans) float64 {
	s := builtin.HedgeOf(v.steps[0])
	if s.Hedges == 0 || float64(s.After) > inner.longest() {
		return 0
	}
	return min(float64(s.Hedges), math.Ceil(v.deadline/float64(s.After))-1)
}

// bounds are the extremes of a call.
type bounds struct {
	attempts float64 // the most
	gap      float64 // the shortest wait between two of them
	times    spans   // that it can take, if nobody asks it to wait
}

func (v view) bounds() bounds {
	if len(v.steps) == 0 {
		return bounds{1, unbounded, spans{{0, v.longestAttempt()}}}
	}
	b := v.inner().bounds()
	if v.steps[0].Kind == builtin.Retry {
		rounds := v.rounds()
		if rounds > 1 {
			b.attempts, b.gap = b.attempts*rounds, min(b.gap, v.wait(1).lo, v.wait(steady).lo)
		}
		b.times = v.retriedTimes(b.times, rounds)
	} else {
		if v.steps[0].Kind == builtin.Hedge {
			b.attempts, b.gap = b.attempts*(1+v.hedges(b.times)), 0
		}
		b.times = spans{{0, v.delay(b.times)}}.then(b.times, v.deadline)
		b.times = append(b.times, span{0, v.injected()}).tidy(v.deadline)
	}
	if b.gap > 0 && b.gap < unbounded {
		b.attempts = min(b.attempts, math.Ceil(v.deadline/b.gap))
	}
	return b
}

// Rounds returns how many times the RETRY at an index can run what is inside it,
// and the DEADLINE around it, which is zero if there is none.
func Rounds(steps spec.Policy, index int) (rounds float64, deadline time.Duration) {
	v := viewOf(steps)
	for range index {
		v = v.inner()
	}
	if v.deadline != unbounded {
		deadline = time.Duration(v.deadline)
	}
	return v.rounds(), deadline
}
