package builtin

import (
	"time"

	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
)

// Hedge is HEDGE.
var Hedge = &spec.Kind{
	Name: "HEDGE", Section: "hedge", Summary: "Starts a further attempt when one is slow.", Order: 50, Repeats: true,
	Keys: []spec.Key{
		{Name: "after", Form: spec.Duration | spec.Quantile | spec.Required, Example: "p95",
			Help: "How long to wait before each further attempt. A quantile is of recent successes, and acts once there are 100."},
		{Name: "max", Form: spec.Count, Min: 1, Max: 100, Default: spec.Value{Form: spec.Count, Count: 1}, Example: "2",
			Help: "The most further attempts."},
		{Name: "budget", Form: spec.Fraction, Words: "none", Default: spec.Value{Form: spec.Fraction, Number: 0.1}, Example: "5%",
			Help: "The hedges that each successful call earns."},
		{Name: "reserve", Form: spec.Count, Min: 1, Max: spec.MaxCount, Default: spec.Value{Form: spec.Count, Count: 20}, Example: "50",
			Help: "The most hedges that the budget can hold."},
		{Name: "methods", Form: spec.Methods, Words: "none", Default: spec.Value{Form: spec.Methods, List: []string{"GET", "HEAD", "OPTIONS"}}, Example: "GET|PUT",
			Help: "HTTP only: the methods that may be in flight twice."},
	},
	Resolve: func(s *spec.Step) (spec.Settings, *spec.Error) {
		after := s.Value("after")
		h := &HedgeSettings{After: after.Duration, Quantile: after.Number, Hedges: s.Value("max").Count, Methods: s.Value("methods").List}
		return h, h.resolve(s)
	},
}

// HedgeSettings are HEDGE's.
type HedgeSettings struct {
	After    time.Duration // it has this or Quantile
	Quantile float64
	Hedges   int
	Methods  []string
	BudgetSettings
}

// HedgeOf returns a step's settings, which are zero unless it is a HEDGE.
func HedgeOf(s *spec.Step) *HedgeSettings { return spec.As[HedgeSettings](s) }

// Explain implements spec.Settings.
func (h *HedgeSettings) Explain(out *spec.Sentences, step *spec.Step, _ spec.Policy) {
	when := step.Value("after").String()
	if h.Quantile > 0 {
		when = "the " + when + " of recent successes, once there are 100"
	}
	out.Say("Starts up to %s, each when the last has taken %s.", words.Count(float64(h.Hedges), "further attempt", "further attempts"), when)
	out.Say("The first success wins, and the rest are cancelled.")
	h.explain(out, step, "hedge", "hedges")
	out.Say("Acts only in DoConcurrent, and in HTTP on these methods: %s.", step.Value("methods"))
}
