package gen

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rebound-go/rebound/backoff"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/words"
)

// envoy writes the fields of a RouteAction, which go under a route's "route:".
func (p *flat) envoy() string {
	var out strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&out, format+"\n", args...) }
	retries := p.Attempts - 1
	if p.Attempts == builtin.Forever {
		retries = 1000
		p.lose("retrying forever", "cut to 1000 retries")
	}
	if p.Budget > 0 {
		const instead = leftOut + ", since Envoy sets retry_budget on the cluster"
		p.loseKey("budget", instead)
		if p.retry.Given("reserve") != nil {
			p.loseKey("reserve", instead)
		}
	}
	line("timeout: %s # for all attempts together; 0s is none, and the default would be 15s", p.envoyLimit(p.deadline))
	line("retry_policy:")
	// Envoy ignores the rest of a policy that has no retry_on.
	codes, on := p.statuses(), "connect-failure,refused-stream,reset"
	if codes != nil {
		on += ",retriable-status-codes"
	}
	line("  retry_on: %s", on)
	line("  num_retries: %d", retries)
	if p.timeout > 0 {
		line("  per_try_timeout: %s", p.envoyLimit(p.timeout))
	}
	switch {
	case p.idle == nil:
	case p.idle.Duration == 0:
		p.note("Envoy's stream_idle_timeout, 5m by default, ends a silent body in spite of " + named(p.idle))
	case p.idle.Duration < p.timeout:
		p.lose(named(p.idle), leftOut+", since per_try_idle_timeout would also end an attempt that waits that long for its headers")
	default:
		line("  per_try_idle_timeout: %s", p.envoyLimit(p.idle.Duration))
	}
	if codes != nil {
		line("  retriable_status_codes: [%s]", strings.Join(each(codes, strconv.Itoa), ", "))
	}
	if retries == 0 {
		return p.header("#", p.writes("envoy")) + out.String()
	}
	line("  retriable_request_headers: # a request must match one of these")
	line("    - name: \":method\"\n      string_match: {safe_regex: {regex: %q}}", strings.Join(p.methods(), "|"))
	line("    - name: idempotency-key\n      string_match: {safe_regex: {regex: \".+\"}}")
	base, limit := p.envoyWaits()
	line("  retry_back_off:\n    base_interval: %s\n    max_interval: %s", seconds(base), seconds(limit))
	line("  rate_limited_retry_back_off:\n    reset_headers: [{name: retry-after, format: SECONDS}]\n    max_interval: %s", seconds(max(p.Schedule.Max, time.Millisecond)))
	p.note("Envoy passes on its last attempt's answer, so a write that it has resent may have been carried out in spite of a 409 or a 429; " +
		"the caller must keep the same Idempotency-Key if it tries again")
	p.note("Envoy allows a cluster only 3 retries at a time, unless its circuit_breakers set max_retries or a retry_budget")
	p.note("Envoy ignores a Retry-After that is a date or is over " + words.Duration(p.Schedule.Max) + ", and retries on its own schedule")
	return p.header("#", p.writes("envoy")) + out.String()
}

// envoyLimit spells a time limit. Envoy keeps whole milliseconds, and would take a shorter one for none.
func (p *flat) envoyLimit(limit time.Duration) string {
	if limit > 0 && limit < time.Millisecond {
		p.lose("a time limit under 1ms", "raised to 1ms")
		limit = time.Millisecond
	}
	return seconds(limit)
}

// envoyWaits fits the schedule to Envoy's, which is full jitter under a ceiling
// that doubles up to a limit.
func (p *flat) envoyWaits() (base, limit time.Duration) {
	schedule := p.Schedule
	if base, limit = min(p.FirstWait(), schedule.Max), schedule.Max; base < time.Millisecond {
		p.lose("a wait under 1ms", "raised to 1ms")
		base = time.Millisecond
	}
	switch {
	case schedule.Growth == backoff.Linear || schedule.Multiplier > 1 && schedule.Multiplier != 2:
		p.loseKey("backoff", "approximated by a factor of 2")
	case schedule.Multiplier != 2 && schedule.Jitter.Kind != backoff.DecorrelatedJitter:
		limit = base
	}
	const ownJitter = "Envoy always picks each wait at random, from zero up to the schedule's"
	switch jitter := p.retry.Given("jitter"); {
	case jitter == nil:
		p.note(ownJitter)
	case schedule.Jitter.Kind == backoff.FullJitter:
		p.note(ownJitter + ", which is " + named(jitter))
	default:
		p.loseKey("jitter", ownJitter)
	}
	return base, max(base, limit)
}
