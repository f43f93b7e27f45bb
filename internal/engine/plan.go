package engine

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
)

// A definition is a list of steps, with what the engine works out from it once.
type definition struct {
	steps      spec.Policy
	identities []*identity // one for each step
	rules      driver.Rules

	timed    bool // attempts need the clock
	resets   bool // a RETRY has resetAfter
	gated    bool // some step has a gate
	stateful bool // keys need state of their own
	grouped  bool // it is the shared part of a group's plan

	moveLoop func(loopPlace, *plan) loopPlace // set if it came with an update; linked on demand
}

// An identity is what a step keeps across updates, under every key.
type identity struct {
	_         seam.Incomparable
	storeDown atomic.Bool
}

// newDefinition gives a new identity to each step whose own is nil.
func newDefinition(steps spec.Policy, identities []*identity) *definition {
	d := &definition{steps: steps, identities: identities}
	d.rules.Timeout, d.rules.Idle = steps.AttemptLimits()
	d.timed = d.rules.Timeout != 0
	for i, s := range steps {
		if identities[i] == nil {
			identities[i] = &identity{}
		}
		d.rules.Deadline = spec.Shortest(d.rules.Deadline, s.Deadline)
		switch settings := s.Settings.(type) {
		case *builtin.RetrySettings:
			d.rules.Retries = append(d.rules.Retries, &settings.Retry)
			d.resets = d.resets || settings.ResetAfter != 0
			// A loop without end holds its key, since an update may give it state.
			d.stateful = d.stateful || settings.Budget != 0 || settings.Attempts == builtin.Forever
		case *builtin.HedgeSettings:
			d.stateful = true
		case builtin.Gated:
			d.gated, d.stateful, d.timed = true, true, d.timed || s.Injects
		}
	}
	d.timed = d.timed || d.resets
	return d
}

// canRun returns an error for a step that the engine would not know how to run, or that lacks its store.
func (f *family) canRun(steps spec.Policy) error {
	for _, s := range steps {
		problem := ""
		switch s.Settings.(type) {
		case builtin.Gated, *builtin.RetrySettings, *builtin.HedgeSettings, *builtin.DeadlineSettings, *builtin.TimeoutSettings:
			if s.Shared != "" && f.store == nil {
				problem = "'s shared:" + s.Shared + " needs a store; give the policy one with rebound.WithStore, or remove shared"
			}
		default:
			problem = " cannot be run, since its settings have no NewGate method"
		}
		if problem != "" {
			return errors.New("rebound: " + s.Kind.Name + problem)
		}
	}
	return nil
}

// A plan is a definition bound to one key's state. It never changes: a call
// keeps the plan that it started with.
type plan struct {
	_ seam.Incomparable
	*definition
	first *node
	owner *keyState
	parts atomic.Value // *parts, once a group has asked for them
}

// A node is one step with its state. It has a gate, retry or hedge, or is a DEADLINE or a group's routing.
type node struct {
	plan     *plan
	next     *node
	step     *spec.Step
	identity *identity

	gate     driver.Gate      // that calls enter: local, or shared
	onServer driver.Gate      // that a server's calls enter instead, if they differ
	breaker  *breaker.Breaker // the gate's, if calls may enter it quietly
	local    driver.Gate
	shared   driver.Gate
	keyPath  func(event.Key) string // set if the gates are told the call's key; linked on demand

	retry   *builtin.RetrySettings
	hedge   *builtin.HedgeSettings
	budget  *budget
	latency *latency
}

// find returns the node of a step, from this one on, or nil.
func (n *node) find(id *identity) *node {
	for n != nil && n.identity != id {
		n = n.next
	}
	return n
}

// outermost returns the gate that knows the most of the node's state.
func (n *node) outermost() driver.Gate {
	if n.onServer != nil {
		return n.onServer
	}
	return n.gate
}

// newPlan makes a node for each step, and has equip give it its state.
func (f *family) newPlan(owner *keyState, def *definition, equip func(*node)) *plan {
	p := &plan{definition: def, owner: owner}
	link := &p.first
	for i, s := range def.steps {
		if _, noNode := s.Settings.(*builtin.TimeoutSettings); !noNode {
			n := &node{plan: p, step: s, identity: def.identities[i]}
			equip(n)
			*link, link = n, &n.next
		}
	}
	return p
}

// equip applies a step's settings to its node, and gives the node whatever state it lacks.
func (f *family) equip(n *node) {
	switch settings := n.step.Settings.(type) {
	case *builtin.RetrySettings:
		n.retry = settings
		n.setBudget(settings.BudgetSettings, f.world.Now())
	case *builtin.HedgeSettings:
		n.hedge = settings
		n.setBudget(settings.BudgetSettings, f.world.Now())
		if n.latency == nil {
			n.latency = &latency{}
		}
	case builtin.Gated:
		if n.local == nil {
			n.local = settings.NewGate(f.siteOf(n))
		}
		n.gate, n.keyPath = n.local, nil
		if n.step.Shared == "" {
			n.shared = nil
			n.breaker = builtin.QuietBreaker(n.gate)
		} else {
			f.store.share(n)
		}
	}
}

func (f *family) siteOf(n *node) builtin.Site {
	return builtin.Site{Step: n.step, World: &f.world, Chance: f.founder.Chance}
}

func (n *node) setBudget(settings builtin.BudgetSettings, now time.Time) {
	if settings.Budget == 0 {
		n.budget = nil
		return
	}
	if n.budget == nil {
		n.budget = &budget{}
	}
	n.budget.configure(settings, now)
}
