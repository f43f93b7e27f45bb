//go:build unix

package reboundredis

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/ratelimit"
)

var _ driver.Settler = (*limiter)(nil)

// spends makes a call with an estimate, and returns its context.
func spends(t *testing.T, r *replica, estimate int) context.Context {
	t.Helper()
	ctx := rebound.WithCost(t.Context(), estimate)
	if err := r.Run(ctx, succeed); err != nil {
		t.Fatal(err)
	}
	return ctx
}

func TestOtherReplicasSeeASettledCost(t *testing.T) {
	t.Parallel()
	together(t, bursting, func(t *testing.T, algorithm string) {
		fleet := limitFleet(t, start(t, false), 2, slowly(algorithm), patient)
		high, low := spends(t, fleet[0], 80), spends(t, fleet[1], 2)
		rebound.Settle(high, 8)
		rebound.Settle(high, 8)
		rebound.Settle(low, 50)
		rebound.Settle(low, 20)
		informed(t, "/", fleet...)
		if passed := inTurn(fleet, "other", 1) + passes(fleet[1].Policy, 100); passed != 2+72 {
			t.Error(passed-2, "passed, want 72")
		}
		if fleet[0].outages.Load()+fleet[1].outages.Load() != 0 {
			t.Error("an outage or a loss was reported")
		}
	})
}

func TestARefundWakesAWaitingCallOnAnyReplica(t *testing.T) {
	t.Parallel()
	together(t, []string{"token", "leaky", "fixed", "sliding"}, func(t *testing.T, algorithm string) {
		fleet := limitFleet(t, start(t, false), 2, "LIMIT(100/8000h, maxWait:8000h, shared:x, algorithm:"+algorithm+")", patient)
		for i, waiter := range fleet {
			key := string(rune('a' + i))
			ctx, cancel := context.WithCancel(t.Context())
			stop := time.AfterFunc(30*time.Second, cancel)
			first := rebound.WithCost(ctx, 90)
			must(0, fleet[0].For(key).Run(first, succeed))
			time.AfterFunc(100*time.Millisecond, func() { rebound.Settle(first, 0) })
			if err := waiter.For(key).Run(rebound.WithCost(ctx, 50), succeed); err != nil {
				t.Error(err)
			}
			stop.Stop()
			cancel()
		}
	})
}

func TestACostlyCallIsNotStarvedByAnotherReplicasCheapOnes(t *testing.T) {
	t.Parallel()
	fleet := limitFleet(t, start(t, false), 2, "LIMIT(100/500ms, maxWait:30s, shared:x)", patient)
	spends(t, fleet[0], 100)
	ctx, stop := context.WithCancel(t.Context())
	var cheap sync.WaitGroup
	cheap.Go(func() {
		for ctx.Err() == nil {
			_ = fleet[0].Run(ctx, succeed)
		}
	})
	err := fleet[1].Run(rebound.WithCost(ctx, 100), succeed)
	stop()
	if cheap.Wait(); err != nil {
		t.Error(err)
	}
}

func TestAFleetWithWrongEstimatesKeepsToItsLimit(t *testing.T) {
	t.Parallel()
	const limit, tokens, calls = 10_000, 100, 300
	together(t, []string{"token", "leaky", "fixed", "sliding"}, func(t *testing.T, algorithm string) {
		fleet := limitFleet(t, start(t, false), 2, "LIMIT(10000/s, burst:10000, shared:x, algorithm:"+algorithm+")", patient)
		for key, estimate := range map[string]int{"high": tokens * 10, "low": tokens / 10} {
			var done atomic.Int64
			var callers sync.WaitGroup
			began := time.Now()
			for i := range 8 {
				callers.Go(func() {
					for done.Load() < calls && time.Since(began) < time.Minute {
						ctx := rebound.WithCost(t.Context(), estimate)
						if fleet[i%2].For(key).Run(ctx, succeed) == nil {
							rebound.Settle(ctx, tokens)
							done.Add(1)
						}
					}
				})
			}
			callers.Wait()
			// Three periods' worth. Uncorrected, it would take no time or 29 seconds.
			if took := time.Since(began); took < 900*time.Millisecond || took > 20*time.Second {
				t.Errorf("%d tokens at %d a second took %v with %s estimates", calls*tokens, limit, took, key)
			} else {
				t.Log(key, took)
			}
		}
	})
}

// A scripted is one key on a server whose clock the test sets.
type scripted struct {
	decide func(ask request) verdict
	now    time.Time
	number int64
}

func newScripted(t *testing.T) func(key string, rate ratelimit.Config) *scripted {
	client := connect(t, start(t, false))
	return func(key string, rate ratelimit.Config) *scripted {
		s := &scripted{now: time.UnixMicro(1_798_761_600_000_000)}
		s.decide = func(ask request) verdict {
			ask.account, ask.corrections.id = account{rate, hashOf(key)}, key
			return decideAt(client, prefix("limit", "x"), s.now, ask)[0]
		}
		return s
	}
}

func (s *scripted) correction(c *charge, amount int) request {
	s.number++
	return request{corrections: corrections{pending: []correction{{number: s.number, amount: amount, turn: c.turn, ends: c.ends}}}}
}

func TestTheScriptSettlesAsRatelimitDoesAndOnlyOnce(t *testing.T) {
	t.Parallel()
	newKey := newScripted(t)
	for seed := range uint64(24) {
		rng := rand.New(rand.NewPCG(seed, 3))
		rate := ratelimit.Config{Algorithm: ratelimit.Algorithm(seed % 4), Limit: 100, Burst: 100, Per: 100 * time.Second}
		s, local := newKey(string(rune('a'+seed)), rate), must(ratelimit.New(rate))
		for range 40 {
			s.now = s.now.Add(time.Duration(rng.IntN(60)) * time.Second)
			estimate := 1 + rng.IntN(100)
			v := s.decide(request{cost: estimate})
			d, made := local.Charge(s.now, estimate, 0)
			if v.ok != d.OK || v.wait != d.RetryAfter {
				t.Fatalf("seed %d, %v: the script says %v %v, and ratelimit %+v", seed, rate.Algorithm, v.ok, v.wait, d)
			}
			if !v.ok {
				continue
			}
			c := &charge{rate: rate}
			c.grantedBy(v)
			if actual := rng.IntN(250) >> rng.IntN(4); actual != estimate {
				made.Settle(s.now, actual)
				fix := s.correction(c, actual-estimate)
				s.decide(fix)
				s.decide(fix)
			}
		}
	}
}

func TestALateRefundGivesTheFleetNoSecondQuota(t *testing.T) {
	t.Parallel()
	newKey := newScripted(t)
	for _, algorithm := range []ratelimit.Algorithm{ratelimit.TokenBucket, ratelimit.LeakyBucket, ratelimit.FixedWindow, ratelimit.SlidingWindow} {
		rate := ratelimit.Config{Algorithm: algorithm, Limit: 100, Burst: 100, Per: time.Minute}
		s, c := newKey(algorithm.String(), rate), &charge{rate: rate}
		c.grantedBy(s.decide(request{cost: 100}))
		s.now = s.now.Add(61 * time.Second)
		again := s.decide(request{cost: 100})
		if s.decide(s.correction(c, -100)); !again.ok || s.decide(request{cost: 1}).ok {
			t.Error(algorithm, "gave a second quota, or not the first")
		}
	}
}

func TestAnEarlierReleaseSeesRefundsAndDebts(t *testing.T) {
	t.Parallel()
	earlier := string(must(os.ReadFile("testdata/v1/limit.lua")))
	for _, old := range recordedLimits(t) {
		client := connect(t, start(t, false))
		rate := ratelimit.Config{Algorithm: old.Algorithm, Limit: 10, Burst: 10, Per: time.Hour}
		decide := func(ask request) verdict {
			ask.account = account{rate, hashOf("/")}
			return decideAt(client, prefix("limit", "x"), time.UnixMicro(old.At), ask)[0]
		}
		passed := func() (n int) {
			for n < 20 && must(client.Eval(t.Context(), earlier, old.Keys, "@", "old", old.At, old.Call).Int64Slice())[1] >= 0 {
				n++
			}
			return n
		}
		c, s := &charge{rate: rate}, &scripted{}
		c.grantedBy(decide(request{cost: 8}))
		decide(s.correction(c, 25))
		if n := passed(); n != 0 {
			t.Error(old.Algorithm, n, "passed during a debt")
		}
		if isBucket(rate) {
			c.ends += micros(timeOf(rate, 25))
		}
		refund := s.correction(c, -30)
		refund.corrections.pending[0].undoes = 25
		decide(refund)
		want := 7
		if old.Algorithm == ratelimit.LeakyBucket { // one more, since the first call did not queue
			want = 8
		}
		if n := passed(); n != want {
			t.Error(old.Algorithm, n, "passed after a refund, want", want)
		}
	}
}

func TestCostsAreSettledThroughAnOutage(t *testing.T) {
	t.Parallel()
	together(t, bursting, func(t *testing.T, algorithm string) {
		server := start(t, false)
		r := limitFleet(t, server, 1, slowly(algorithm), brisk)[0]
		high, low := spends(t, r, 60), spends(t, r, 1)
		informed(t, "/", r)
		server.Signal(syscall.SIGSTOP)
		rebound.Settle(high, 10) // before the outage is noticed, so it is sent, and then sent again
		eventually(t, "the outage is noticed", func() bool {
			return r.For("other").Run(rebound.WithCost(t.Context(), 0), succeed) == nil && r.down.Load()
		})
		rebound.Settle(low, 10)
		rebound.Settle(spends(t, r, 70), 5)
		rebound.Settle(spends(t, r, 1), 15)
		if err := r.Run(rebound.WithCost(t.Context(), 61), succeed); !errors.Is(err, rebound.ErrRateLimited) {
			t.Error("61 of the 60 that are left:", err)
		}
		rebound.Settle(spends(t, r, 60), 10)
		server.Signal(syscall.SIGCONT)
		informed(t, "/", r)
		if passed := passes(r.Policy, 100); passed < 49 || passed > 50 {
			t.Error(passed, "passed after the outage, want 50")
		}
	})
}

func TestRefuseAllKeepsNoCostlyCallWaiting(t *testing.T) {
	t.Parallel()
	server := start(t, false)
	r := limitFleet(t, server, 1, "LIMIT(100/s, maxWait:1h, shared:x)", brisk, WithOutageMode(RefuseAll))[0]
	server.Kill()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	if err := r.Run(rebound.WithCost(ctx, 5), succeed); !errors.Is(err, rebound.ErrRateLimited) || ctx.Err() != nil {
		t.Error(err, ctx.Err())
	}
}
