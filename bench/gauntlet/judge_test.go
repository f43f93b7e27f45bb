package gauntlet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rebound-go/rebound"
)

// probeTime is the longest that a breaker's three probes take. Calls are flowing by then, but others are still refused.
const probeTime = 3 * latency

// A result is a trial's figures, beside those of the same trial with no policy.
type result struct {
	lost, lostAnyway int
	harmed           int           // lost, though they succeed with no policy and are within the line's limits
	limited          int           // lost to the line's own limits
	recovery         time.Duration // from the trouble's end to the start of the last call that was harmed
	perCall          float64       // attempts for each call that began on the failing service
	opened           bool
	failures         int // attempts that had failed when the breaker first opened

	miss  string // the rule that it broke, if any
	cause error  // of the first call that was harmed
}

// A demand is the most that a situation asks of a line's limits, going by its run with no policy.
type demand struct{ overRate, overSlots bool }

func (t *trial) demand(base *trial) (d demand) {
	records := slices.Clone(base.records)
	slices.SortStableFunc(records, func(a, b record) int { return cmp.Compare(a.start, b.start) })
	var ends []time.Duration
	tokens, asOf := float64(t.policy.burst), time.Duration(0)
	for _, r := range records {
		if t.policy.slots > 0 && !d.overSlots {
			ends = append(slices.DeleteFunc(ends, func(end time.Duration) bool { return end < r.start }), r.end)
			d.overSlots = len(ends) > t.policy.slots
		}
		tokens = min(tokens+(r.start-asOf).Seconds()*t.policy.rate, float64(t.policy.burst)) - 1
		d.overRate, asOf = d.overRate || t.policy.rate > 0 && tokens < 0, r.start
	}
	if t.way.server && t.clients == 0 && !t.keyed { // LIMIT is for each of a thousand clients
		d.overRate = false
	}
	return d
}

// beyondLimits reports whether a call was lost to a limit that the line states, and that the situation passes.
func (t *trial) beyondLimits(id int, d demand) bool {
	r, c := t.records[id], t.calls[id]
	timed := c.length()
	if t.way != viaDo && !t.way.server { // a client's TIMEOUT limits silence
		timed = c.takes
	}
	switch {
	case r.refusedBy(rebound.ErrOpen):
		return false
	case r.refusedBy(rebound.ErrRateLimited):
		return d.overRate
	case r.refusedBy(rebound.ErrBulkheadFull):
		return d.overSlots || d.overRate // a call holds its slot while it waits for LIMIT
	case (d.overRate || d.overSlots) && r.end-r.start >= t.patienceFor(c): // it spent its time in a queue; see admissible
		return true
	}
	return t.policy.timeout > 0 && timed >= t.policy.timeout || t.policy.deadline > 0 && c.length() >= t.policy.deadline
}

func (t *trial) measure(base *trial) (res result) {
	d := t.demand(base)
	var calls, attempts int
	for id, r := range t.records {
		anyway := base.records[id].lost()
		if anyway {
			res.lostAnyway++
		}
		if r.start >= t.from {
			calls, attempts = calls+1, attempts+r.attempts
		}
		if !r.lost() {
			continue
		}
		res.lost++
		switch {
		case anyway:
		case t.beyondLimits(id, d):
			res.limited++
		default:
			res.harmed++
			res.cause, res.recovery = cmp.Or(res.cause, r.refusal, r.err), max(res.recovery, r.start-t.to)
		}
	}
	res.perCall = float64(attempts) / float64(calls)
	res.opened = t.openedAt > 0
	for _, at := range t.failures {
		if !res.opened || at <= t.openedAt {
			res.failures++
		}
	}
	if t.policy.line != "" {
		res.miss = t.judge(res, d)
	}
	return res
}

// judge returns the rule that a trial broke, or "".
func (t *trial) judge(res result, d demand) string {
	switch t.kind {
	case healthy:
		if res.harmed > 0 {
			return fmt.Sprintf("lost %d calls that succeed with no policy (%v)", res.harmed, res.cause)
		}
		if due := t.admissible(); len(t.calls)-res.lost < due {
			return fmt.Sprintf("served %d calls, where its limit admits %d", len(t.calls)-res.lost, due)
		}
	case lossy:
		if res.lost-res.limited > res.lostAnyway {
			return fmt.Sprintf("lost %d calls, and no policy loses %d (%v)", res.lost, res.lostAnyway, res.cause)
		}
	case brief:
		// A wait that the line gives its breaker is one of its own limits.
		if allowed := max(t.to-t.from, time.Second, t.policy.wait); res.recovery > allowed+probeTime {
			return fmt.Sprintf("still lost calls %v after the trouble, and may for %v (%v)", res.recovery.Round(ms), allowed, res.cause)
		}
	case down:
		return t.judgeProtection(res, d)
	}
	return ""
}

// admissible returns how many calls a LIMIT must serve of steady traffic that outruns it, and zero for any other.
func (t *trial) admissible() int {
	if t.patience == 0 || t.policy.rate == 0 {
		return 0
	}
	return min(len(t.calls), int(t.policy.rate*t.calls[len(t.calls)-1].at.Seconds()))
}

func (t *trial) judgeProtection(res result, d demand) string {
	switch {
	case t.policy == byDefault && res.perCall > 1.05:
		return fmt.Sprintf("made %.3f attempts a call", res.perCall)
	case t.policy.window == 0:
	case res.failures > t.policy.window:
		return fmt.Sprintf("let %d attempts fail with its breaker closed, whose window is %d", res.failures, t.policy.window)
	case !res.opened && !d.overSlots: // a full bulkhead keeps calls from the service, and so from the breaker
		return "never opened its breaker"
	}
	return ""
}
