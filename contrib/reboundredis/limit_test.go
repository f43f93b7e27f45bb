//go:build unix

package reboundredis

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/ratelimit"
	"github.com/rebound-go/rebound/reboundhttp"
)

// frozen runs the limit's script at a given time. Its keys do not expire, since that time is not the server's.
type frozen struct {
	redis.UniversalClient
	now time.Time
}

func (f frozen) EvalSha(ctx context.Context, _ string, keys []string, args ...any) *redis.Cmd {
	source := strings.Replace(limitSource, "slack = 2000", "slack = 3600000", 1)
	return f.Eval(ctx, fmt.Sprint(serverSource, "now = ", f.now.UnixMicro(), "\n", logSource, settleSource, source), keys, args...)
}

func decideAt(client redis.UniversalClient, prefix string, now time.Time, batch ...request) []verdict {
	return must(newLimitClient(frozen{client, now}, prefix, "me").decide(context.Background(), batch, 0))
}

func TestTheScriptsAnswerAsRatelimitDoes(t *testing.T) {
	t.Parallel()
	client := connect(t, start(t, false))
	for seed := range uint64(80) {
		rng := rand.New(rand.NewPCG(seed, 9))
		rate := ratelimit.Config{
			Algorithm: ratelimit.Algorithm(seed % 4), Limit: []int{1, 3, 7, 200, 9_999_991}[rng.IntN(5)],
			Per: []time.Duration{time.Millisecond, time.Second, 7 * time.Second, 24 * time.Hour}[rng.IntN(4)],
		}
		if rate.Burst = rate.Limit; rate.Algorithm <= ratelimit.LeakyBucket {
			rate.Burst = 1 + rng.IntN(2*rate.Limit)
		}
		local, now := must(ratelimit.NewKeyed(rate)), time.UnixMicro(1_798_761_600_123_457)
		for range 60 {
			now = now.Add(time.Duration(rng.Int64N(int64(rate.Per)>>rng.IntN(4)) * rng.Int64N(3))).Truncate(time.Microsecond)
			batch := make([]request, 1+rng.IntN(6))
			for i := range batch {
				batch[i] = request{account: account{rate, fmt.Sprint(rng.IntN(2))}, cost: 1, maxWait: rate.Per * time.Duration(rng.IntN(3))}
				if rng.IntN(2) == 0 {
					batch[i].cost += rng.IntN(rate.Burst)
				} else if i > 0 && rng.IntN(2) == 0 {
					batch[i] = batch[i-1]
				}
			}
			for i, got := range decideAt(client, fmt.Sprint(seed), now, batch...) {
				want := local.Reserve(batch[i].key, now, batch[i].cost, batch[i].maxWait)
				if got.ok != want.OK || got.wait != fromMicros(micros(want.Delay+want.RetryAfter)) {
					t.Fatalf("seed %d, %+v: got %+v, want %+v", seed, batch[i], got, want)
				}
			}
		}
		if logged := client.ZCard(t.Context(), fmt.Sprint(seed, "log:0")).Val(); logged > 40 {
			t.Errorf("seed %d: the log has grown to %d", seed, logged)
		}
	}
}

var algorithms = []string{"token", "leaky", "fixed", "sliding"}

func TestKeysExpireHoldNoSecretAndKeepUsersApart(t *testing.T) {
	t.Parallel()
	client := connect(t, start(t, false))
	for _, algorithm := range algorithms {
		line := "CB(minCalls:1, shared:x) > LIMIT(5/24h, maxWait:0, shared:" + algorithm + ", algorithm:" + algorithm + ")"
		a, b := newReplica(client, line, patient), newReplica(client, line, patient)
		if err := a.For("secret").Run(rebound.WithCost(t.Context(), 5), succeed); err != nil || passes(b.For("secret"), 1) != 0 || passes(b.For("other"), 1) != 1 {
			t.Error(algorithm, err)
		}
		_ = a.For("secret "+algorithm).Run(t.Context(), fail)
	}
	eventually(t, "the trips arrive", func() bool { return client.ZCard(t.Context(), "rebound:v1:{breaker:x}:changes").Val() == 4 })
	for _, key := range must(client.Keys(t.Context(), "*").Result()) {
		if life := client.PTTL(t.Context(), key).Val(); life <= 0 || !strings.HasPrefix(key, "rebound:v1:{") || strings.Contains(key+client.Dump(t.Context(), key).Val(), "secret") {
			t.Error(key, life)
		}
	}
}

func TestAnUpdateLeavesALimitSpent(t *testing.T) {
	t.Parallel()
	client := connect(t, start(t, false))
	for _, c := range []struct {
		next string
		left int
	}{{"20/1000h", 8}, {"10/2000h", 4}, {"10/1000h, burst:5", 2}} {
		p := newReplica(client, "LIMIT(10/1000h, maxWait:0, shared:x)", patient).For(c.next)
		passes(p, 6)
		if must(0, p.Update("LIMIT("+c.next+", maxWait:0, shared:x)")); passes(p, 20) != c.left {
			t.Error(c)
		}
	}
}

func TestAnotherReplicaGetsItsTurnNoSoonerThanItIsDue(t *testing.T) {
	t.Parallel()
	client := connect(t, start(t, false))
	const line = "LIMIT(1/400ms, maxWait:0, shared:x)"
	first, second := newReplica(client, line, patient), newReplica(client, line, patient)
	began := time.Now()
	passes(first.Policy, 1)
	if eventually(t, "it passes", func() bool { return passes(second.Policy, 1) == 1 }); time.Since(began) < 400*time.Millisecond {
		t.Error("it was admitted early")
	}
}

func TestACancelledTurnGoesToTheNextCaller(t *testing.T) {
	t.Parallel()
	client := connect(t, start(t, false))
	p := newReplica(client, "LIMIT(1/h, maxWait:90m, shared:x)", patient)
	passes(p.Policy, 1)
	for range 3 {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if err := p.Run(ctx, succeed); !errors.Is(err, context.Canceled) || !errors.Is(err, rebound.ErrRateLimited) {
			t.Error(err)
		}
	}
}

type scriptCounter struct {
	redis.UniversalClient
	calls *atomic.Int32
}

func (s scriptCounter) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	if sha == limitScript.Hash() && args[1] != int64(0) { // upkeep has no deadline
		s.calls.Add(1)
	}
	return s.UniversalClient.EvalSha(ctx, sha, keys, args...)
}

func TestConcurrentDecisionsShareARoundTrip(t *testing.T) {
	t.Parallel()
	server := start(t, false)
	client := scriptCounter{connect(t, server), new(atomic.Int32)}
	s := New(client, patient)
	p := rebound.MustParse("LIMIT(5/h, maxWait:0, shared:x)", rebound.WithStore(s))
	counted(t, s, 1)
	server.Signal(syscall.SIGSTOP)
	var calls sync.WaitGroup
	var passed atomic.Int32
	for i := range 100 {
		calls.Go(func() { passed.Add(int32(passes(p.For(fmt.Sprint(i%10)), 1))) })
	}
	lane := s.Limiter("x").(*limiter).lane
	eventually(t, "all have asked", func() bool {
		lane.mu.Lock()
		defer lane.mu.Unlock()
		return len(lane.waiting) == 1 && len(lane.waiting[0].questions) == 99
	})
	server.Signal(syscall.SIGCONT)
	if calls.Wait(); passed.Load() != 50 || client.calls.Load() != 2 {
		t.Error(passed.Load(), "passed, in round trips:", client.calls.Load())
	}
}

func TestAServersClientsAreLimitedAcrossItsReplicas(t *testing.T) {
	t.Parallel()
	client := connect(t, start(t, false))
	var got []int
	for _, peer := range []string{"10.0.0.1:1", "10.0.0.1:2", "10.0.0.2:1"} {
		guard := must(reboundhttp.Middleware(newReplica(client, "LIMIT(1/h, shared:api)", patient).Policy))
		req, answer := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		req.RemoteAddr = peer
		guard(http.NotFoundHandler()).ServeHTTP(answer, req)
		got = append(got, answer.Code)
	}
	if fmt.Sprint(got) != "[404 429 404]" {
		t.Error(got)
	}
}

func TestAnUpdateTakesOverAfterTheCallsThatWait(t *testing.T) {
	t.Parallel()
	client := connect(t, start(t, false))
	type rate = ratelimit.Config
	const token, leaky, fixed, s = ratelimit.TokenBucket, ratelimit.LeakyBucket, ratelimit.FixedWindow, time.Second
	for i, c := range [][2]rate{
		{{Algorithm: token, Limit: 10, Per: s, Burst: 1}, {Algorithm: token, Limit: 10, Per: s, Burst: 100}},
		{{Algorithm: token, Limit: 20, Per: s, Burst: 10}, {Algorithm: token, Limit: 20, Per: s, Burst: 1}},
		{{Algorithm: leaky, Limit: 10, Per: s, Burst: 50}, {Algorithm: leaky, Limit: 100, Per: s, Burst: 5000}},
		{{Algorithm: token, Limit: 10, Per: s, Burst: 10}, {Algorithm: leaky, Limit: 5, Per: s, Burst: 50}},
		{{Algorithm: fixed, Limit: 10, Per: s, Burst: 10}, {Algorithm: fixed, Limit: 10, Per: 2 * s, Burst: 10}},
	} {
		now, local := time.Unix(1_800_000_000, 0), must(ratelimit.New(c[0]))
		for n := range 33 {
			rate := c[n/30]
			must(0, local.Update(now, rate))
			got := decideAt(client, fmt.Sprint(i), now, request{account: account{rate, ""}, cost: 1, maxWait: time.Hour})[0]
			if want := local.Reserve(now, 1, time.Hour); !got.ok || (got.wait-want.Delay).Abs() > time.Millisecond {
				t.Errorf("%v, call %d: got %+v, want %v", c, n, got, want.Delay)
			}
		}
	}
}
