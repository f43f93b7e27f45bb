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
	return map[string]any{"charts": r.draw(report.Charts()), "tables": []plot.Table{report.Table()}, "verdicts": report.Verdicts(), "lines": current.lines}, nil
}

func (r *run) start(ctx context.Context, progress func(float64)) error {
	scenario, err := sim.Parse("", []byte(r.scenario))
	if err != nil {
		return err
	}
	own, err := parseLine(r.policy)
	if err != nil {
		return errors.New("the builder's policy is not valid: " + err.Error())
	}
	first := []sim.Policy{{Name: "Your policy", Steps: own}}
	if pinned, err := parseLine(r.pinned); err == nil {
		first = append(first, sim.Policy{Name: "Pinned", Steps: pinned})
	}
	for _, policy := range first {
		r.lines = append(r.lines, slices.Repeat([]string{policy.Steps.String()}, max(len(scenario.Guards), 1))...)
	}
	scenario.Policies = slices.Concat(first, scenario.Policies)
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	told := -1
	r.report, err = sim.RunContext(ctx, scenario, sim.Options{MaxCalls: maxCalls, Progress: func(done float64) {
		if percent := int(100 * done); percent > told {
			told = percent
			progress(done)
		}
	}})
	return err
}
