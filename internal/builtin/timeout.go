package builtin

import "github.com/rebound-go/rebound/internal/spec"

// Timeout is TIMEOUT. It acts on the attempt wherever it stands, so all that it means is in its traits.
var Timeout = &spec.Kind{
	Name: "TIMEOUT", Section: "timeout", Summary: "Limits each attempt.", Order: 20,
	Keys: []spec.Key{
		{Name: "duration", Form: spec.Duration | spec.Required, Example: "3s",
			Help: "How long each attempt may take."},
		{Name: "idle", Form: spec.Duration, Words: "none", Example: "30s",
			Help: "HTTP only: how long a read of the response body may block. By default, the duration."},
	},
	Resolve: func(s *spec.Step) (spec.Settings, *spec.Error) {
		s.Timeout, s.Idle = s.Value("duration").Duration, s.Value("idle").Duration
		if s.Value("idle").Word == "none" {
			s.Idle = -1
		}
		return &TimeoutSettings{}, nil
	},
}

// TimeoutSettings are TIMEOUT's.
type TimeoutSettings struct{}

// Explain implements spec.Settings.
func (*TimeoutSettings) Explain(out *spec.Sentences, step *spec.Step, in spec.Policy) {
	explainTimeout(out, step, in)
	if step.Idle > 0 {
		out.Say("HTTP only: a read of the response body may block for %v.", step.Idle)
	} else if step.Idle < 0 {
		out.Say("HTTP only: a read of the response body may block without limit.")
	}
}

func explainTimeout(out *spec.Sentences, step *spec.Step, in spec.Policy) {
	if shortest, _ := in.AttemptLimits(); shortest < step.Timeout {
		out.Say("Would give each attempt %v, but a shorter limit of %v applies.", step.Timeout, shortest)
	} else {
		out.Say("Gives each attempt %v. One that runs out is a failure like any other.", step.Timeout)
	}
}
