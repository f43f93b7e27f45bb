package check

import (
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/builtin"
)

// These find what is meant to be in a policy for a while, and is easily left there.

func injectsFaults(s *site) {
	fault := builtin.FaultOf(s.Step)
	if fault.Rate == 0 {
		return
	}
	effect := "slows"
	if fault.Fails() {
		effect = "fails"
	}
	s.report("", text("FAULT %s %s of what passes it, on purpose", effect, s.Value("rate").String()), "remove it when the rehearsal is over")
}

func breakerForced(s *site) {
	switch state := builtin.BreakerOf(s.Step).Initial; {
	case s.Shadow:
	case state == breaker.ForcedOpen:
		s.report("force", "the breaker is forced open, so it refuses every call", "remove force when calls may go through again")
	case state == breaker.ForcedClosed:
		s.report("force", "the breaker is forced closed, so it never opens, however many calls fail", "remove force when it may protect again")
	}
}

func shadowed(s *site) {
	if !s.Shadow {
		return
	}
	fix := "remove shadow to enforce it"
	if builtin.BreakerOf(s.Step).Initial != breaker.Closed {
		fix = "remove both shadow and force to have it judge calls"
	}
	s.report("shadow", text("%s is a shadow, so it reports what it would do, but delays and refuses nothing", s.Kind), fix)
}
