package builtin

import (
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/spec"
)

// A shadowed gate keeps its state and refuses as usual, and the engine then lets the call go on. It
// must not wait: it books what a waiting call would have, and says so.

const shadowHelp = "With true, it keeps its state and reports what it would have done, but delays and refuses nothing."

func resolveShadow(s *spec.Step) { s.Shadow = s.Value("shadow").Word == "true" }

func explainShadow(out *spec.Sentences, step *spec.Step) {
	if step.Shadow {
		out.Say("It is a shadow: it only reports what follows, and delays and refuses nothing.")
	}
}

// wouldWait reports a wait that a shadowed step has spared a call. Its length is zero if that is not known.
func wouldWait(step *spec.Step, wait time.Duration) driver.Notice {
	return func(report func(driver.Event)) {
		report(driver.Event{Kind: event.Wait, Shadow: true, Delay: wait, Line: step.String()})
	}
}
