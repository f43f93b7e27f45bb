package rebound

import (
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/adapter"
	"github.com/rebound-go/rebound/internal/spec"
)

// minKeepIdle is the least time that an idle key's breaker is remembered.
const minKeepIdle = 10 * time.Minute

// A definition is a list of steps, with what the engine works out from it once.
type definition struct {
	adapter.Rules
	ids       []int         // for each step, a number that it keeps across updates
	storeDown []atomic.Bool // for each step, what was last reported

	keepIdle   time.Duration
	timed      bool // attempts need the clock
	hasBreaker bool
	stateful   bool // keys need state of their own
}

func newDefinition(steps spec.Policy, ids []int) *definition {
	d := &definition{ids: ids, storeDown: make([]atomic.Bool, len(steps)), keepIdle: minKeepIdle}
	d.Steps = steps
	d.Timeout, d.Idle = steps.AttemptLimits()
	d.timed = d.Timeout != 0
	for _, s := range steps {
		switch s.Kind {
		case spec.Retry:
			d.timed = d.timed || s.ResetAfter != 0
			// A loop without end holds its key, since an update may give it state.
			d.stateful = d.stateful || s.Budget != 0 || s.Attempts == spec.Forever
		case spec.CB:
			d.hasBreaker, d.stateful = true, true
			d.keepIdle = max(d.keepIdle, s.Breaker.Wait, s.Breaker.TimeWindow)
		case spec.Limit, spec.Bulkhead, spec.Hedge:
			d.stateful = true
		case spec.Timeout, spec.Deadline:
		}
	}
	return d
}

// A plan is a definition bound to one key's state. It never changes: a call
// keeps the plan that it started with.
type plan struct {
	*definition
	chain []step // without TIMEOUT, which acts on the attempt wherever it stands

	// A direct plan has only TIMEOUT, RETRY and CB steps, needs the clock for no more than TIMEOUT,
	// and has at most one budget and one breaker, which are here too.
	direct  bool
	budget  *budget
	circuit *circuit
}

// A step is one step's settings and its state.
type step struct {
	*spec.Step
	kind spec.Kind
	id   int
	plan *plan

	budget   *budget
	circuit  *circuit
	limiter  *limiter
	bulkhead *bulkhead
	latency  *latency

	remote    *remote // nil unless it is shared
	storeDown *atomic.Bool
}

func find(chain []step, id int) int {
	for i := range chain {
		if chain[i].id == id {
			return i
		}
	}
	return -1
}

// replan moves a key to a definition. Steps that it had before keep their state.
// The caller holds the lock.
func (f *family) replan(k *keyState, def *definition, now time.Time) {
	var before []step
	if old := k.plan.Load(); old != nil {
		before = old.chain
	}
	next := &plan{definition: def, chain: make([]step, 0, len(def.Steps)), direct: true}
	for i, settings := range def.Steps {
		if settings.Kind == spec.Timeout {
			continue
		}
		var s step
		if at := find(before, def.ids[i]); at >= 0 {
			s = before[at]
		}
		s.Step, s.kind, s.id, s.plan, s.storeDown = settings, settings.Kind, def.ids[i], next, &def.storeDown[i]
		f.equip(k, &s, now)
		f.connect(k, &s)
		next.chain = append(next.chain, s)
		switch {
		case s.kind == spec.Retry && s.ResetAfter == 0 && next.budget == nil:
			next.budget = s.budget
		case s.kind == spec.CB && next.circuit == nil && s.remote == nil:
			next.circuit = s.circuit
		default:
			next.direct = false
		}
	}
	k.plan.Store(next)
}

// equip gives a step its state, or applies its settings to the state that it has.
// Package spec has checked the settings, so the algorithms accept them.
func (f *family) equip(k *keyState, s *step, now time.Time) {
	if s.Budget == 0 {
		s.budget = nil
	} else {
		ensure(&s.budget).configure(s.Step, now)
	}
	switch {
	case s.kind == spec.Limit:
		rate := s.Rate
		rate.MaxKeys = f.maxKeys
		ensure(&s.limiter).configure(rate, now)
	case s.kind == spec.Bulkhead:
		ensure(&s.bulkhead).configure(s.Step)
	case s.kind == spec.Hedge:
		ensure(&s.latency)
	case s.circuit != nil:
		_ = s.circuit.Update(now, s.Breaker)
	case s.kind == spec.CB && k != f.overflow:
		s.circuit = &circuit{}
		s.circuit.Breaker, _ = breaker.New(s.Breaker)
		if forced := f.ruleFor(k.key); forced != breaker.Closed {
			s.circuit.announced = s.circuit.force(forced).Seq
		}
	}
}

func ensure[T any](state **T) *T {
	if *state == nil {
		*state = new(T)
	}
	return *state
}

// atRest reports whether fresh state would admit no more, the breaker aside.
func (s *step) atRest(now time.Time) bool {
	return (s.budget == nil || s.budget.full(now)) && (s.bulkhead == nil || s.bulkhead.empty()) &&
		(s.limiter == nil || s.limiter.full(now))
}
