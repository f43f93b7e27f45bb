package reboundadmin

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
)

// The shares of failures at which something is failing, and degraded.
const failingShare, degradedShare = 0.5, 0.02

func (h Health) rank() int { return slices.Index([]Health{OK, Notice, Degraded, Failing}, h) }

func (h Health) isTrouble() bool { return h == Failing || h == Degraded }

// find adds a reason to a row. The first of the worst gives it its state.
func (r *Row) find(h Health, state, reason string) {
	at := len(r.Reasons)
	if h.rank() > r.Health.rank() {
		r.Health, r.State, at = h, cmp.Or(state, r.State), 0
	}
	if reason != "" && !slices.Contains(r.Reasons, reason) {
		r.Reasons = slices.Insert(r.Reasons, at, reason)
	}
}

func (r *Row) mark(mark string) {
	if !slices.Contains(r.Marks, mark) {
		r.Marks = append(r.Marks, mark)
	}
}

// judge gives a row its health, from its steps' state and its counts. The series may be nil.
func (r *Row) judge(t traits, s *rebound.Snapshot, counted *series, now tick) {
	r.Health, r.State = OK, "ok"
	var recent, minute counts
	if counted != nil {
		recent, minute = counted.sum(now, recentTicks), counted.sum(now, minuteTicks)
	}
	idle := counted != nil && minute == counts{}
	if idle {
		r.State = "idle"
	}
	if len(s.Breakers) == 0 && t.breakers { // it has no state yet, or only lies above other keys
		r.judgeForcing(cmp.Or(s.Forced, t.forced))
	}
	r.judgeBreakers(s, idle)
	if counted != nil {
		r.judgeCounts(counted, recent, minute)
	}
	r.judgeQueues(s)
}

func (r *Row) judgeForcing(state breaker.State) {
	switch state {
	case breaker.ForcedOpen:
		r.find(Failing, "forced open", "every call is refused until it is reset")
	case breaker.ForcedClosed:
		r.find(Notice, "forced closed", "the breaker cannot open until it is reset")
	default:
		return
	}
	r.mark("forced")
}

func (r *Row) judgeBreakers(s *rebound.Snapshot, idle bool) {
	for _, b := range s.Breakers {
		switch {
		case b.State == breaker.Closed:
		case b.Shadow:
			r.mark("shadow")
			r.find(Notice, "", "a shadowed breaker is "+stateWords(b.State))
		case forClientsAlone(b):
			r.find(Degraded, "refusing", "the breaker is refusing "+count(b.RefusedClients, "client", "clients"))
		case b.State == breaker.Open:
			r.find(Failing, "open", "")
		case b.State == breaker.HalfOpen && idle:
			r.find(Notice, "half-open", "the next calls are probes")
		case b.State == breaker.HalfOpen:
			r.find(Failing, "half-open", "")
		default:
			r.judgeForcing(b.State)
		}
	}
}

func share(part, whole int) float64 { return min(float64(part)/float64(max(whole, 1)), 1) }

func (r *Row) judgeCounts(counted *series, recent, minute counts) {
	if recent[calls]+recent[attempts]+recent[refusals] == 0 { // where calls are few, the latest are older
		recent = minute
	}
	failure, refuser := cause(counted.lastFailure.Load()), cause(counted.lastRefusal.Load())
	failed, lost := share(recent[failedAttempts], recent[attempts]), share(recent[failedCalls], recent[calls])
	failures := func() string {
		return fmt.Sprintf("%.0f%% of the latest attempts failed, last with %s", 100*failed, failure)
	}
	switch {
	case failed >= failingShare && (r.Key != "" || lost >= failingShare):
		r.find(Failing, "failing", failures())
	case failed >= degradedShare:
		r.find(Degraded, "degraded", failures())
	case share(minute[failedAttempts], minute[attempts]) >= degradedShare:
		r.find(Notice, "recovering", "attempts failed in the last minute, last with "+failure.String())
	}
	switch {
	case recent[refusals] > 0 && lost >= failingShare:
		r.find(Failing, "refusing", refuser.String()+" is refusing calls")
	case recent[refusals] > 0:
		r.find(Degraded, "refusing", refuser.String()+" has refused some of the latest attempts")
	case lost >= degradedShare && failed < degradedShare:
		r.find(Degraded, "degraded", fmt.Sprintf("%.0f%% of the latest calls failed", 100*lost))
	}
	if minute[shadowRefusals] > 0 {
		r.mark("shadow")
		r.find(Notice, "", "a shadow would have refused "+count(minute[shadowRefusals], "attempt", "attempts")+" in the last minute")
	}
	if minute[injections] > 0 {
		r.mark("injected")
		r.find(Notice, "", "FAULT acted on "+count(minute[injections], "attempt", "attempts")+" in the last minute")
	}
}

func (r *Row) judgeQueues(s *rebound.Snapshot) {
	for _, l := range s.Limiters {
		if l.Waiting > 0 && !l.Shadow {
			r.find(Degraded, "queueing", count(l.Waiting, "call waits", "calls wait")+" for LIMIT")
		}
	}
	for _, b := range s.Bulkheads {
		if b.Waiting > 0 && !b.Shadow {
			r.find(Degraded, "queueing", count(b.Waiting, "call waits", "calls wait")+" for BULKHEAD")
		}
	}
	for _, b := range s.Budgets {
		if b.Left < 1 {
			r.find(Degraded, "degraded", "the budget for retries is spent")
		}
	}
}
