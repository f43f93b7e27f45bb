//go:build unix

package reboundredis

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/ratelimit"
)

func TestAHundredAnHourHoldsThroughEveryTrouble(t *testing.T) {
	t.Parallel()
	together(t, []string{"0", "10", "25"}, func(t *testing.T, callsEach string) {
		const line = "LIMIT(100/h, maxWait:0, shared:x)"
		server := start(t, false)
		admin, fleet := connect(t, server), limitFleet(t, server, 4, line, brisk)
		passed := inTurn(fleet, "k", must(strconv.Atoi(callsEach)))
		informed(t, "/k/", fleet...)

		server.Signal(syscall.SIGSTOP)
		fleet[0] = newReplica(connect(t, server), line, brisk)
		passed += atOnce(fleet, "k", 800)
		server.Signal(syscall.SIGCONT)
		passed += atOnce(fleet, "k", 5000)
		informed(t, "/k/", fleet...)
		passed += atOnce(fleet, "k", 5000)

		must(admin.ConfigSet(t.Context(), "maxmemory", "1").Result())
		fleet[1] = newReplica(connect(t, server), line, brisk)
		passed += atOnce(fleet, "k", 800)
		t.Log(passed, "passed")
		if passed < 100 || passed > 110 {
			t.Error("that is not from 100 to 110")
		}
	})
}

func TestAPauseGrantsNothingOfASpentQuota(t *testing.T) {
	t.Parallel()
	together(t, algorithms, func(t *testing.T, algorithm string) {
		server := start(t, false)
		fleet := limitFleet(t, server, 4, slowly(algorithm), brisk)
		passes(fleet[0].For("k"), 100)
		inTurn(fleet[:3], "k", 1)
		fleet = append(fleet, newReplica(connect(t, server), slowly(algorithm), brisk))
		informed(t, "/k/", fleet...) // the last two have never met the key
		server.Signal(syscall.SIGSTOP)
		if passed := atOnce(fleet, "k", 500); passed != 0 {
			t.Error(passed, "passed")
		}
		for _, r := range fleet {
			must(0, r.Update("LIMIT(100/7999h, maxWait:0, shared:x, algorithm:"+algorithm+")"))
		}
		if passed := inTurn(fleet, "k", 100); passed != 0 {
			t.Error(passed, "passed after an update")
		}
	})
}

func TestANewKeyInAPauseGetsOneQuota(t *testing.T) {
	t.Parallel()
	together(t, bursting, func(t *testing.T, algorithm string) {
		server := start(t, false)
		fleet := limitFleet(t, server, 8, slowly(algorithm), brisk)
		server.Signal(syscall.SIGSTOP)
		during := atOnce(fleet, "new", 800)
		server.Signal(syscall.SIGCONT)
		informed(t, "/new/", fleet...)
		if after := inTurn(fleet, "new", 100); during != 104 || after != 0 {
			t.Error(during, "passed, and then", after)
		}
	})
}

func TestReplicasThatHaveJustStartedDoNotEachTakeANewKeysQuota(t *testing.T) {
	t.Parallel()
	server, passed := start(t, false), 0
	server.Kill()
	for heardOf := 1; heardOf <= 8; heardOf++ { // each heard only of those that started before it
		r := newReplica(connect(t, server), slowly("token"))
		l := r.store.Limiter("x").(*limiter)
		l.mu.Lock()
		l.members.observe(heardOf, l.server.started)
		l.mu.Unlock()
		passed += passes(r.For("new"), 100)
	}
	if passed < 80 || passed > 100 {
		t.Error(passed, "passed")
	}
}

func TestWhatWasGrantedAloneIsChargedOnceAtItsCost(t *testing.T) {
	t.Parallel()
	together(t, bursting, func(t *testing.T, algorithm string) {
		server := start(t, false)
		fleet := limitFleet(t, server, 4, slowly(algorithm), brisk)
		inTurn(fleet, "k", 5)
		informed(t, "/k/", fleet...)
		server.Signal(syscall.SIGSTOP)
		for _, r := range fleet[:3] { // the first call's script waits in the server's socket
			if err := r.For("k").Run(rebound.WithCost(t.Context(), 10), succeed); err != nil {
				t.Error(err)
			}
		}
		time.Sleep(2 * time.Second) // so that the charges are sent more than once
		server.Signal(syscall.SIGCONT)
		informed(t, "/k/", fleet...)
		if left := passes(fleet[3].For("k"), 100); left != 50 {
			t.Error(left, "were left")
		}
	})
}

func TestAFleetUnderItsLimitIsServedThroughAnOutage(t *testing.T) {
	t.Parallel()
	together(t, bursting, func(t *testing.T, algorithm string) {
		line := "LIMIT(200/s, maxWait:0, shared:x, algorithm:" + algorithm + ")"
		server := start(t, false)
		fleet := limitFleet(t, server, 4, line, brisk)
		serve := func(phase string) {
			for range 40 { // at half the limit, or less
				if inTurn(fleet, "k", 1) != len(fleet) {
					t.Fatal("a call was refused", phase)
				}
				time.Sleep(40 * time.Millisecond)
			}
		}
		serve("before")
		server.Kill()
		fleet[0] = newReplica(connect(t, server), line, brisk)
		serve("during")
		serve("later")
		must(0, server.Restart())
		serve("as it came back")
		informed(t, "/k/", fleet...)
		serve("afterwards")
	})
}

func TestAReplicaThatStartsInAnOutageGetsATwentieth(t *testing.T) {
	t.Parallel()
	server := start(t, false)
	server.Kill()
	for algorithm, want := range map[string]int{"token": 5, "leaky": 1, "fixed": 5, "sliding": 5} {
		r := newReplica(connect(t, server), slowly(algorithm))
		passed := passes(r.Policy, 100)
		refusal, _ := errors.AsType[*rebound.RejectedError](r.Run(t.Context(), succeed))
		if passed != want || refusal == nil || refusal.RetryAfter() > 8000*time.Hour/10 {
			t.Error(algorithm, passed, refusal)
		}
	}
}

// distant is a client whose every script takes a while to come back.
type distant struct {
	redis.UniversalClient
	delay *atomic.Int64
}

func (d distant) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	defer time.Sleep(time.Duration(d.delay.Load()))
	return d.UniversalClient.EvalSha(ctx, sha, keys, args...)
}

func TestABacklogIsNoOutage(t *testing.T) {
	client := distant{connect(t, start(t, false)), new(atomic.Int64)}
	client.delay.Store(int64(30 * time.Millisecond)) // so the backlog outlasts the timeout on any machine
	r := newReplica(client, slowly("token"), WithTimeout(2*time.Second))
	if passed := atOnce([]*replica{r}, "k", 50_000); passed != 100 || r.outages.Load() != 0 {
		t.Error(passed, "passed, with outages:", r.outages.Load())
	}
}

func TestAChargeWhoseAnswersComeLateCountsOnce(t *testing.T) {
	t.Parallel()
	client := distant{connect(t, start(t, false)), new(atomic.Int64)}
	r := newReplica(client, slowly("token"), brisk)
	passed := passes(r.For("k"), 10)
	client.delay.Store(int64(10 * time.Second))
	eventually(t, "the outage is noticed", func() bool { return r.Run(rebound.WithCost(t.Context(), 0), succeed) == nil && r.down.Load() })
	passed += passes(r.For("k"), 20)
	time.Sleep(3 * time.Second)
	client.delay.Store(0)
	informed(t, "/k/", r)
	if left := passes(r.For("k"), 100); passed != 30 || left != 70 {
		t.Error(passed, "passed, and then", left)
	}
}

func TestASlidingWindowsChargesAgeOutWhenTheirCallsDo(t *testing.T) {
	t.Parallel()
	client, now := connect(t, start(t, false)), time.Now()
	hourly := account{ratelimit.Config{Algorithm: ratelimit.SlidingWindow, Limit: 100, Burst: 100, Per: time.Hour}, "k"}
	decideAt(client, "", now.Add(-30*time.Minute), request{account: hourly, cost: 5})
	for i := range 2 {
		owed := &ledger{id: fmt.Sprint(i)}
		for _, age := range []time.Duration{90 * time.Minute, 50 * time.Minute, 10 * time.Minute} {
			owed.add(hourly.rate, 2, now.Add(-age), now.Add(-age), 10)
		}
		decideAt(client, "", now, request{account: hourly, charge: owed.due(now)})
	}
	for minutes, want := range map[time.Duration]int64{0: 45, 20: 25, 40: 20, 59: 0} {
		if got := decideAt(client, "", now.Add(minutes*time.Minute), request{account: hourly})[0].used; got != want {
			t.Errorf("%d count after %d minutes, and not %d", got, minutes, want)
		}
	}
}
