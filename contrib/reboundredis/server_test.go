//go:build unix

package reboundredis

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/ratelimit"
)

func TestAFullServerKeepsTheLimitAndIsReportedOnce(t *testing.T) {
	t.Parallel()
	together(t, algorithms, func(t *testing.T, algorithm string) {
		server := start(t, false)
		admin := connect(t, server)
		must(admin.ConfigSet(t.Context(), "maxmemory", "1").Result())
		fleet := limitFleet(t, server, 2, "LIMIT(5/8000h, maxWait:0, shared:x, algorithm:"+algorithm+")", patient)
		passed, want := 0, 5
		if algorithm == "leaky" {
			want = 1
		}
		for range 25 {
			passed += inTurn(fleet, "k", 1)
			time.Sleep(100 * time.Millisecond)
		}
		if passed != want || fleet[0].outages.Load() != 1 || !fleet[0].down.Load() {
			t.Error(passed, "passed, with outages:", fleet[0].outages.Load())
		}
		must(admin.ConfigSet(t.Context(), "maxmemory", "0").Result())
		eventually(t, "it is reported well", func() bool { return passes(fleet[0].For("k"), 1) == 0 && !fleet[0].down.Load() })
	})
}

func TestAFullServerIsGivenOnlySoManyKeys(t *testing.T) {
	t.Parallel()
	client := connect(t, start(t, false))
	must(client.ConfigSet(t.Context(), "maxmemory", "1").Result())
	r, passed := newReplica(client, slowly("token"), patient), 0
	for i := range 1500 {
		passed += passes(r.For(fmt.Sprint(i)), 1)
	}
	if keys := len(must(client.Keys(t.Context(), "*:bucket:*").Result())); keys != 1000 || passed != 1500 || r.outages.Load() != 1 {
		t.Error(keys, "keys,", passed, "passed, with outages:", r.outages.Load())
	}
}

func TestLostStateIsReportedAndPutBack(t *testing.T) {
	t.Parallel()
	together(t, []string{"token/evicted", "token/restarted", "leaky/evicted", "fixed/evicted", "sliding/evicted", "sliding/restarted", "sliding/log", "sliding/sliding"}, func(t *testing.T, name string) {
		algorithm, loss, _ := strings.Cut(name, "/")
		server := start(t, false)
		admin, fleet := connect(t, server), limitFleet(t, server, 3, slowly(algorithm), patient)
		inTurn(fleet, "k", 20)
		informed(t, "/k/", fleet...)
		switch loss {
		case "restarted":
			must(0, server.Restart())
		case "evicted":
			must(admin.ConfigSet(t.Context(), "maxmemory-policy", "volatile-lru").Result())
			must(admin.ConfigSet(t.Context(), "maxmemory", "1").Result())
			eventually(t, "keys are evicted", func() bool { return !strings.Contains(admin.Info(t.Context(), "stats").Val(), "evicted_keys:0") })
			must(admin.ConfigSet(t.Context(), "maxmemory", "0").Result())
		default:
			must(admin.Del(t.Context(), prefix("limit", "x")+loss+":"+hashOf("/k/")).Result())
		}
		informed(t, "/k/", fleet...)
		left, want := inTurn(fleet, "k", 100), 40
		if algorithm == "leaky" {
			want = 0
		}
		if losses := fleet[0].losses.Load() + fleet[1].losses.Load() + fleet[2].losses.Load(); left != want || losses == 0 {
			t.Error(left, "were left, with reports:", losses)
		}
	})
}

func TestAServerThatKeepsEvictingGrantsNoMore(t *testing.T) {
	t.Parallel()
	client := connect(t, start(t, false))
	r, passed := newReplica(client, slowly("token"), patient), 0
	for range 30 {
		passed += passes(r.Policy, 10)
		must(client.FlushAll(t.Context()).Result())
	}
	if passed != 100 || r.losses.Load() != 1 {
		t.Error(passed, "passed, with reports:", r.losses.Load())
	}
}

func TestStateThatExpiresIsNotReportedLost(t *testing.T) {
	t.Parallel()
	together(t, algorithms, func(t *testing.T, algorithm string) {
		client := connect(t, start(t, false))
		r := newReplica(client, "LIMIT(5/100ms, maxWait:0, shared:x, algorithm:"+algorithm+")", patient)
		passes(r.Policy, 5)
		state := account{ratelimit.Config{Algorithm: ratelimit.Algorithm(slices.Index(algorithms, algorithm))}, hashOf("/")}.id().under(prefix("limit", "x"))
		eventually(t, "it expires", func() bool { return client.Exists(t.Context(), state).Val() == 0 })
		if passes(r.Policy, 1) != 1 || r.outages.Load() != 0 {
			t.Error(r.outages.Load(), "outages")
		}
	})
}

// The user's rights are those that docs/fleet.md lists.
func TestTheDocumentedRightsSufficeEvenWithoutTime(t *testing.T) {
	t.Parallel()
	_, rule, _ := strings.Cut(string(must(os.ReadFile("../../docs/fleet.md"))), "ACL SETUSER rebound on >PASSWORD")
	rule, _, _ = strings.Cut(rule, "```")
	together(t, []string{"+time", "-time"}, func(t *testing.T, timeRight string) {
		server := start(t, false)
		admin, command := connect(t, server), []any{"acl", "setuser", "rebound", "on", ">dummy"}
		for _, right := range append(strings.Fields(rule), timeRight) {
			command = append(command, right)
		}
		must(admin.Do(t.Context(), command...).Result())
		client := redis.NewClient(&redis.Options{Addr: server.Addr, Username: "rebound", Password: "dummy"})
		t.Cleanup(func() { _ = client.Close() })
		for _, algorithm := range bursting {
			fleet := []*replica{newReplica(client, slowly(algorithm), patient), newReplica(client, slowly(algorithm), patient)}
			passed := inTurn(fleet, "k", 100)
			if reported := fleet[0].outages.Load() == 1; passed != 100 || reported != (timeRight == "-time") || fleet[0].down.Load() {
				t.Error(algorithm, passed, "passed, with outages:", fleet[0].outages.Load())
			}
		}
		a, b := newReplica(client, "CB(minCalls:1, wait:300ms, halfOpen:1, shared:x)", patient), newReplica(client, "CB(shared:x)", patient)
		_ = a.Run(t.Context(), fail)
		allBecome(t, []*replica{a, b}, breaker.HalfOpen)
		passes(a.Policy, 1)
		allBecome(t, []*replica{a, b}, breaker.Closed)
	})
}

func TestBreakersAreSharedOnAFullServer(t *testing.T) {
	t.Parallel()
	server, fleet := newFleet(t, "CB(minCalls:1, wait:1h, shared:x)", patient)
	must(connect(t, server).ConfigSet(t.Context(), "maxmemory", "1").Result())
	_ = fleet[0].Run(t.Context(), fail)
	allBecome(t, fleet, breaker.Open)
	if passes(fleet[1].Policy, 10) != 0 || fleet[1].outages.Load() != 1 {
		t.Error(fleet[1].outages.Load(), "outages")
	}
}

func TestAnEvictedBreakerIsReportedAndPutBack(t *testing.T) {
	t.Parallel()
	together(t, []string{"records", "changes"}, func(t *testing.T, evicted string) {
		server, fleet := newFleet(t, "CB(minCalls:1, wait:1h, shared:x)", patient)
		_ = fleet[0].Run(t.Context(), fail)
		allBecome(t, fleet, breaker.Open)
		client := connect(t, server)
		must(client.Del(t.Context(), prefix("breaker", "x")+evicted).Result())
		allBecome(t, append(fleet, newReplica(client, "CB(shared:x)", patient)), breaker.Open)
		eventually(t, "the loss is reported", func() bool { return passes(fleet[1].Policy, 1) == 0 && fleet[1].losses.Load() == 1 })
	})
}
