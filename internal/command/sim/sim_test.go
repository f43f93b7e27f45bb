package sim

import (
	"encoding/json"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func builtInText(name string) string {
	text, _ := BuiltIn(name)
	return string(text)
}

func simulate(text string) Report { return must(Run(must(Parse("f.yaml", []byte(text))), Options{})) }

func outages(text string) []*Outage { return simulate(text).(*OutageReport).Policies }

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if t.Logf("%s: %.4g, against %.4g", what, got, want); math.Abs(got/want-1) > tolerance {
		t.Errorf("%s is not within %v", what, tolerance)
	}
}

func TestTheRetryStormMatchesAnIndependentModel(t *testing.T) {
	t.Parallel()
	storm := builtInText("retry-storm")
	got := outages(storm + "  plain: TIMEOUT(1s)")
	naive := got[0]
	for _, s := range naive.Series[32:] {
		if s.Sent != 560 || s.Goodput != 0 {
			t.Fatalf("%+v", s)
		}
	}
	if naive.Calls != 168_000 || naive.RecoveredAtS != nil || naive.Verdict.Text != "never recovers: load stays at 560/s against a capacity of 300/s" {
		t.Error(naive.Calls, naive.Verdict)
	}
	near(t, "budgeted", float64(*got[1].RecoveredAtS), 168, 0.05)
	near(t, "TIMEOUT alone", float64(*got[2].RecoveredAtS), 166, 0.05)
	near(t, "naive at 140/s", float64(*outages(strings.Replace(storm, "280/s", "140/s", 1))[0].RecoveredAtS), 159, 0.05)
}

func TestContentionMatchesThePublishedAWSFigures(t *testing.T) {
	t.Parallel()
	got := simulate(builtInText("write-contention")).(*ContentionReport).Policies
	for i, want := range [][2]float64{{2424, 2026}, {1858, 63462}, {812, 6615}, {796, 4927}, {1003, 4523}} {
		near(t, got[i].Name+" attempts", got[i].Attempts, want[0], 0.05)
		near(t, got[i].Name+" completedMs", got[i].CompletedMs, want[1], 0.10)
	}
}

func TestIndependentFailuresFollowTheory(t *testing.T) {
	t.Parallel()
	got := outages("duration: 100s\nload: {rate: 500/s}\nserver: {capacity: 5000/s, failureRate: 50%}\npolicies: {a: RETRY(4)}")[0]
	near(t, "successes", float64(got.Succeeded)/float64(got.Calls), 0.9375, 0.005)
	near(t, "attempts", float64(got.Attempts)/float64(got.Calls), 1.875, 0.01)
}

func TestQueuesHaveTheirTextbookMeanLatency(t *testing.T) {
	t.Parallel()
	for service, want := range map[string]float64{ // at 50/s, with a capacity of 100/s
		"exponential":             20,                    // M/M/1: 1/(μ-λ)
		"fixed":                   15,                    // M/D/1
		"lognormal, sigma: 0.5":   10 + 5*math.Exp(0.25), // Pollaczek-Khinchine
		"exponential, workers: 2": 20 / (1 - 0.5*0.5),    // M/M/2
	} {
		got := outages("duration: 20m\nload: {rate: 50/s, arrivals: poisson}\nserver: {capacity: 100/s, service: " + service + "}\npolicies: {a: RETRY(1)}")[0]
		if near(t, service, *got.MeanMs, want, 0.03); *got.RecoveredAtS != 0 {
			t.Errorf("%s: noise was taken for an outage: %s", service, got.Verdict.Text)
		}
	}
}

func TestEachPartOfTheModel(t *testing.T) {
	for _, c := range [][4]string{ // server, fault, policy; then sent/goodput in each second, and the verdict's start
		{"", "{kind: stall, at: 1s, for: 2s}", "RETRY(1)", "10/10 10/0 10/0 10/30 10/10 normal at 4s"},
		{"queue: 5", "{kind: stall, at: 1s, for: 2s}", "RETRY(1)", "10/10 10/0 10/0 10/15 10/10 normal at 4s"},
		{"queue: 5, dropAbandoned: true", "{kind: stall, at: 1s, for: 2s}", "TIMEOUT(250ms)", "10/10 10/0 10/0 10/12 10/10 normal at 4s"},
		{"", "{kind: errors, at: 1s, for: 1s}", "RETRY(2)", "10/10 10/0 20/20 10/10 10/10 normal at 3s"},
		{"", "{kind: errors, at: 1s, for: 1s}", "RETRY(status:429)", "10/10 10/0 10/10 10/10 10/10 normal at 2s"},
		{"", "{kind: errors, at: 1s, for: 1s}", "CB(minCalls:15, window:15, wait:1m)", "10/10 8/0 0/0 0/0 0/0 not normal within this run: a longer one is normal at 62s"},
		{"", "{kind: slow, at: 1s, for: 1s, factor: 20}", "RETRY(1)", "10/10 10/4 10/16 10/10 10/10 normal at 3s"},
		{"", "{kind: surge, at: 1s, for: 2s, factor: 3}", "RETRY(1)", "10/10 30/30 30/30 10/10 10/10 rides it out"},
		{"", "{kind: down, at: 1s, for: 2s}", "RETRY(1)", "10/10 10/0 10/0 10/10 10/10 normal at 3s"},
		{"", "{kind: down, at: 1s, for: 1s}", "RETRY(2, status:429)", "10/10 10/0 20/20 10/10 10/10 normal at 3s"},
		{"limit: 5/s", "", "RETRY(1)", "10/9 10/5 10/5 10/5 10/5 loses calls with no fault"},
		{"limit: 5/s", "", "LIMIT(5/s)", "9/9 5/5 5/5 5/5 5/5 never keeps up"},
		{"limit: 1/min, retryAfter: true", "", "RETRY(waitDuration:0, maxWait:30s)", "10/1 10/0 10/0 10/0 10/0 loses calls"},
		{"", "", "HEDGE(5ms, budget:none)", "20/10 20/10 20/10 20/10 20/10 keeps up: 100% of calls succeed, at 2.00"},
	} {
		o, got := outages(fmt.Sprintf("duration: 5s\nload: {rate: 10/s}\nserver: {capacity: 100/s, %s}\nfaults: [%s]\npolicies:\n  a: %s", c[0], c[1], c[2]))[0], ""
		for _, s := range o.Series {
			got += fmt.Sprintf("%d/%d ", s.Sent, s.Goodput)
		}
		if !strings.HasPrefix(got+o.Verdict.Text, c[3]) {
			t.Errorf("%q: %s", c, got+o.Verdict.Text)
		}
	}
}

func TestEachClientHasItsOwnState(t *testing.T) {
	for clients, want := range map[int]int{1: 5, 4: 20} {
		text := "duration: 5s\nload: {rate: 10/s, clients: %d}\nserver: {capacity: 100/s, failureRate: 100%%}\npolicies: {a: \"CB(wait:10s)\"}"
		if got := outages(fmt.Sprintf(text, clients))[0]; got.Attempts != want || got.P99Ms != nil {
			t.Errorf("%d clients made %d attempts", clients, got.Attempts)
		}
	}
}

func TestRecoveryTellsALastingShortfallFromNoise(t *testing.T) {
	const text = "duration: 200s\nload: {rate: 100/s, arrivals: poisson}\nserver: {capacity: 150/s, service: exponential, failureRate: %s}\n" +
		"faults: [{kind: errors, at: 20s, for: 30s}]\npolicies: {a: RETRY(1)}\nseed: %d"
	for seed := range 4 {
		if got := outages(fmt.Sprintf(text, "1%", seed))[0]; got.RecoveredAtS == nil || *got.RecoveredAtS < 49 || *got.RecoveredAtS > 51 {
			t.Errorf("seed %d: %s", seed, got.Verdict.Text)
		}
		if got := outages(fmt.Sprintf(text, "10%", seed))[0]; got.RecoveredAtS != nil {
			t.Errorf("seed %d: %s", seed, got.Verdict.Text)
		}
	}
}

func TestTheSameFileAndSeedGiveTheSameBytes(t *testing.T) {
	const text = "duration: 20s\nload: {rate: 90/s, arrivals: poisson, clients: 3}\nserver: {capacity: 100/s, workers: 3, service: lognormal, failureRate: 0.2}\n" +
		"policies:\n  a: DEADLINE(2s) > TIMEOUT(300ms) > RETRY(3, waitDuration:50ms, jitter:full, budget:50%) > CB(wait:1s) > HEDGE(p90) > BULKHEAD(4, queue:9) > LIMIT(40/s)\nseed: "
	before := runtime.NumGoroutine()
	bytes := func(seed string) string { return string(must(json.Marshal(simulate(text + seed)))) }
	if first := bytes("1"); first != bytes("1") || first == bytes("2") {
		t.Error("the seed does not decide the run")
	}
	// A goroutine that has said that it is done may not quite have ended.
	for began := time.Now(); runtime.NumGoroutine() > before; time.Sleep(time.Millisecond) {
		if time.Since(began) > 10*time.Second {
			t.Fatalf("%d goroutines are left", runtime.NumGoroutine()-before)
		}
	}
}

func TestRunsPastTheLimitsAreRefusedOrCutShort(t *testing.T) {
	for _, text := range []string{
		"duration: 24h\nload: {rate: 1000/s}\nserver: {capacity: 1/s}",
		"duration: 60s\nload: {rate: 1000/s}\nserver: {capacity: 1/s}\nfaults: [{kind: surge, at: 0, for: 1h, factor: 1000}]",
		"contention: {clients: 10000}",
	} {
		if _, err := Run(must(Parse("f", []byte(text+"\npolicies: {a: CB}"))), Options{}); err == nil || !strings.Contains(err.Error(), "past the limit") {
			t.Errorf("%s: %v", text, err)
		}
	}
	for _, text := range []string{
		"duration: 9s\nload: {rate: 9/s}\nserver: {capacity: 1/s, queue: 0}\npolicies:\n  spins: RETRY(forever, waitDuration:0)",
		"contention: {clients: 2}\npolicies:\n  hopeless: TIMEOUT(1ms) > RETRY(forever)",
	} {
		if got := must(Run(must(Parse("f", []byte(text))), Options{MaxCalls: 1000})).Verdicts()[0]; got.Good || !strings.HasPrefix(got.Text, "cut short") {
			t.Errorf("%s: %+v", text, got)
		}
	}
}

func BenchmarkStorm(b *testing.B) {
	for _, duration := range []time.Duration{600 * time.Second, 6000 * time.Second} {
		s := must(Parse("f", []byte(builtInText("retry-storm"))))
		for _, policy := range s.Policies {
			s.Duration, s.Policies = duration, []Policy{policy}
			b.Run(fmt.Sprint(policy.Name, "/", duration), func(b *testing.B) {
				for b.Loop() {
					must(Run(s, Options{}))
				}
				b.ReportMetric(duration.Seconds()*float64(b.N)/b.Elapsed().Seconds(), "x-real-time")
			})
		}
	}
}

func TestSharedStepsAreSharedAmongTheClients(t *testing.T) {
	got := outages(`{duration: 20s, load: {rate: 100/s, clients: 10}, server: {capacity: 1000/s}, policies: {
  own: "LIMIT(10/s, maxWait:0)", one: "LIMIT(10/s, maxWait:0, shared:x)"}}`)
	near(t, "with a limit each", float64(got[0].Succeeded), 2000, 0.01)
	near(t, "with one limit", float64(got[1].Succeeded), 210, 0.01)

	got = outages(`{duration: 20s, load: {rate: 100/s, clients: 10}, server: {capacity: 1000/s}, faults: [{kind: errors, at: 0s, for: 10500ms}], policies: {
  own: "CB(minCalls:1, wait:1s, halfOpen:1)", one: "CB(minCalls:1, wait:1s, halfOpen:1, shared:x)"}}`)
	if own, one := got[0].Attempts-got[0].Succeeded, got[1].Attempts-got[1].Succeeded; own < 90 || one > 12 || got[1].Succeeded < 800 {
		t.Errorf("%d attempts failed with a breaker each, and %d with one, where %d calls succeeded", own, one, got[1].Succeeded)
	}
}
