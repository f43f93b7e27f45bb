package check

import (
	"slices"
	"strings"

	"github.com/rebound-go/rebound/backoff"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/status"
)

func waits(s *spec.Step) bool {
	_, longest := builtin.RetryOf(s).Schedule.Bounds(1)
	return longest > 0
}

func foreverWithoutWait(s *site) {
	if forever(s.Step) && !waits(s.Step) {
		s.report("waitDuration", "RETRY(forever) with no wait calls a failing service as fast as it can",
			"give it a wait that grows, as in waitDuration:100ms, backoff:2, jitter:full")
	}
}

func noJitter(s *site) {
	if retries(s.Step) && waits(s.Step) && s.retry().Schedule.Jitter.Kind == backoff.NoJitter {
		s.report("jitter", "the waits have no jitter, so clients that failed together all come back together",
			"add jitter:full, or jitter:20% to stay near the schedule")
	}
}

func backoffNeverGrows(s *site) {
	switch {
	case !retries(s.Step) || s.retry().Schedule.Growth == backoff.Fixed && s.retry().Schedule.Jitter.Kind != backoff.DecorrelatedJitter:
	case s.retry().FirstWait() == 0:
		s.report("waitDuration", "the wait is set to grow, but starts at zero and so stays there", "give waitDuration a value, such as 100ms")
	case s.retry().FirstWait() >= s.retry().Schedule.Max:
		s.report("maxWait", "the wait is set to grow, but starts at maxWait and so stays there", "raise maxWait, or lower waitDuration")
	}
}

func nestedRetries(s *site) {
	outer := slices.IndexFunc(s.outer, retries)
	if !retries(s.Step) || outer < 0 {
		return
	}
	effect := "their attempts multiply"
	if a, b := builtin.RetryOf(s.outer[outer]).Attempts, s.retry().Attempts; a != builtin.Forever && b != builtin.Forever {
		effect += text(": %d × %d = %d", a, b, int64(a)*int64(b))
	}
	s.report("", "this RETRY is inside another, so "+effect, "keep one RETRY")
}

// hopeless lists the statuses that say that the request itself is wrong.
var hopeless = []string{"400", "401", "403", "404", "405", "410", "413", "415", "422", "4xx"}

func retriesClientError(s *site) {
	listed := slices.DeleteFunc(slices.Clone(s.retry().Status), func(code string) bool { return !slices.Contains(hopeless, code) })
	if retries(s.Step) && len(listed) > 0 {
		s.report("status", text("status lists %s: the request itself is at fault, and will fail the same way again", strings.Join(listed, ", ")),
			"remove it; of the 4xx statuses, 408 and 429 are the ones worth retrying")
	}
}

func repeatsWrites(s *site) {
	writes := slices.DeleteFunc(slices.Clone(s.retry().Methods), status.Idempotent)
	if retries(s.Step) && len(writes) > 0 {
		s.report("methods", text("methods lists %s, so a write that the server has already carried out can be sent again", strings.Join(writes, ", ")),
			"remove it and send an Idempotency-Key, unless these requests change nothing")
	}
}
