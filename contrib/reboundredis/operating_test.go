//go:build unix

package reboundredis

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
)

func TestASharedShadowBreakerOpensForTheFleetAndRefusesNothing(t *testing.T) {
	t.Parallel()
	_, fleet := newFleet(t, "CB(minCalls:1, wait:1h, shared:x, shadow:true)", patient)
	_ = fleet[0].Run(t.Context(), fail)
	allBecome(t, fleet, breaker.Open)
	for _, r := range fleet {
		if passes(r.Policy, 3) != 3 {
			t.Error("a shadow refused a call")
		}
	}
	must(0, fleet[1].Update("CB(minCalls:1, wait:1h, shared:x)"))
	if passes(fleet[1].Policy, 1) != 0 {
		t.Error("taking the shadow off lost the state")
	}
}

func TestASharedShadowLimitReportsWhatTheFleetWouldLose(t *testing.T) {
	t.Parallel()
	server := start(t, false)
	var refusals atomic.Int32
	count := rebound.WithObserver(func(_ context.Context, e rebound.Event) {
		if e.Kind == rebound.EventRefusal && e.Shadow && errors.Is(e.Err, rebound.ErrRateLimited) {
			refusals.Add(1)
		}
	})
	for range 2 {
		p := rebound.MustParse("LIMIT(5/h, maxWait:0, shared:x, shadow:true)", rebound.WithStore(New(connect(t, server), patient)), count)
		if passes(p, 4) != 4 {
			t.Error("a shadow refused a call")
		}
	}
	if refusals.Load() != 3 {
		t.Error(refusals.Load())
	}
}

func TestForceOverrulesTheFleetAndRemovingItResetsTheFleet(t *testing.T) {
	t.Parallel()
	const line = "CB(minCalls:1, wait:1h, shared:x"
	server, fleet := newFleet(t, line+")", patient)
	must(0, fleet[0].Update(line+", force:open)"))
	born := newReplica(connect(t, server), line+", force:closed)", patient)
	_ = born.Run(t.Context(), fail)
	if passes(fleet[0].Policy, 1) != 0 || passes(fleet[1].Policy, 1) != 1 {
		t.Error("force is for the replicas whose line has it")
	}
	_ = fleet[2].Run(t.Context(), fail)
	allBecome(t, fleet[1:], breaker.Open)
	if passes(born.Policy, 3) != 3 || born.BreakerState() != breaker.ForcedClosed || fleet[0].BreakerState() != breaker.ForcedOpen {
		t.Error(born.BreakerState(), fleet[0].BreakerState())
	}
	must(0, born.Update(line+")"))
	allBecome(t, fleet[1:], breaker.Closed)
	if passes(born.Policy, 1) != 1 || passes(fleet[0].Policy, 1) != 0 {
		t.Error("the reset must not undo another replica's force")
	}
}
