//go:build unix

package reboundredis

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/reboundhttp"
)

// storedWait returns how long the server keeps the breaker x open in its present spell, or a negative time if it is closed.
func storedWait(t *testing.T, client redis.UniversalClient) time.Duration {
	const script = `local packed = redis.call('HGET', KEYS[1], ARGV[1])
		if not packed then return -1 end
		local r = cmsgpack.unpack(packed)
		return r.openUntil - r.spell`
	return fromMicros(must(client.Eval(t.Context(), script, []string{prefix("breaker", "x") + "records"}, hashOf("/")).Int64()))
}

func awaitWait(t *testing.T, client redis.UniversalClient, want time.Duration) {
	t.Helper()
	eventually(t, "it is open for "+want.String(), func() bool { return storedWait(t, client).Round(time.Millisecond) == want })
}

// skipWait makes the breaker x due for a probe at once.
func skipWait(t *testing.T, client redis.UniversalClient) {
	const script = `local r = cmsgpack.unpack(redis.call('HGET', KEYS[1], ARGV[1]))
		r.openUntil = r.spell
		return redis.call('HSET', KEYS[1], ARGV[1], cmsgpack.pack(r))`
	must(client.Eval(t.Context(), script, []string{prefix("breaker", "x") + "records"}, hashOf("/")).Result())
}

func TestTheFleetsWaitDoublesWhicheverReplicaProbes(t *testing.T) {
	t.Parallel()
	for line, seconds := range map[string][]time.Duration{
		"CB(minCalls:1, halfOpen:1, shared:x)":                       {1, 1, 2, 4, 8, 10, 10},
		"CB(minCalls:1, halfOpen:1, wait:3s, shared:x)":              {3, 3, 3},
		"CB(minCalls:1, halfOpen:1, wait:3s, maxWait:20s, shared:x)": {3, 3, 6, 12, 20},
	} {
		client := connect(t, start(t, false))
		// Each call comes from a process that has just started, and so knows only what the server does.
		call := func(fn func(context.Context) error) {
			r := newReplica(client, line, patient)
			if err := r.Run(t.Context(), fn); errors.Is(err, rebound.ErrOpen) {
				t.Fatal(line, err)
			}
			t.Cleanup(func() { runtime.KeepAlive(r) }) // it reports for as long as it is held
		}
		trip := func() {
			call(fail)
			eventually(t, "the trip arrives", func() bool { return storedWait(t, client) >= 0 })
			if got := storedWait(t, client); got > seconds[0]*time.Second {
				t.Errorf("%s: it opens for %v at first", line, got)
			}
			skipWait(t, client)
		}
		for range 2 { // a closing starts it afresh
			trip()
			for _, wait := range seconds[1:] {
				call(fail)
				awaitWait(t, client, wait*time.Second)
				skipWait(t, client)
			}
			call(succeed)
			eventually(t, "it closes", func() bool { return storedWait(t, client) < 0 })
		}
	}
}

func TestAnEarlyProbeThatSucceedsEndsTheFleetsWait(t *testing.T) {
	t.Parallel()
	server, fleet := newFleet(t, "CB(maxWait:2h, shared:x)", patient)
	client, now := connect(t, server), time.Now()
	must(operate(t.Context(), client, prefix("breaker", "x"), []operation{{verb: "trip", key: hashOf("/"), born: now, expires: now.Add(time.Hour)}}))
	allBecome(t, fleet, breaker.Open)

	eventually(t, "a probe is sent", func() bool { return !errors.Is(fleet[0].Run(t.Context(), fail), rebound.ErrOpen) })
	if got := storedWait(t, client).Round(time.Minute); got != time.Hour || fleet[0].BreakerState() != breaker.Open {
		t.Fatalf("after a failure it is %v, with a wait of %v", fleet[0].BreakerState(), got)
	}
	eventually(t, "a probe succeeds", func() bool { return fleet[0].Run(t.Context(), succeed) == nil })
	allBecome(t, fleet, breaker.HalfOpen)
	for _, r := range fleet[1:] {
		if err := r.Run(t.Context(), succeed); err != nil {
			t.Fatal(err)
		}
	}
	allBecome(t, fleet, breaker.Closed)
}

func TestALoneSuccessLeavesTheFleetsWaitAsItWas(t *testing.T) {
	t.Parallel()
	server, fleet := newFleet(t, "CB(maxWait:8h, shared:x)", patient)
	client, now := connect(t, server), time.Now()
	send := func(op operation) view {
		op.key = hashOf("/")
		return must(operate(t.Context(), client, prefix("breaker", "x"), []operation{op}))[0].views[0]
	}
	first := send(operation{verb: "trip", born: now.Add(-time.Hour), expires: now.Add(time.Hour)})
	allBecome(t, fleet, breaker.Open)

	for range 3 {
		eventually(t, "a probe succeeds", func() bool { return fleet[0].Run(t.Context(), succeed) == nil })
		if err := fleet[0].Run(t.Context(), fail); errors.Is(err, rebound.ErrOpen) {
			t.Fatal("the next call was no probe:", err)
		}
		eventually(t, "the wait goes on", func() bool { return storedWait(t, client).Round(time.Minute) == time.Hour })
	}
	if again := send(operation{verb: "wake", a: first.spell}); time.Until(again.until) < time.Minute {
		t.Error("a success that was reported twice ended a later wait")
	}
}

func TestATripThatArrivesLateKeepsItsWholeWait(t *testing.T) {
	t.Parallel()
	client, now := connect(t, start(t, false)), time.Now()
	must(operate(t.Context(), client, prefix("breaker", "x"), []operation{
		{verb: "trip", key: hashOf("/"), born: now.Add(-time.Hour), expires: now},
		{verb: "claim", key: hashOf("/"), id: "1", a: 1, b: micros(9 * time.Hour)},
		{verb: "failure", key: hashOf("/"), id: "1", a: micros(time.Second), b: micros(9 * time.Hour)},
	}))
	if got := storedWait(t, client).Round(time.Hour); got != time.Hour {
		t.Error(got)
	}
}

// hold starts n calls that stay inside the policy, and returns a function that ends them with an error, or nil.
func hold(t *testing.T, p *rebound.Policy, n int) (end func(error)) {
	var inside, calls sync.WaitGroup
	results := make(chan error, n)
	inside.Add(n)
	for range n {
		calls.Go(func() {
			_ = p.Run(t.Context(), func(context.Context) error {
				inside.Done()
				return <-results
			})
		})
	}
	inside.Wait()
	return func(err error) {
		for range n {
			results <- err
		}
		calls.Wait()
	}
}

func TestFailuresThatMerelyFinishFirstOpenNoSharedBreaker(t *testing.T) {
	t.Parallel()
	_, fleet := newFleet(t, "CB(50%, wait:1h, shared:x)", patient)
	failing, succeeding := hold(t, fleet[0].Policy, 10), hold(t, fleet[0].Policy, 990)
	failing(errors.New("boom"))
	succeeding(nil)
	if passed := passes(fleet[0].Policy, 1) + passes(fleet[1].Policy, 1); passed != 2 {
		t.Error(passed)
	}
}

func TestCallsThatHungBeforeTheFleetOpenedDoNotOpenItAgain(t *testing.T) {
	t.Parallel()
	server, fleet := newFleet(t, "CB(50%, wait:1h, shared:x)", patient)
	idle, calling := hold(t, fleet[1].Policy, 5), hold(t, fleet[2].Policy, 5)
	hold(t, fleet[0].Policy, 5)(errors.New("boom"))
	allBecome(t, fleet, breaker.Open)
	fleet[0].ResetBreaker()
	allBecome(t, fleet, breaker.Closed)
	passes(fleet[2].Policy, 1)
	idle(context.DeadlineExceeded)
	calling(context.DeadlineExceeded)
	time.Sleep(2 * pollEvery) // for any trip to arrive
	if storedWait(t, connect(t, server)) >= 0 || passes(fleet[1].Policy, 1)+passes(fleet[2].Policy, 1) != 2 {
		t.Fatal("it opened again")
	}
	hold(t, fleet[1].Policy, 10)(errors.New("a new outage"))
	allBecome(t, fleet, breaker.Open)
}

func TestOldFailuresAgeOutOfASharedBreaker(t *testing.T) {
	t.Parallel()
	store := New(connect(t, start(t, false)), patient)
	var changes atomic.Int32
	p := rebound.MustParse("CB(50%, wait:10ms, shared:x)", rebound.WithStore(store), rebound.WithObserver(func(_ context.Context, e rebound.Event) {
		if e.Kind == rebound.EventBreakerChange {
			changes.Add(1)
		}
	}))
	hold(t, p, 3)(errors.New("boom"))
	time.Sleep(20 * time.Millisecond)
	if passed := passes(p, 10); passed != 10 || changes.Load() != 0 {
		t.Error(passed, "passed, with changes:", changes.Load())
	}
}

func TestAThrottleNeitherOpensASharedBreakerNorFailsItsProbe(t *testing.T) {
	t.Parallel()
	var code atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(code.Load())) }))
	defer api.Close()
	_, fleet := newFleet(t, "CB(minCalls:1, halfOpen:1, wait:1ms, maxWait:1h, shared:x)", patient)
	served := func(r *replica, answer int32) bool {
		code.Store(answer)
		resp, err := reboundhttp.NewClient(r.Policy).Get(api.URL)
		return err == nil && resp.Body.Close() == nil
	}
	for _, r := range slices.Repeat(fleet, 10) {
		if !served(r, http.StatusTooManyRequests) {
			t.Fatal("a throttle opened it")
		}
	}
	served(fleet[0], http.StatusServiceUnavailable)
	for range 30 { // as failures, these would keep it open for an hour
		eventually(t, "a probe is let through", func() bool { return served(fleet[0], http.StatusTooManyRequests) })
	}
}

func TestAskingAboutAnUnusedKeyWritesNothing(t *testing.T) {
	t.Parallel()
	server, fleet := newFleet(t, "CB(minCalls:1, wait:1h, shared:x)", patient)
	_ = fleet[0].For("used").Run(t.Context(), fail)
	for _, r := range fleet {
		eventually(t, "the trip arrives", func() bool { return r.For("used").BreakerState() == breaker.Open })
	}
	client := connect(t, server)
	writes := func() string {
		_, after, _ := strings.Cut(must(client.Info(t.Context(), "persistence").Result()), "rdb_changes_since_last_save:")
		return strings.Fields(after)[0]
	}
	before := writes()
	for i := range 1000 {
		if state := fleet[i%len(fleet)].For(strings.Repeat("k", i+1)).BreakerState(); state != breaker.Closed {
			t.Fatal(state)
		}
	}
	time.Sleep(2 * pollEvery)
	if after := writes(); after != before {
		t.Error("the count of writes went from", before, "to", after)
	}
}

func TestABlipOnEightReplicasIsNoLongRefusal(t *testing.T) {
	t.Parallel()
	const blip = time.Second
	together(t, []string{"fails", "hangs"}, func(t *testing.T, trouble string) {
		server := start(t, false)
		var fleet []*replica
		for range 8 {
			fleet = append(fleet, newReplica(connect(t, server), "TIMEOUT(200ms) > CB(50%, shared:x)", patient))
			passes(fleet[len(fleet)-1].Policy, 1)
		}
		began := time.Now()
		service := func(ctx context.Context) error {
			if time.Since(began) >= blip {
				return nil
			}
			if trouble == "hangs" {
				<-ctx.Done()
			}
			return errors.New("down")
		}
		var calls sync.WaitGroup
		var lastRefused atomic.Int64
		for i := 0; time.Since(began) < 4*time.Second; i++ { // each replica makes 25 calls a second
			time.Sleep(5 * time.Millisecond)
			calls.Go(func() {
				if errors.Is(fleet[i%len(fleet)].Run(t.Context(), service), rebound.ErrOpen) {
					lastRefused.Store(int64(time.Since(began)))
				}
			})
		}
		calls.Wait()
		// It opens within the blip and for a second, so no probe can fail. The rest is room for a busy machine.
		refusedUntil := time.Duration(lastRefused.Load())
		t.Log("the last refusal came at", refusedUntil)
		if refusedUntil == 0 || refusedUntil > 3*time.Second {
			t.Fail()
		}
	})
}
