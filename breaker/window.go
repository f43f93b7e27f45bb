package breaker

import (
	"sync/atomic"
	"time"
)

type tally struct{ calls, failures int }

// A window holds the outcomes that a closed breaker judges. Each method that counts a call is given
// its number, and the breaker's count of the calls that have started.
type window interface {
	succeed(now time.Time, number uint64, started *atomic.Uint64)
	ignore(now time.Time, number uint64, started *atomic.Uint64)
	// fail returns the calls by which the failure is to be judged.
	fail(now time.Time, number uint64, started *atomic.Uint64) tally
	// recovered reports whether the calls that started after the failures are doing well. The
	// number is that of a success that it was not told of.
	recovered(sampled uint64, failureRate float64) bool
	// calls returns how many calls it holds.
	calls(started uint64) int
	// settled reports whether it need not be told of successes.
	settled() bool
	// failedSince reports whether it holds a failure from the given stretch of time.
	failedSince(now time.Time, ago time.Duration) bool

	// total and fill carry the counts from one window to another, as if the calls had just ended.
	total(now time.Time, started uint64) tally
	fill(now time.Time, started uint64, t tally)
}

// newWindow returns a window for the calls whose numbers come after the given one.
func newWindow(cfg *Config, before uint64) window {
	if cfg.TimeWindow > 0 {
		return &timeWindow{width: max(cfg.TimeWindow/buckets, 1), seen: before}
	}
	w := &countWindow{before: before}
	w.resize(cfg)
	return w
}

// carryOver returns a window for new settings. Between two count windows the order of
// calls is kept, and otherwise the share of failures.
func carryOver(now time.Time, from window, cfg *Config, started uint64) window {
	if counted, ok := from.(*countWindow); ok && cfg.TimeWindow == 0 {
		counted.resize(cfg)
		return counted
	}
	to := newWindow(cfg, started)
	to.fill(now, started, from.total(now, started))
	return to
}
