package reboundadmin

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
)

// traits are what a policy's line says of it.
type traits struct {
	breakers, shadowBreakers bool
	shadows, injects, shared bool
	forced                   breaker.State // by the key force
}

func traitsOf(steps spec.Policy) (t traits) {
	for _, s := range steps {
		t.shadows, t.injects = t.shadows || s.Shadow, t.injects || s.Kind.Name == "FAULT"
		if s.Kind.Name != "CB" {
			continue
		}
		t.shadowBreakers, t.shared = t.shadowBreakers || s.Shadow, t.shared || s.Shared != ""
		if !s.Shadow {
			t.breakers, t.forced = true, builtin.Worse(t.forced, builtin.BreakerOf(s).Initial)
		}
	}
	return t
}

// cannotForce says why forcing would change no call, if that is so.
func (t traits) cannotForce() string {
	switch {
	case t.breakers:
		return ""
	case t.shadowBreakers:
		return "has only a shadowed CB, which refuses nothing"
	}
	return "has no CB"
}

func stateWords(s breaker.State) string { return strings.Replace(s.String(), "forced-", "forced ", 1) }

func count(n int, one, many string) string { return words.Count(float64(n), one, many) }

// stepsOf describes each step that has state.
func stepsOf(s *rebound.Snapshot, now time.Time) (steps []Step) {
	for _, b := range s.Breakers {
		steps = append(steps, Step{
			Kind: "breaker", Step: b.Step, Shadow: b.Shadow, Text: breakerFigures(b, now),
			State: b.State.String(), Calls: b.Calls, Failures: b.Failures, ReopensAt: b.ReopensAt, RefusedClients: b.RefusedClients,
		})
	}
	for _, l := range s.Limiters {
		steps = append(steps, Step{
			Kind: "limit", Step: l.Step, Shadow: l.Shadow, Text: limitFigures(l), Limit: l.Rate, Left: float64(max(l.Remaining, 0)), Waiting: l.Waiting,
		})
	}
	for _, b := range s.Bulkheads {
		text := fmt.Sprintf("%d of %d running, %d queued", b.Running, b.Limit, b.Waiting)
		steps = append(steps, Step{Kind: "bulkhead", Step: b.Step, Shadow: b.Shadow, Text: text, Limit: float64(b.Limit), Running: b.Running, Waiting: b.Waiting})
	}
	for _, b := range s.Budgets {
		text := fmt.Sprintf("%d of %d left", int(max(b.Left, 0)), b.Size)
		steps = append(steps, Step{Kind: "budget", Step: b.Step, Text: text, Limit: float64(b.Size), Left: b.Left})
	}
	return steps
}

func breakerFigures(b driver.BreakerSnapshot, now time.Time) string {
	switch {
	case forClientsAlone(b):
		return "open for " + count(b.RefusedClients, "client", "clients")
	case b.State == breaker.Open && !b.ReopensAt.IsZero():
		return "open, probes in " + words.Duration(max(b.ReopensAt.Sub(now)+time.Second-1, 0).Truncate(time.Second))
	case b.State == breaker.Closed && b.Failures > 0:
		return fmt.Sprintf("closed, %d of %d failed", b.Failures, b.Calls)
	}
	return stateWords(b.State)
}

// forClientsAlone reports whether a server's breaker is refusing some clients, and is not itself open.
func forClientsAlone(b driver.BreakerSnapshot) bool {
	return b.RefusedClients > 0 && b.ReopensAt.IsZero() && b.State < breaker.ForcedOpen
}

func limitFigures(l driver.LimiterSnapshot) string {
	if l.Rate == 0 {
		return "not limiting"
	}
	rate, unit := l.Rate, "/s"
	if rate < 10 && rate != math.Round(rate) {
		rate, unit = rate*60, "/min"
	}
	if rate < 10 && math.Abs(rate-math.Round(rate)) > 1e-9 {
		rate, unit = rate*60, "/h"
	}
	text := strconv.FormatFloat(math.Round(rate*100)/100, 'f', -1, 64) + unit
	if l.Remaining >= 0 {
		text += fmt.Sprintf(", %d left", l.Remaining)
	}
	return fmt.Sprintf("%s, %d queued", text, l.Waiting)
}

// isUntouched reports whether a key's steps show no sign of a call.
func isUntouched(s *rebound.Snapshot) bool {
	for _, step := range stepsOf(s, time.Time{}) {
		tripped := step.State == breaker.Open.String() || step.State == breaker.HalfOpen.String()
		if tripped || step.Calls+step.Running+step.Waiting > 0 || step.Kind == "budget" && step.Left < step.Limit {
			return false
		}
	}
	return true
}
