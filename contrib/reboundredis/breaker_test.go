//go:build unix

package reboundredis

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/contrib/reboundredis/redistest"
)

func newFleet(t testing.TB, line string, opts ...Option) (server *redistest.Server, fleet []*replica) {
	server = start(t, false)
	for range 4 {
		fleet = append(fleet, newReplica(connect(t, server), line, opts...))
	}
	return server, fleet
}

func allBecome(t testing.TB, fleet []*replica, state breaker.State) {
	t.Helper()
	eventually(t, "all are "+state.String(), func() bool {
		return !slices.ContainsFunc(fleet, func(r *replica) bool { return r.BreakerState() != state })
	})
}

func TestOneReplicasTripOpensThemAllAndAResetClosesThem(t *testing.T) {
	t.Parallel()
	server, fleet := newFleet(t, "CB(minCalls:1, wait:1h, shared:x)", patient)
	_ = fleet[0].Run(t.Context(), fail)
	latest := time.Now().Add(time.Hour)
	allBecome(t, fleet, breaker.Open)
	time.Sleep(2 * time.Second)
	for _, r := range append(fleet, newReplica(connect(t, server), "CB(wait:5h, shared:x)", patient)) {
		refusal, _ := errors.AsType[*rebound.RejectedError](r.Run(t.Context(), succeed))
		if refusal == nil || refusal.RetryAt.Sub(latest).Abs() > 1500*time.Millisecond || passes(r.For("other"), 1) != 1 {
			t.Error(refusal, latest)
		}
	}
	fleet[1].ForceClosed()
	if passes(fleet[1].Policy, 1) != 1 || passes(fleet[2].Policy, 1) != 0 {
		t.Error("forcing is for one process")
	}
	fleet[1].ResetBreaker()
	allBecome(t, fleet, breaker.Closed)
}

func TestProbesAreCountedAcrossTheFleet(t *testing.T) {
	t.Parallel()
	_, fleet := newFleet(t, "CB(minCalls:1, wait:1s, halfOpen:3, shared:x)", patient)
	_ = fleet[0].Run(t.Context(), fail)
	for _, result := range []error{rebound.Permanent(errors.New("counts neither way")), errors.New("boom"), nil} {
		allBecome(t, fleet, breaker.HalfOpen)
		var probes atomic.Int32
		var calls sync.WaitGroup
		release := make(chan struct{})
		round := func() bool { // of calls, each of which is refused or is held as a probe
			var decided sync.WaitGroup
			for _, r := range slices.Repeat(fleet, 10) {
				decided.Add(1)
				calls.Go(func() {
					if errors.Is(r.Run(t.Context(), func(context.Context) error {
						probes.Add(1)
						decided.Done()
						<-release
						return result
					}), rebound.ErrOpen) {
						decided.Done()
					}
				})
			}
			decided.Wait()
			return probes.Load() >= 3
		}
		eventually(t, "the slots are taken", round)
		if round(); probes.Load() != 3 {
			t.Error(probes.Load(), "probes")
		}
		close(release)
		if calls.Wait(); result != nil && result.Error() == "boom" {
			time.Sleep(1500 * time.Millisecond) // until every replica has heard
		}
	}
	allBecome(t, fleet, breaker.Closed)
}

func TestABreakerWorksAloneAndTellsAServerThatComesBackEmpty(t *testing.T) {
	t.Parallel()
	server, fleet := newFleet(t, "CB(minCalls:1, wait:1h, shared:x)")
	_ = fleet[0].For("before").Run(t.Context(), fail)
	eventually(t, "the trip arrives", func() bool { return fleet[1].For("before").BreakerState() == breaker.Open })
	server.Kill()
	_ = fleet[0].For("during").Run(t.Context(), fail)
	if passes(fleet[0].For("during"), 1) != 0 || passes(fleet[1].For("during"), 1) != 1 {
		t.Error("it did not decide alone")
	}
	eventually(t, "the outage is reported", func() bool { return passes(fleet[1].Policy, 1) == 1 && fleet[1].down.Load() })
	must(0, server.Restart())
	newcomer := newReplica(connect(t, server), "CB(shared:x)")
	eventually(t, "a newcomer hears of both", func() bool {
		return newcomer.For("before").BreakerState() == breaker.Open && newcomer.For("during").BreakerState() == breaker.Open
	})
	runtime.KeepAlive(fleet)
}

func TestABreakerClosesWithoutTheServer(t *testing.T) {
	t.Parallel()
	server, fleet := newFleet(t, "CB(minCalls:1, wait:50ms, halfOpen:2, shared:x)")
	_ = fleet[0].Run(t.Context(), fail)
	allBecome(t, fleet, breaker.HalfOpen)
	server.Signal(syscall.SIGSTOP)
	eventually(t, "it closes", func() bool { return passes(fleet[0].Policy, 1) == 1 && fleet[0].BreakerState() == breaker.Closed })
	server.Signal(syscall.SIGCONT)
	allBecome(t, fleet, breaker.Closed)
}

func TestAClosedBreakerMakesNoRoundTrip(t *testing.T) {
	t.Parallel()
	server, fleet := newFleet(t, "DEADLINE(30s) > CB(shared:x)", patient)
	passes(fleet[0].Policy, 1)
	if server.Signal(syscall.SIGSTOP); passes(fleet[0].Policy, 100)+passes(fleet[0].For("new"), 100) != 200 {
		t.Error("it waited for the server")
	}
}

func TestTripsUnderManyKeysAllArrive(t *testing.T) {
	t.Parallel()
	server, fleet := newFleet(t, "CB(minCalls:1, wait:1h, shared:x)", patient)
	const keys = 2*pollPage + 1
	for i := range keys {
		_ = fleet[0].For(fmt.Sprint(i)).Run(t.Context(), fail)
	}
	client := connect(t, server)
	eventually(t, "the server has them", func() bool { return client.ZCard(t.Context(), prefix("breaker", "x")+"changes").Val() == keys })
	newcomer := newReplica(client, "CB(shared:x)", patient)
	for i := range keys {
		if passes(newcomer.For(fmt.Sprint(keys-1-i)), 1) != 0 {
			t.Fatal("a newcomer passed a call under key", keys-1-i)
		}
	}
}

func TestSyncingEndsWithThePolicy(t *testing.T) {
	s := New(connect(t, start(t, false)), patient).(*store)
	passes(rebound.MustParse("CB(shared:x)", rebound.WithStore(s)), 1)
	eventually(t, "the watcher is gone", func() bool {
		runtime.GC()
		return s.watchers["x"].Value() == nil
	})
}

// BenchmarkTrip is the time from one replica's trip until three others have it.
func BenchmarkTrip(b *testing.B) {
	_, fleet := newFleet(b, "CB(minCalls:1, wait:1h, shared:x)")
	var longest time.Duration
	for b.Loop() {
		began := time.Now()
		_ = fleet[0].Run(b.Context(), fail)
		allBecome(b, fleet, breaker.Open)
		longest = max(longest, time.Since(began))
		b.StopTimer()
		fleet[0].ResetBreaker()
		allBecome(b, fleet, breaker.Closed)
		b.StartTimer()
	}
	b.ReportMetric(float64(longest.Milliseconds()), "longest-ms")
}

func TestAnUpdateReachesABreakerThatIsNotClosed(t *testing.T) {
	t.Parallel()
	_, fleet := newFleet(t, "CB(minCalls:1, wait:1h, halfOpen:3, shared:x)", patient)
	_ = fleet[0].Run(t.Context(), fail)
	allBecome(t, fleet, breaker.Open)
	passes(fleet[0].Policy, 1)
	must(0, fleet[0].Update("CB(minCalls:1, wait:1ms, halfOpen:3, shared:x)"))
	for range 2 {
		eventually(t, "a probe passes", func() bool { return passes(fleet[0].Policy, 1) == 1 })
	}
	must(0, fleet[0].Update("CB(minCalls:1, wait:1ms, halfOpen:2, shared:x)"))
	eventually(t, "it closes", func() bool { return passes(fleet[0].Policy, 1) == 1 })
	allBecome(t, fleet, breaker.Closed)
}

func TestAResetDuringAnOutageStands(t *testing.T) {
	t.Parallel()
	server, fleet := newFleet(t, "CB(minCalls:1, wait:1h, shared:x)")
	_ = fleet[0].Run(t.Context(), fail)
	allBecome(t, fleet, breaker.Open)
	server.Kill()
	fleet[0].ResetBreaker()
	for range 2 {
		must(0, server.Restart())
		time.Sleep(2 * recheck)
		allBecome(t, fleet, breaker.Closed)
	}
}

func TestAProbeThatOnlyOneReplicaNeedsLeavesTheRestClosed(t *testing.T) {
	t.Parallel()
	client := connect(t, start(t, false))
	reports := must(operate(t.Context(), client, "", []operation{{verb: "claim", key: "k", id: "1", a: 3}, {verb: "poll", b: pollPage}}))
	if !reports[0].granted || len(reports[1].views) > 0 {
		t.Errorf("%+v", reports)
	}
}
