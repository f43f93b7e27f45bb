package builtin

import (
	"context"
	"fmt"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/fault"
	"github.com/rebound-go/rebound/internal/spec"
)

// Fault is FAULT.
var Fault = &spec.Kind{
	Name: "FAULT", Section: "fault", Summary: "Fails or slows some attempts on purpose.", Order: 80,
	Keys: []spec.Key{
		{Name: "rate", Form: spec.Percent | spec.Zero | spec.Required, Example: "5%",
			Help: "The share of what passes it that it acts on."},
		{Name: "status", Form: spec.Count, Min: 400, Max: 599, Example: "503",
			Help: "The HTTP status to answer with, in place of an error."},
		{Name: "delay", Form: spec.Duration, Example: "2s",
			Help: "How much slower the attempt is. It then goes ahead, unless a status is given too."},
	},
	Resolve: func(s *spec.Step) (spec.Settings, *spec.Error) {
		s.Injects = true
		return &FaultSettings{Rate: s.Value("rate").Number, Status: s.Value("status").Count, Delay: s.Value("delay").Duration}, nil
	},
}

// FaultSettings are FAULT's.
type FaultSettings struct {
	Rate   float64
	Status int
	Delay  time.Duration
}

// FaultOf returns a step's settings, which are zero unless it is a FAULT.
func FaultOf(s *spec.Step) *FaultSettings { return spec.As[FaultSettings](s) }

// Fails reports whether it fails the attempts that it acts on, and does not only slow them.
func (f *FaultSettings) Fails() bool { return f.Delay == 0 || f.Status != 0 }

// Explain implements spec.Settings.
func (f *FaultSettings) Explain(out *spec.Sentences, step *spec.Step, _ spec.Policy) {
	share := fmt.Sprint(f.Rate*100, "%")
	if f.Rate > 0 {
		share = step.Value("rate").String()
	}
	if f.Delay > 0 {
		out.Say("Makes %s of what passes it %v slower, on purpose. That counts against TIMEOUT.", share, f.Delay)
	}
	switch {
	case f.Status != 0:
		out.Say("Answers %s of what passes it with status %d, on purpose and with no call.", share, f.Status)
	case f.Fails():
		out.Say("Fails %s of what passes it with an error, on purpose and with no call.", share)
	}
}

// NewGate implements Gated.
func (f *FaultSettings) NewGate(site Site) driver.Gate { return &faultGate{site, f} }

// NextGate implements Gated. There is no state to carry over.
func (f *FaultSettings) NextGate(site Site, _ driver.Gate) driver.Gate { return f.NewGate(site) }

// An Injection is the State of a ticket with which a FAULT acts on the call's next attempt.
type Injection struct {
	// Fails has the engine go straight to that attempt, past the steps inside.
	Fails bool
	// Act is called as the attempt begins, under its time limit. If it returns a failure, that is the attempt's.
	Act func(ctx context.Context, in *Injection, adapter driver.Adapter, request any, rules *driver.Rules) (answer any, failure *driver.Outcome)
	// Outer is set by the engine, to that of a FAULT further out which has yet to act.
	Outer *Injection
}

type faultGate struct {
	site     Site
	settings *FaultSettings
}

func (g *faultGate) Enter(context.Context, driver.Call) (driver.Ticket, driver.Notice, error) {
	if g.site.Chance.Draw() >= g.settings.Rate {
		return driver.Ticket{}, nil, nil
	}
	return driver.Ticket{State: &Injection{Fails: g.settings.Fails(), Act: g.act}}, g.announce, nil
}

func (g *faultGate) announce(report func(driver.Event)) {
	report(driver.Event{Kind: event.Fault, Injected: true, Delay: g.settings.Delay, Line: g.site.Step.String()})
}

func (*faultGate) Leave(driver.Ticket, *driver.Outcome, time.Duration) driver.Notice { return nil }

func (*faultGate) LeavesEarly(driver.Ticket, bool) bool { return true }

func (g *faultGate) act(ctx context.Context, in *Injection, adapter driver.Adapter, request any, rules *driver.Rules) (answer any, failure *driver.Outcome) {
	if in.Outer != nil {
		answer, failure = in.Outer.Act(ctx, in.Outer, adapter, request, rules)
	}
	if failure != nil {
		return answer, failure
	}
	// An adapter that enforces TIMEOUT by itself has not yet started its clock.
	delay, timesOut := g.settings.Delay, rules.Timeout > 0 && g.settings.Delay >= rules.Timeout
	if timesOut {
		delay = rules.Timeout
	}
	failure = &driver.Outcome{Err: fault.ErrInjected, Helps: driver.Always, Trouble: driver.Failing}
	faker, fakes := adapter.(driver.Faker)
	switch err := g.site.World.Wait(ctx, delay, nil); {
	case err != nil:
		failure.Err = fmt.Errorf("%w: %w", fault.ErrInjected, err)
	case timesOut:
		failure.TimedOut = true
	case !in.Fails:
		return nil, nil
	case fakes:
		answer, failure = faker.Fake(request, g.settings.Status, rules)
		failure.Err = fmt.Errorf("%w: %w", fault.ErrInjected, failure.Err)
	case g.settings.Status != 0:
		failure.Err = fmt.Errorf("%w: status %d", fault.ErrInjected, g.settings.Status)
	}
	failure.Effect, failure.Permits = driver.NoEffect, nil
	return answer, failure
}
