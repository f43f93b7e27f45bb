//go:build unix

package reboundredis

import (
	"encoding/json"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/ratelimit"
)

// A recordedLimit is what an earlier release sent and stored.
type recordedLimit struct {
	Algorithm   ratelimit.Algorithm
	At          int64
	Keys        []string
	Call, State []byte
	Sets        map[string]map[string]float64
}

func recordedLimits(t *testing.T) (recordings []recordedLimit) {
	must(0, json.Unmarshal(must(os.ReadFile("testdata/v1/limits.json")), &recordings))
	if len(recordings) != len(algorithms) {
		t.Fatal(len(recordings), "recordings")
	}
	return recordings
}

func TestAnEarlierReleasesLimitsCountAndItRunsAlongside(t *testing.T) {
	t.Parallel()
	earlier := string(must(os.ReadFile("testdata/v1/limit.lua")))
	for _, old := range recordedLimits(t) {
		client, ctx := connect(t, start(t, false)), t.Context()
		must(client.Set(ctx, old.Keys[0], old.State, 0).Result())
		for key, set := range old.Sets {
			for member, score := range set {
				must(client.ZAdd(ctx, key, redis.Z{Member: member, Score: score}).Result())
			}
		}
		ask := request{account: account{ratelimit.Config{Algorithm: old.Algorithm, Limit: 10, Burst: 10, Per: time.Hour}, hashOf("/")}, cost: 1, note: true}
		passed, want := 0, 4
		if old.Algorithm == ratelimit.LeakyBucket { // one more, since the first call did not queue
			ask.maxWait, want = time.Hour, 5
		}
		for i := range int64(10) {
			v := decideAt(client, prefix("limit", "x"), time.UnixMicro(old.At+i), ask)[0]
			ask.known = v.reading
			reply := must(client.Eval(ctx, earlier, old.Keys, "@", "old", old.At+i, old.Call).Int64Slice())
			for _, ok := range []bool{v.ok, reply[1] >= 0} {
				if ok {
					passed++
				}
			}
			if v.lost || v.replicas != 2 || reply[0] != 2 {
				t.Errorf("%v: %+v, and the earlier release got %v", old.Algorithm, v.statement, reply)
			}
		}
		if passed != want {
			t.Error(old.Algorithm, passed, "passed")
		}
	}
}

// earlierRelease carries out one operation on the breakers named x with that release's script.
func earlierRelease(t *testing.T, client redis.UniversalClient, operation ...any) []any {
	keys := []string{"rebound:v1:{breaker:x}:records", "rebound:v1:{breaker:x}:changes"}
	source := string(must(os.ReadFile("testdata/v1/breaker.lua")))
	return must(client.Eval(t.Context(), source, keys, operation...).Slice())[0].([]any)
}

func TestEitherReleaseProbesABreakerThatTheOtherOpened(t *testing.T) {
	t.Parallel()
	client := connect(t, start(t, false))
	earlierRelease(t, client, "trip", hashOf("/"), "", micros(200*time.Millisecond), 0)
	r := newReplica(client, "CB(wait:100ms, maxWait:1h, shared:x)", patient)
	eventually(t, "a probe fails", func() bool { return !errors.Is(r.Run(t.Context(), fail), rebound.ErrOpen) })
	awaitWait(t, client, 200*time.Millisecond)
	eventually(t, "the earlier release gets a probe", func() bool {
		return earlierRelease(t, client, "claim", hashOf("/"), "old", 1, micros(time.Hour))[1] == int64(1)
	})
	earlierRelease(t, client, "success", hashOf("/"), "old", 1, 0)
	allBecome(t, []*replica{r}, breaker.Closed)
}

func TestBreakersAreSharedWithAnEarlierRelease(t *testing.T) {
	t.Parallel()
	client := connect(t, start(t, false))
	earlier := func(verb, key string) []any {
		return earlierRelease(t, client, verb, hashOf(key), "", micros(time.Hour), 10)
	}
	earlier("trip", "/old/")
	r := newReplica(client, "CB(minCalls:1, wait:1h, shared:x)", patient)
	if passes(r.For("old"), 1) != 0 {
		t.Error("the earlier release's trip was ignored")
	}
	_ = r.For("new").Run(t.Context(), fail)
	eventually(t, "the earlier release sees both trips", func() bool { return len(earlier("poll", "")) == 2+3*2 })
	earlier("reset", "/new/")
	eventually(t, "its reset arrives", func() bool { return r.For("new").BreakerState() == breaker.Closed })
}
