// Package tune searches for the policy that fares best in some scenarios, on the simulator.
//
// The search ranks lines on seeds of its own (search.go), the best few then meet on others (final.go),
// and the report is on yet others. No step of it depends on timing, so the answer is the same on any number of cores.
package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/rebound-go/rebound/internal/command/sim"
)

// Limits on a search.
const (
	// MaxCalls is over one run of each situation.
	MaxCalls      = 2_000_000
	maxSituations = 16
)

// assumedPatience is how long callers are taken to wait, if nobody says.
const assumedPatience = 30 * time.Second

// An Input is a scenario, and what to call it.
type Input struct {
	Name     string
	Scenario *sim.Scenario
}

// Options adjust a search.
type Options struct {
	// Present are lines to compare with the answer, beside the scenarios' own and the presets.
	Present []sim.Policy
	// Patience is for the scenarios that give none. With zero it is assumed.
	Patience time.Duration
	MaxCalls int                // the package's MaxCalls if zero
	Progress func(done float64) // told how much is done, from 0 to 1, by one goroutine at a time
}

// A situation is one scenario behind one of its guards, with callers who leave in the end.
type situation struct {
	name string
	*sim.Scenario
	assumed bool // its patience
}

// Run returns the best line that it finds. It gives up with the context's error as soon as that ends.
func Run(ctx context.Context, inputs []Input, opts Options) (*Result, error) {
	situations, err := situationsOf(inputs, opts)
	if err != nil {
		return nil, err
	}
	present := slices.Clone(opts.Present)
	for _, in := range inputs {
		present = append(present, in.Scenario.Policies...)
	}
	t := newTuner(ctx, situations, opts.Progress)
	best := t.final(t.search(), present)
	result := t.report(best, present)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return result, nil
}

func situationsOf(inputs []Input, opts Options) (all []situation, err error) {
	for _, in := range inputs {
		s := situation{name: in.Name, Scenario: new(*in.Scenario)}
		if s.Size() < 1 {
			return nil, fmt.Errorf("%s: no call arrives within the run; make it longer", in.Name)
		}
		if s.Load.Patience == 0 {
			s.assumed = opts.Patience == 0
			s.Load.Patience = cmp.Or(opts.Patience, max(assumedPatience, roundUp(3*s.IdleLatency(0.999))))
		}
		if len(s.Guards) < 2 {
			all = append(all, s)
			continue
		}
		for _, guard := range s.Guards {
			guarded := situation{s.name + " with " + guard.Name, new(*s.Scenario), s.assumed}
			guarded.Guards = []sim.Guard{guard}
			all = append(all, guarded)
		}
	}
	var calls float64
	for _, s := range all {
		calls += s.Size()
	}
	switch most := cmp.Or(opts.MaxCalls, MaxCalls); {
	case len(all) == 0:
		return nil, errors.New("there is no scenario to tune for")
	case len(all) > maxSituations:
		return nil, fmt.Errorf("each scenario counts once for each of its guards, which makes %d, past the limit of %d", len(all), maxSituations)
	case calls > float64(most):
		return nil, fmt.Errorf("one run of each scenario makes about %.0f calls, past the limit of %d for a search; make them shorter or lighter", calls, most)
	}
	return all, nil
}

// A tuner is one search.
type tuner struct {
	ctx        context.Context
	lab        *sim.Lab
	situations []situation
	progress   progress
}

func newTuner(ctx context.Context, situations []situation, show func(float64)) *tuner {
	return &tuner{ctx: ctx, lab: sim.NewLab(runtime.GOMAXPROCS(0)), situations: situations, progress: progress{show: show}}
}
