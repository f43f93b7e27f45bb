package builtin

import "github.com/rebound-go/rebound/internal/spec"

// Deadline is DEADLINE.
var Deadline = &spec.Kind{
	Name: "DEADLINE", Section: "deadline", Summary: "Bounds the whole call, waits included.", Order: 10,
	Keys: []spec.Key{
		{Name: "duration", Form: spec.Duration | spec.Required, Example: "10s",
			Help: "How long everything to its right may take, waits included."},
	},
	Resolve: func(s *spec.Step) (spec.Settings, *spec.Error) {
		s.Deadline = s.Value("duration").Duration
		return &DeadlineSettings{}, nil
	},
}

// DeadlineSettings are DEADLINE's. Its limit is in the step's traits.
type DeadlineSettings struct{}

// Explain implements spec.Settings.
func (*DeadlineSettings) Explain(out *spec.Sentences, step *spec.Step, _ spec.Policy) {
	out.Say("Ends everything to its right after %v, waits included.", step.Deadline)
}
