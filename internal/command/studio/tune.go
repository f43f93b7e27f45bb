package studio

import (
	"context"

	"github.com/rebound-go/rebound/internal/command/plot"
	"github.com/rebound-go/rebound/internal/command/tune"
)

// maxTunedCalls is a tenth of the command's limit, as for a run.
const maxTunedCalls = tune.MaxCalls / 10

// searchTurn lets one search run at a time, since it uses every core. It is apart from turns, so that runs go on.
var searchTurn = make(chan struct{}, 1)

// tune finds a policy for the scenario, and compares it with the builder's.
func (r *request) tune(ctx context.Context, progress func(float64)) (any, error) {
	scenario, own, err := inputs{r.Text, r.Policy, r.Pinned}.read()
	if err != nil {
		return nil, err
	}
	var found *tune.Result
	err = inTurn(ctx, searchTurn, func() (err error) {
		opts := tune.Options{Present: own, MaxCalls: maxTunedCalls, Progress: byPercent(progress)}
		found, err = tune.Run(ctx, []tune.Input{{Name: "this scenario", Scenario: scenario}}, opts)
		return err
	})
	if err != nil {
		return nil, err
	}
	type comparison struct {
		Title string     `json:"title"`
		Table plot.Table `json:"table"`
	}
	var comparisons []comparison
	for _, o := range found.Scenarios {
		comparisons = append(comparisons, comparison{"In " + o.Title(), o.Table()})
	}
	return map[string]any{"policy": found.Policy, "misses": found.Misses(), "steps": found.Steps, "comparisons": comparisons, "notes": found.Notes}, nil
}
