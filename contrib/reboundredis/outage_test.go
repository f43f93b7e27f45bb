//go:build unix

package reboundredis

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundredis/redistest"
	"github.com/rebound-go/rebound/ratelimit"
)

func TestTheFleetRidesOutEachFault(t *testing.T) {
	t.Parallel()
	restart := func(s *redistest.Server) { must(0, s.Restart()) }
	flush := func(s *redistest.Server) { must(connect(t, s).ScriptFlush(t.Context()).Result()) }
	for name, fault := range map[string]struct {
		begin, end func(*redistest.Server)
		noticed    bool
	}{
		"killed":          {(*redistest.Server).Kill, restart, true},
		"paused":          {func(s *redistest.Server) { s.Signal(syscall.SIGSTOP) }, func(s *redistest.Server) { s.Signal(syscall.SIGCONT) }, true},
		"restarted empty": {restart, restart, false},
		"scripts flushed": {flush, flush, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t, false)
			ctx, stop := context.WithCancel(t.Context())
			var mu sync.Mutex
			var passed []time.Time
			var fleet []*replica
			var callers sync.WaitGroup
			defer callers.Wait()
			defer stop()
			for range 4 {
				r := newReplica(connect(t, server), "CB(shared:x) > LIMIT(200/s, maxWait:0, shared:x)", WithTimeout(time.Second))
				fleet = append(fleet, r)
				callers.Go(func() {
					for ; ctx.Err() == nil; time.Sleep(3 * time.Millisecond) {
						if passes(r.Policy, 1) == 1 {
							mu.Lock()
							passed = append(passed, time.Now())
							mu.Unlock()
						}
					}
				})
			}
			more := func(n int) {
				count := func() int { mu.Lock(); defer mu.Unlock(); return len(passed) }
				n += count()
				eventually(t, "calls pass", func() bool { return count() >= n })
			}
			isDown := func(r *replica) bool { return r.down.Load() }
			more(500)
			fault.begin(server)
			more(600)
			if fault.noticed && slices.ContainsFunc(fleet, func(r *replica) bool { return r.outages.Load() == 0 }) {
				t.Error("a replica reported no outage")
			}
			fault.end(server)
			client := connect(t, server)
			eventually(t, "sharing resumes", func() bool {
				return !slices.ContainsFunc(fleet, isDown) && client.ZCard(ctx, prefix("limit", "x")+"replicas:"+hashOf("/")).Val() == 4
			})
			more(200)
			stop()
			callers.Wait()
			for i := range len(passed) - 1200 {
				if took := passed[i+1200].Sub(passed[i]); took < 3*time.Second {
					t.Fatalf("1,200 calls passed in %v, which is over twice the limit", took)
				}
			}
		})
	}
}

func TestWithoutTheServerEachKeyGetsItsShare(t *testing.T) {
	t.Parallel()
	server := start(t, false)
	const line = "LIMIT(100/1000h, maxWait:0, shared:x)"
	var first, last *replica
	for range 4 {
		last = newReplica(connect(t, server), line, WithTimeout(2*time.Second))
		first = cmp.Or(first, last)
		passes(last.For("everywhere"), 5)
	}
	informed(t, "/everywhere/", first, last)
	passes(last.For("here alone"), 5)
	server.Signal(syscall.SIGSTOP)
	if shared, own := passes(last.For("everywhere"), 100), passes(last.For("here alone"), 100); shared != 20 || own != 95 || last.outages.Load() != 1 {
		t.Error(shared, own, last.outages.Load())
	}
}

func TestAServerThatIsAbsentAtTheStart(t *testing.T) {
	t.Parallel()
	server := start(t, false)
	server.Kill()
	const line = "LIMIT(12/1000h, maxWait:0, shared:x)"
	var r *replica
	for want, opt := range map[int]Option{1: WithOutageMode(LocalShare), 12: WithReplicas(0), 3: WithReplicas(4), 20: WithOutageMode(AllowAll), 0: WithOutageMode(RefuseAll)} {
		if r = newReplica(connect(t, server), line, opt); passes(r.Policy, 20) != want || !r.down.Load() {
			t.Error(want)
		}
	}
	for _, algorithm := range algorithms { // a cost that fits the limit but not the share takes four periods to earn
		costly := newReplica(connect(t, server), "LIMIT(12/1000h, shared:x, algorithm:"+algorithm+")", WithReplicas(4))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		first, second := costly.Run(rebound.WithCost(ctx, 12), succeed), costly.Run(ctx, succeed)
		if refusal, _ := errors.AsType[*rebound.RejectedError](second); first != nil || refusal == nil || refusal.RetryAfter() < 2999*time.Hour {
			t.Error(algorithm, first, second)
		}
		cancel()
	}
	must(0, server.Restart())
	eventually(t, "it recovers", func() bool { return passes(r.For(time.Now().String()), 1) == 1 && !r.down.Load() })
}

func TestACallerMayLeaveWhileTheServerIsSilent(t *testing.T) {
	t.Parallel()
	server := start(t, false)
	server.Signal(syscall.SIGSTOP)
	for _, line := range []string{"LIMIT(5/s, shared:x)", "CB(shared:x)"} {
		r := newReplica(connect(t, server), "DEADLINE(20ms) > "+line, patient)
		if err := r.Run(t.Context(), succeed); !errors.Is(err, rebound.ErrRejected) || !errors.Is(err, context.DeadlineExceeded) || r.down.Load() {
			t.Error(line, err)
		}
	}
}

func TestAShareIsAlwaysAValidRate(t *testing.T) {
	for _, limit := range []int{1, 7, ratelimit.MaxSlidingLimit} {
		for _, per := range []time.Duration{1, time.Second, 365 * 24 * time.Hour} {
			for _, n := range []int{1, 3, 5000} {
				for algorithm := range ratelimit.SlidingWindow + 1 {
					part := divide(ratelimit.Config{Algorithm: algorithm, Limit: limit, Burst: limit, Per: per}, n)
					together := float64(n) * float64(part.Limit) / float64(part.Per) * float64(per) / float64(limit)
					if part.Validate() != nil || per == time.Second && (together < 0.999 || together > 1.001) {
						t.Error(part, n, together)
					}
				}
			}
		}
	}
}
