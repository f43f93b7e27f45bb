package studio

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/rebound-go/rebound/internal/command/sim"
)

func TestEveryViewTakesALineWithAuto(t *testing.T) {
	const line = "RETRY(3) > LIMIT(auto, max:50/s) > BULKHEAD(auto, min:2)"
	for _, c := range []struct {
		line    string
		changes fields
		want    string
	}{
		{line, nil, line},
		{line, fields{"timeout": "1s"}, "BULKHEAD(auto, min:2)"},
		{line, fields{"limit": "9/s"}, "LIMIT(9/s)"},
		{"LIMIT(9/s)", fields{"limit": "auto"}, "LIMIT(auto)"},
		{"LIMIT(9/s, burst:3)", fields{"limit": "auto"}, "LIMIT(auto)"},
		{"RETRY(3)", fields{"limit": "auto"}, "LIMIT(auto)"},
	} {
		if got, errs := build(t, c.line, c.changes); errs != nil || !strings.Contains(got.Value, c.want) || got.Code == "" {
			t.Errorf("%s with %v: %q, %v", c.line, c.changes, got.Value, errs)
		}
	}
	for _, view := range []string{"limits", "sim"} {
		if _, errs := ask[any](t, request{View: view, Policy: line, draft: draft{Text: plainScenario}}); errs != nil {
			t.Error(view, errs)
		}
	}
}

func TestAStoppedRunEndsAndIsNotKept(t *testing.T) {
	storm, _ := sim.BuiltIn("retry-storm")
	text, _ := json.Marshal(request{View: "sim", Policy: "RETRY(2)", draft: draft{Text: string(storm)}})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var last float64
	answer := Handle(ctx, text, func(done float64) {
		stop()
		last = done
	})
	if kept := lastRun.Load(); last > 0.05 || !strings.Contains(string(answer), "canceled") || kept != nil && kept.scenario == string(storm) {
		t.Errorf("%v was done: %.200s", last, answer)
	}
}
