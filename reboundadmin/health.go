package reboundadmin

import (
	"cmp"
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

// An activity is what a series has counted lately. It is zero if there is no series.
type activity struct {
	recent, minute   counts
	failure, refuser cause // the last of each
	idle             bool
}

func activityOf(s *series, now tick) (a activity) {
	if s == nil {
		return a
	}
	a.recent, a.minute = s.sum(now, recentTicks), s.sum(now, minuteTicks)
	if a.recent[calls]+a.recent[attempts]+a.recent[refusals] == 0 { // where calls are few, the latest are older
		a.recent = a.minute
	}
	a.failure, a.refuser, a.idle = cause(s.lastFailure.Load()), cause(s.lastRefusal.Load()), a.minute == counts{}
	return a
}

// judge gives a row its health, from its steps' state and its activity.
func (r *Row) judge(t traits, s *rebound.Snapshot, a *activity) {
	r.Health, r.State = OK, "ok"
	if a.idle {
		r.State = "idle"
	}
	if len(s.Breakers) == 0 && t.breakers { // it has no state yet, or only lies above other keys
		r.judgeForcing(cmp.Or(s.Forced, t.forced))
	}
	r.judgeBreakers(s, a)
	if r.Health != Failing { // or its breaker has said it all
		r.judgeCalls(a)
	}
	r.judgeQueues(s)
	r.judgeTrials(a)
}

func (r *Row) judgeForcing(state breaker.State) {
	switch state {
	case breaker.ForcedOpen:
		r.find(Failing, "forced open", "every call is refused for as long as it is forced")
	case breaker.ForcedClosed:
		r.find(Notice, "forced closed", "the breaker cannot open for as long as it is forced")
	default:
		return
	}
	r.mark("forced")
}

func (r *Row) judgeBreakers(s *rebound.Snapshot, a *activity) {
	because := func(reason string) string {
		if a.failure == 0 {
			return reason
		}
		return reason + "; the last failure was " + a.failure.String()
	}
	for _, b := range s.Breakers {
		switch {
		case b.State == breaker.Closed:
		case b.Shadow:
			r.mark("shadow")
			r.find(Notice, "", "a shadowed breaker is "+stateWords(b.State))
		case forClientsAlone(b):
			r.find(Degraded, "refusing", "the breaker is refusing "+count(b.RefusedClients, "client", "clients"))
		case b.State == breaker.Open:
			r.find(Failing, "open", because("calls are refused"))
		case b.State == breaker.HalfOpen && a.minute[failedAttempts]+a.minute[refusals] > 0:
			r.find(Failing, "half-open", because("only probes pass"))
		case b.State == breaker.HalfOpen: // as one stays, however long ago its last call was
			r.find(Notice, "half-open", because("the next calls are probes"))
		default:
			r.judgeForcing(b.State)
		}
	}
}

func share(part, whole int) float64 { return float64(part) / float64(max(whole, 1)) }

func (r *Row) judgeCalls(a *activity) {
	failed, lost := share(a.recent[failedAttempts], a.recent[attempts]), share(a.recent[failedCalls], a.recent[calls])
	switch {
	case failed >= failingShare && (r.Key != "" || lost >= failingShare): // a host's calls may be saved by another host
		r.find(Failing, "failing", "most attempts are failing, last with "+a.failure.String())
	case failed >= degradedShare:
		r.find(Degraded, "degraded", "some attempts are failing, last with "+a.failure.String())
	case a.recent[refusals] == 0 && share(a.minute[failedAttempts], a.minute[attempts]) >= degradedShare:
		r.find(Notice, "recovered", "attempts failed in the last minute, last with "+a.failure.String())
	}
	switch {
	case a.recent[refusals] > 0 && lost >= failingShare:
		r.find(Failing, "refusing", a.refuser.String()+" is refusing most calls")
	case a.recent[refusals] > 0:
		r.find(Degraded, "refusing", a.refuser.String()+" is refusing some attempts")
	case lost >= degradedShare && failed < degradedShare:
		r.find(Degraded, "degraded", "some calls are failing")
	}
}

// judgeTrials says what shadows and FAULT have done.
func (r *Row) judgeTrials(a *activity) {
	for _, trial := range [...]struct {
		measure
		mark, did string
	}{{shadowRefusals, "shadow", "a shadow would have refused"}, {shadowWaits, "shadow", "a shadow would have delayed"}, {injections, "injected", "FAULT acted on"}} {
		if n := a.minute[trial.measure]; n > 0 {
			r.mark(trial.mark)
			r.find(Notice, "", trial.did+" "+count(n, "attempt", "attempts")+" in the last minute")
		}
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
