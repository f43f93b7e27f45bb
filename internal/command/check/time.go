package check

import (
	"math"
	"slices"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/explain"
	"github.com/rebound-go/rebound/internal/words"
)

func unreachableAttempts(s *site) {
	if !retries(s.Step) {
		return
	}
	rounds, deadline := explain.Rounds(s.all, len(s.outer))
	switch fit := words.Count(rounds, "attempt fits", "attempts fit"); {
	case rounds < float64(s.retry().Attempts):
		s.report("maxAttempts retries",
			text("RETRY allows %d attempts, but only %s in DEADLINE(%s), even if each fails at once", s.retry().Attempts, fit, duration(deadline)),
			text("lower maxAttempts to %.0f, shorten the waits, or lengthen the DEADLINE", rounds))
	case rounds == 1:
		s.report("waitDuration", text("the first wait outlasts DEADLINE(%s), so there is never a retry", duration(deadline)),
			"shorten waitDuration, or lengthen the DEADLINE")
	}
}

func timeoutExceedsDeadline(s *site) {
	if deadline := tightestDeadline(s.all); deadline != nil && s.Timeout > deadline.Deadline {
		s.report("duration timeout",
			text("each attempt is given %s, but %s ends it first", duration(s.Timeout), deadline),
			"make the attempt's limit shorter than the DEADLINE, so that an attempt that hangs can be retried")
	}
}

func noTimeToRetry(s *site) {
	deadline := tightestDeadline(s.outer)
	if !retries(s.Step) || deadline == nil {
		return
	}
	timeout, _ := s.all.AttemptLimits()
	if wait, _ := s.retry().Schedule.Bounds(1); wait < deadline.Deadline && timeout <= deadline.Deadline && timeout+wait >= deadline.Deadline {
		s.report("", text("an attempt that times out after %s leaves no time in %s for a wait and a retry", duration(timeout), deadline),
			"shorten the attempt's limit, or lengthen the DEADLINE")
	}
}

func foreverWithoutBound(s *site) {
	if forever(s.Step) && tightestDeadline(s.outer) == nil {
		s.report("maxAttempts retries", "nothing here ends RETRY(forever), so a call lasts as long as the outage",
			"put a DEADLINE to its left, unless this is a reconnect loop that its caller cancels")
	} else if retries(s.Step) && s.retry().ResetAfter > 0 {
		if rounds, _ := explain.Rounds(s.all, len(s.outer)); math.IsInf(rounds, 1) && tightestDeadline(s.outer) == nil {
			s.report("resetAfter", "each attempt that lasts resetAfter starts the count afresh, so nothing here ends the retries",
				"put a DEADLINE to its left, unless this is a reconnect loop that its caller cancels")
		}
	}
}

func slowCallUnreachable(s *site) {
	timeout, _ := s.all.AttemptLimits()
	if deadline := tightestDeadline(s.all); deadline != nil && (timeout == 0 || deadline.Deadline < timeout) {
		timeout = deadline.Deadline
	}
	if slow := builtin.BreakerOf(s.Step).SlowCall; timeout > 0 && slow >= timeout && !slices.ContainsFunc(s.inner, retries) {
		s.report("slowCall", text("attempts time out after %s, before they count as slow at %s", duration(timeout), duration(slow)),
			"make slowCall shorter than the attempt's limit, or remove it")
	}
}
