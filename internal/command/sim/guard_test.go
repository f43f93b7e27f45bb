package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// perSecondIn is the mean of a count over some of a run's seconds.
func perSecondIn(o *Outage, from, to int, count func(Second) int) float64 {
	return float64(count(total(o.Series[from:to]))) / float64(to-from)
}

func goodput(s Second) int { return s.Goodput }
func reached(s Second) int { return s.Reached }

func (s setting) chained(tiers int) []*Outage { return outages(fmt.Sprint(s, "tiers: ", tiers)) }

func TestVerdictsOfTheOverloadScenario(t *testing.T) {
	t.Parallel()
	for seed := range 2 {
		got := outages(strings.Replace(builtInText("overload"), "seed: 1", fmt.Sprint("seed: ", seed+1), 1))
		bare, fixed, auto := got[0], got[1], got[2]
		near(t, "goodput behind BULKHEAD(auto)", perSecondIn(auto, 20, 60, goodput), 160, 0.07)
		t.Log(perSecondIn(bare, 20, 60, goodput), perSecondIn(fixed, 20, 60, goodput))
		if perSecondIn(bare, 20, 60, goodput) > 16 || perSecondIn(fixed, 20, 60, goodput) > 32 {
			t.Error("the others keep their goodput")
		}
		// A backlog of 320 a second for 40 s drains at 80 a second, long after the run.
		if bare.Verdict.Kind != Unfinished || bare.NormalAtS != nil {
			t.Error(bare.Verdict)
		}
		for _, o := range got[1:] {
			if at := normalAt(o); o.Verdict.Kind != Lossy || at < 60 || at > 66 {
				t.Error(at, o.Verdict)
			}
		}
	}
}

func TestVerdictsOfTheChainScenario(t *testing.T) {
	for i, o := range outages(builtInText("retry-chain")) {
		near(t, o.Name, perSecondIn(o, 12, 20, reached)/50, []float64{27, 3}[i], 0.01)
		if at := normalAt(o); o.Verdict.Kind != Lossy || at < 20 || at > 21 {
			t.Error(at, o.Verdict)
		}
	}
}

func TestVerdictsBehindGuardsAndInCrowds(t *testing.T) {
	t.Parallel()
	const crowded, surge = "100/s, workers: 4, crowding: 25%", "{kind: surge, at: 10s, for: 5s, factor: 6}"
	for _, c := range []struct {
		setting
		tiers int
		kind  Kind
		text  string
	}{
		{setting{"60s", "50/s", crowded, surge, "TIMEOUT(1s)"}, 1, Never, "crowd the server, and cut its capacity from 100/s"},
		{setting{"60s", "50/s", crowded + ", guard: BULKHEAD(auto)", surge, "TIMEOUT(1s)"}, 1, Lossy, "normal at 1"},
		{setting{"60s", "150/s", crowded, "", "TIMEOUT(1s)"}, 1, Never, "never keeps up"},
		{setting{"60s", "150/s", "100/s, guard: BULKHEAD(5)", "", "TIMEOUT(1s)"}, 1, Lossy, "only 66.7%"},
		{setting{"60s", "150/s", "100/s, guard: 'BULKHEAD(5, queue:99999, maxWait:1h)'", "", "RETRY(1)"}, 1, Never, "never keeps up"},
		{setting{"60s", "50/s", "100/s, guard: BULKHEAD(auto)", "", "RETRY(3)"}, 4, Steady, "100% of calls"},
		{setting{"60s", "50/s", "100/s, guard: BULKHEAD(auto)", "{kind: down, at: 9s, for: 50ms}", "RETRY(3, waitDuration:60ms)"}, 4, Recovers, "100% of calls"},
	} {
		got := c.chained(c.tiers)[0].Verdict
		if got.Kind != c.kind && (got.Kind != Unharmed || c.kind != Recovers) || !strings.Contains(got.Text, c.text) {
			t.Errorf("%v%+v", c.setting, got)
		}
	}
}

func TestGuardsLetOneHopOfAnyChainRetry(t *testing.T) {
	for _, kind := range []string{"down", "errors"} {
		for tiers, multiplied := 1, 3; tiers <= 4; tiers, multiplied = tiers+1, multiplied*3 {
			got := setting{"5s", "2/s", "1000/s, guard: [none, BULKHEAD(50)]", faultAt(kind, 0, 99), "RETRY(3, waitDuration:1ms)"}.chained(tiers)
			if got[0].Reached != 10*multiplied || got[1].Reached != 30 || got[0].Attempts != 30 {
				t.Errorf("%d tiers, %s: %d and %d reach the last", tiers, kind, got[0].Reached, got[1].Reached)
			}
		}
	}
}

func TestOnlyGuardsPassTheDeadlineOn(t *testing.T) {
	// A RETRY that knows the deadline gives up at once, and does not begin a wait that would outlast it.
	got := setting{"5s", "1/min, patience: 2500ms", "1000/s, guard: [none, BULKHEAD(50)]", faultAt("down", 0, 99), "RETRY(2, waitDuration:3s)"}.chained(3)
	if got[0].Series[2].failed != 1 || got[1].Series[0].failed != 1 {
		t.Errorf("%+v\n%+v", got[0].Series, got[1].Series)
	}
}

func TestAGuardAnswersAsTheMiddlewareDoes(t *testing.T) {
	each := setting{"20s", "100/s, clients: 4", "1000/s, guard: LIMIT(10/s)", "", "CB"}.run(1)
	near(t, "a LIMIT for each client", perSecondIn(each, 5, 20, goodput), 40, 0.01)
	if each.Attempts != each.Calls || each.Refused != each.Calls-each.Succeeded {
		t.Errorf("a 429 opened a breaker, or was not counted: %d attempts, %d refused", each.Attempts, each.Refused)
	}
	told := setting{"2s", "1/s", "1000/s, guard: LIMIT(1/10s)", "", "RETRY(2, waitDuration:1ms, maxWait:1m)"}.run(1)
	if told.Succeeded != 2 || *told.P99Ms < 9000 {
		t.Errorf("Retry-After was not followed: %+v", told)
	}
	for _, leaves := range []string{"TIMEOUT(10ms)", "DEADLINE(10ms)"} {
		o := setting{"10s", "10/s", "100/s, workers: 100, guard: BULKHEAD(2)", "", leaves}.run(1)
		near(t, "abandoned work keeps its slot", float64(o.Calls-o.Refused), 20, 0.1)
	}
	limited := setting{"5s", "1/s", "1/s, guard: TIMEOUT(10ms) > BULKHEAD(99)", "", "RETRY(2, waitDuration:0s)"}.run(1)
	if limited.Succeeded != 0 || limited.Series[0].Sent != 2 {
		t.Errorf("a guard's time limit did not answer at once: %+v", limited.Series)
	}
}

func TestACrowdedServerFollowsTheory(t *testing.T) {
	t.Parallel()
	for _, service := range []string{"fixed", "exponential"} { // sharing makes the mean 1/(μ-λ), whatever the service times are
		o := setting{"400s", "50/s, arrivals: poisson", "100/s, crowding: 0, service: " + service, "", "RETRY(1)"}.run(1)
		near(t, service, *o.MeanMs, 20, 0.05)
	}
	for slots, want := range map[int]float64{4: 100, 20: 50, 52: 25} {
		guard := fmt.Sprintf("100/s, workers: 4, crowding: 25%%, service: exponential, guard: 'BULKHEAD(%d, queue:9)'", slots)
		near(t, guard, perSecondIn(setting{"65s", "150/s", guard, "", "RETRY(1)"}.run(1), 5, 65, goodput), want, 0.06)
	}
	// One request of 2 s has a second at full speed, one stalled, and two at half speed.
	faults := faultAt("stall", 1, 1) + ", {kind: slow, at: 2s, for: 5s, factor: 2}"
	near(t, "through faults", *setting{"10s", "1/min", "30/min, crowding: 0", faults, "RETRY(1)"}.run(1).MeanMs, 4000, 1e-6)
	// Each caller leaves after 50 ms of the 100 that it needs, and those that are stopped crowd nobody.
	for drop, wantCrowd := range map[bool]bool{true: false, false: true} {
		o := setting{"10s", "15/s", fmt.Sprint("10/s, crowding: 0, dropAbandoned: ", drop), "", "TIMEOUT(50ms)"}.run(1)
		if crowd := o.Series[9].queued; crowd > 0 != wantCrowd {
			t.Errorf("dropAbandoned %v leaves a crowd of %d", drop, crowd)
		}
	}
}

func TestAnAutomaticLimitFindsTheServersQuota(t *testing.T) {
	t.Parallel()
	for _, server := range []string{"limit: 50/s", "limit: 50/s, retryAfter: true", "guard: LIMIT(50/s)"} {
		o := setting{"120s", "100/s, patience: 2s", "1000/s, workers: 20, " + server, "", "LIMIT(auto)"}.run(1)
		used, sent := perSecondIn(o, 20, 120, goodput), perSecondIn(o, 20, 120, reached)
		if t.Logf("%s: %.1f of %.1f a second succeed", server, used, sent); used < 0.85*50 || used < 0.95*sent {
			t.Error("it did not find the quota")
		}
	}
}

func TestEachPolicyMeetsEachGuardUnderANameOfItsOwn(t *testing.T) {
	for server, want := range map[string][]string{
		"guard: CB":                    {"a", "b"},
		"guard: [None, CB]":            {"a with no guard", "a with CB", "b with no guard", "b with CB"},
		"guard: {Bare: none, Our: CB}": {"a with Bare", "a with Our", "b with Bare", "b with Our"},
	} {
		var names []string
		for _, o := range outages("duration: 1s\nload: {rate: 1/s}\nserver: {capacity: 9/s, " + server + "}\npolicies: {a: RETRY, b: CB}") {
			names = append(names, o.Name)
		}
		if !slices.Equal(names, want) {
			t.Error(names)
		}
	}
}

func TestARunEndsWithItsContext(t *testing.T) {
	for _, text := range []string{
		builtInText("retry-storm"), builtInText("write-contention"), builtInText("retry-chain"),
	} {
		ctx, cancel := context.WithCancel(t.Context())
		var last float64
		_, err := RunContext(ctx, must(Parse("f", []byte(text))), Options{Progress: func(done float64) {
			cancel()
			last = done
		}})
		if cancel(); !errors.Is(err, context.Canceled) || last > 0.1 {
			t.Errorf("%v, with %v done", err, last)
		}
	}
}
