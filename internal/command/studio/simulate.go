package studio

import (
	"strings"
	"sync/atomic"

	"github.com/rebound-go/rebound/internal/command/plot"
	"github.com/rebound-go/rebound/internal/command/sim"
)

// maxCalls is a tenth of the command's limit, since a browser is slower.
const maxCalls = sim.MaxCalls / 10

// lastRun lets the page ask for a report at another width without waiting again.
var lastRun atomic.Pointer[run]

type run struct {
	inputs [3]string
	report sim.Report
}

func (r *request) simulate() (any, error) {
	current := &run{inputs: [3]string{r.Fields["scenario"], r.Line, r.Pinned}}
	if last := lastRun.Load(); last != nil && last.inputs == current.inputs {
		current = last
	} else if err := current.start(); err != nil {
		return nil, err
	}
	lastRun.Store(current)
	return map[string]any{"charts": r.draw(current.report.Charts()), "table": current.report.Table(), "verdicts": current.report.Verdicts()}, nil
}

func (r *run) start() error {
	scenario, err := sim.Parse("", []byte(r.inputs[0]))
	if err != nil {
		return plot.FieldErrors{"scenario": strings.TrimPrefix(strings.Replace(err.Error(), ":", "line ", 1), "line  ")}
	}
	for i, field := range []string{"line", "pinned"} {
		if line := r.inputs[i+1]; line != "" {
			steps, err := parseField(field, line)
			if err != nil {
				return err
			}
			scenario.Policies = append(scenario.Policies, sim.Policy{Name: []string{"builder", "pinned"}[i], Steps: steps})
		}
	}
	if r.report, err = sim.Run(scenario, sim.Options{MaxCalls: maxCalls}); err != nil {
		return plot.FieldErrors{"scenario": err.Error()}
	}
	return nil
}

func builtInScenarios() (list [][2]string) {
	for _, name := range sim.Names {
		text, _ := sim.BuiltIn(name)
		list = append(list, [2]string{name, string(text)})
	}
	return list
}
