package studio

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/rebound-go/rebound/internal/command/plot"
	"github.com/rebound-go/rebound/internal/command/sim"
)

// maxCalls is a tenth of the command's limit, since a browser is slower.
const maxCalls = sim.MaxCalls / 10

// lastRun lets the page ask for a report at another width without waiting again.
var lastRun atomic.Pointer[run]

// turns bounds the runs at one time, and so their memory, however many pages are open.
var turns = make(chan struct{}, 2)

type run struct {
	inputs
	report sim.Report
	lines  []string // of the first verdicts, which are for the builder's policy and the pinned one
}

type inputs struct{ scenario, policy, pinned string }

func (r *request) simulate(ctx context.Context, progress func(float64)) (any, error) {
	current := &run{inputs: inputs{r.Text, r.Policy, r.Pinned}}
	if last := lastRun.Load(); last != nil && last.inputs == current.inputs {
		current = last
	} else if err := current.start(ctx, progress); err != nil {
		return nil, err
	}
	lastRun.Store(current)
	report := current.report
	return map[string]any{
		"charts": r.draw(report.Charts()), "tables": []plot.Table{report.Table()},
		"verdicts": report.Verdicts(), "gates": report.Gates(), "lines": current.lines,
	}, nil
}

// read returns the scenario, and the builder's policy with the pinned one if that is valid.
func (in inputs) read() (*sim.Scenario, []sim.Policy, error) {
	scenario, err := sim.Parse("", []byte(in.scenario))
	if err != nil {
		return nil, nil, err
	}
	steps, err := parseLine(in.policy)
	if err != nil {
		return nil, nil, errors.New("the builder's policy is not valid: " + err.Error())
	}
	own := []sim.Policy{{Name: "Your policy", Steps: steps}}
	if pinned, err := parseLine(in.pinned); err == nil {
		own = append(own, sim.Policy{Name: "Pinned", Steps: pinned})
	}
	return scenario, own, nil
}

func (r *run) start(ctx context.Context, progress func(float64)) error {
	scenario, own, err := r.read()
	if err != nil {
		return err
	}
	for _, policy := range own {
		r.lines = append(r.lines, slices.Repeat([]string{policy.Steps.String()}, max(len(scenario.Guards), 1))...)
	}
	scenario.Policies = slices.Concat(own, scenario.Policies)
	return inTurn(ctx, turns, func() (err error) {
		r.report, err = sim.RunContext(ctx, scenario, sim.Options{MaxCalls: maxCalls, Progress: byPercent(progress)})
		return err
	})
}

// inTurn calls f once one of the turns is free.
func inTurn(ctx context.Context, turns chan struct{}, f func() error) error {
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
		return f()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// byPercent passes on progress only when it has reached another percent.
func byPercent(progress func(float64)) func(float64) {
	told := -1
	return func(done float64) {
		if percent := int(100 * done); percent > told {
			told = percent
			progress(done)
		}
	}
}
