package check

import (
	"slices"
	"strings"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/status"
	"github.com/rebound-go/rebound/ratelimit"
)

func repeats(s *spec.Step) bool { return s.Kind.Repeats && builtin.RetryOf(s).Attempts != 1 }

// enforces reports whether a step is of a kind, and no shadow.
func enforces(s *spec.Step, kind *spec.Kind) bool { return s.Kind == kind && !s.Shadow }

// queues reports whether a step can hold a call back.
func queues(s *spec.Step) bool { return s.MaxDelay > 0 && !s.Shadow }

func limitOutsideRetry(s *site) {
	if i := slices.IndexFunc(s.inner, repeats); enforces(s.Step, builtin.Limit) && i >= 0 {
		kind := s.inner[i].Kind
		s.report("", text("LIMIT counts each call once, so the further attempts of the %s inside it escape the limit", kind),
			text("move LIMIT to the right of %s", kind))
	}
}

// limitOutsideQueue is no mistake on a server, where the other order lets one client fill the bulkhead.
func limitOutsideQueue(s *site) {
	if !s.server && enforces(s.Step, builtin.Limit) && slices.ContainsFunc(s.inner, func(s *spec.Step) bool { return s.Kind == builtin.Bulkhead && queues(s) }) {
		s.report("", "calls that have had their turn gather in BULKHEAD's queue, and can then start faster than the limit",
			"move LIMIT to the right of BULKHEAD")
	}
}

func bulkheadOutsideRetry(s *site) {
	if enforces(s.Step, builtin.Bulkhead) && slices.ContainsFunc(s.inner, func(s *spec.Step) bool { return retries(s) && waits(s) }) {
		s.report("", "a call holds its BULKHEAD slot through every wait of the RETRY inside it", "move BULKHEAD to the right of RETRY")
	}
}

// breakerStarved finds a LIMIT that lets too few calls into a breaker's time window.
func breakerStarved(s *site) {
	window, at := builtin.BreakerOf(s.Step).TimeWindow, len(s.outer)
	for i, limit := range s.all {
		if window == 0 || s.Shadow || !enforces(limit, builtin.Limit) || builtin.LimitOf(limit).Auto || i < at && slices.ContainsFunc(s.all[i:at], repeats) {
			continue
		}
		rate := builtin.LimitOf(limit).Rate
		most := float64(rate.Limit) * float64(window) / float64(rate.Per)
		switch rate.Algorithm {
		case ratelimit.LeakyBucket:
			most++
		case ratelimit.FixedWindow:
			most += 2 * float64(rate.Limit)
		default:
			most += float64(rate.Burst)
		}
		if most < float64(builtin.BreakerOf(s.Step).MinCalls) {
			s.report("minCalls window",
				text("%s lets at most %d calls start in the window of %s, which is fewer than minCalls (%d)", limit, int(most), duration(window), builtin.BreakerOf(s.Step).MinCalls),
				"lengthen the window, or lower minCalls")
			return
		}
	}
}

func hedgeNeverStarts(s *site) {
	limit, _ := s.all.AttemptLimits()
	slows := func(s *spec.Step) bool { return builtin.FaultOf(s).Delay > 0 }
	if slices.ContainsFunc(s.inner, retries) || slices.ContainsFunc(s.inner, queues) || slices.ContainsFunc(s.all, slows) {
		limit = 0 // what is inside can outlast one attempt
	}
	if deadline := tightestDeadline(s.outer); deadline != nil && (limit == 0 || deadline.Deadline < limit) {
		limit = deadline.Deadline
	}
	if limit > 0 && builtin.HedgeOf(s.Step).After >= limit {
		s.report("after", text("the first attempt is ended after %s, before a hedge would start at %s", duration(limit), duration(builtin.HedgeOf(s.Step).After)),
			"hedge sooner, or use a quantile such as p95")
	}
}

func hedgesWrites(s *site) {
	if writes := slices.DeleteFunc(slices.Clone(builtin.HedgeOf(s.Step).Methods), status.ReadOnly); s.Kind == builtin.Hedge && len(writes) > 0 {
		s.report("methods", text("methods lists %s, so two copies of a write can be in flight, and the loser can land last", strings.Join(writes, ", ")),
			"remove it, unless these requests change nothing")
	}
}
