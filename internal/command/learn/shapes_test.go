package learn

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rebound-go/rebound/internal/command/sim"
)

// modelled skips the text of a log, which is most of the work.
func modelled(t *testing.T, calls []logged) (string, *sim.Scenario) {
	t.Helper()
	log := newTimeline()
	for _, c := range calls {
		outcome, _ := readStatus(fmt.Sprint(c.status), &layout{})
		log.add(call{stamp: c.at.UnixMicro(), start: c.at.UnixMicro(), duration: int64(c.duration * second), outcome: outcome})
	}
	m := newModel(newSeries(log))
	text := write(m, fit(m))
	return text, load(t, text)
}

func kindsOf(s *sim.Scenario) string {
	var all []string
	for _, f := range s.Faults {
		all = append(all, f.Kind)
	}
	return strings.Join(all, " ")
}

func simulate(t *testing.T, s *sim.Scenario) sim.Figures {
	return sim.NewLab(1).Measure(t.Context(), s, s.Policies[0].Steps, sim.Probe{})
}

func TestTheScenarioLosesTheCallsThatTheLogLost(t *testing.T) {
	for name, c := range map[string]struct {
		troubles []trouble
		kinds    string
	}{
		"an outage that is most of the log":  {[]trouble{{"down", 5, 45, 0}}, "down"},
		"an outage that has not ended":       {[]trouble{{"down", 40, 99, 0}}, "down"},
		"a slowdown that is most of the log": {[]trouble{{"slow", 0, 45, 5}}, "slow"},
		"a slowdown past the time limit":     {[]trouble{{"slow", 20, 20, 60}}, "slow"},
		"a stall past the time limit":        {[]trouble{{"stall", 20, 20, 0}}, "stall"},
		"throttling all through":             {[]trouble{{"throttle", 0, 60, 0.2}}, "throttle"},
		"errors within a slowdown":           {[]trouble{{"slow", 10, 30, 8}, {"errors", 20, 10, 0.5}}, "slow errors"},
		"errors that become an outage":       {[]trouble{{"errors", 10, 15, 0.3}, {"down", 25, 10, 0}}, "errors down"},
	} {
		w := world{length: 60, rate: 40, even: true, median: 0.04, sigma: 0.6, failureRate: 0.01, timeout: 2, troubles: c.troubles}
		calls := w.calls(7)
		text, s := modelled(t, calls)
		all := float64(len(calls))
		kept := float64(len(slices.DeleteFunc(calls, func(c logged) bool { return c.status != 200 }))) / all
		run := simulate(t, s)
		if got := run.Succeeded / run.Calls; kindsOf(s) != c.kinds || got < kept-0.03 || got > kept+0.03 {
			t.Errorf("%s: the log kept %.3f, and the scenario %.3f:\n%s", name, kept, got, bare(text))
		}
	}
}

func TestTheBacklogOfAStallIsToldFromTheStall(t *testing.T) {
	w := world{length: 90, rate: 40, median: 0.02, sigma: 0.1}
	calls, free := w.calls(1), 0.0
	for i, c := range calls { // one worker, who stops from 10s to 18s
		at := c.at.Sub(began).Seconds()
		if free = max(free, at) + c.duration*0.9; free > 10 && free < 18 {
			free = 18
		}
		calls[i].duration = free - at
	}
	text, s := modelled(t, calls)
	if len(s.Faults) < 2 || overlap(s.Faults[0], trouble{at: 10, length: 8}) < 0.9 || s.Faults[0].Kind != "stall" || !strings.Contains(text, "backlog") {
		t.Error(text)
	}
}

func TestASecondHumpOfLatencyIsKept(t *testing.T) {
	w := world{length: 100, rate: 100, median: 0.02, sigma: 0.1, tail: 0.04}
	text, s := modelled(t, w.calls(1))
	if run := simulate(t, s); len(s.Faults) > 0 || !near(*run.MeanMs, 20*0.96+600*0.04, 0.15) || !near(*run.P99Ms, 640, 0.15) {
		t.Errorf("mean %v, p99 %v:\n%s", *run.MeanMs, *run.P99Ms, text)
	}
}

func TestAWeekKeepsItsIncidentsAndItsDaysAreNoSurges(t *testing.T) {
	const day = 86400
	w := world{length: 7 * day, rate: 0.05, daily: 0.8, median: 0.04, sigma: 0.6, failureRate: 0.01,
		troubles: []trouble{{"down", 1.2 * day, 900, 0}, {"slow", 3.3 * day, 3600, 5}, {"errors", 6.1 * day, 1800, 0.5}}}
	text, s := modelled(t, w.calls(1))
	if kindsOf(s) != "down slow errors" || !strings.Contains(text, "over 7 days") || !near(s.Load.Rate.PerSecond(), w.rate, 0.05) {
		t.Fatal(text)
	}
	for i, f := range s.Faults {
		if !near(f.For.Seconds(), w.troubles[i].length, 0.2) {
			t.Error(text)
		}
	}
}

func TestAnyLogFitsTheSimulator(t *testing.T) {
	many := world{length: 1500, rate: 5, median: 0.01, sigma: 0.3}
	for at := 5.0; at < many.length; at += 12 {
		many.troubles = append(many.troubles, trouble{"down", at, 4, 0})
	}
	stray := sampleCalls()
	stray[9].at = time.Unix(0, 0)
	for name, c := range map[string]struct {
		calls []logged
		says  string
	}{
		"ten calls":           {(&world{length: 5, rate: 2, even: true, median: 0.1}).calls(1), "rate: 2/s"},
		"ten calls in a year": {(&world{length: 3e7, rate: 10 / 3e7, median: 0.1}).calls(1), "duration: 24h"},
		"one instant":         {(&world{length: 0.002, rate: 1e6, median: 0.1}).calls(1), "duration: 1s"},
		"125 incidents":       {many.calls(1), "incidents. These are the worst"},
		"a clock at 1970":     {stray, "duration: 40s"},
	} {
		text, s := modelled(t, c.calls)
		if !strings.Contains(text, c.says) || strings.HasPrefix(name, "ten") && simulate(t, s).Succeeded == 0 {
			t.Errorf("%s:\n%s", name, text)
		}
	}
}

func TestABusyLogKeepsItsRateForAsLongAsThatFits(t *testing.T) {
	for rate, want := range map[float64]string{2000: "rate: 2000/s", 500_000: "too much to simulate"} {
		m := &model{series: &series{log: &timeline{}, cells: make([]cell, 3600), width: second, length: 3600}, rate: rate, latency: &histogram{400: 1}}
		for at := 100; at < 3000; at += 300 {
			m.incidents = append(m.incidents, incident{span: span{at, at + 100}, kind: "surge", amount: 2})
		}
		if text := write(m, fit(m)); len(load(t, text).Faults) == 0 || !strings.Contains(text, want) {
			t.Error(text)
		}
	}
}

func TestMemoryDoesNotGrowWithTheLog(t *testing.T) {
	log := newTimeline()
	for i := range int64(maxBins + 5000) {
		log.add(call{stamp: i * finestBins, start: i * finestBins, outcome: failed})
	}
	var calls int64
	for _, b := range log.bins {
		calls += b.calls()
	}
	if len(log.bins) > maxBins || calls != log.calls {
		t.Errorf("%d bins hold %d of %d calls", len(log.bins), calls, log.calls)
	}
}

func TestOnlyTheServicesOwnFailuresCount(t *testing.T) {
	w := world{length: 30, rate: 10, median: 0.02, sigma: 0.3, troubles: []trouble{{"down", 10, 10, 0}}}
	for ending, want := range map[string]string{
		`503,"response_flags":"UF,URX"`: "kind: down",
		`503`:                           "kind: errors",
		`429,"retry_after":"2"`:         "rate: 100%, retryAfter: 2s",
		`404`:                           "failureRate: 0%\npolicies",
		`499`:                           "failureRate: 0%\npolicies",
		`503,"attempts":0`:              "failureRate: 0%\npolicies",
		`503,"injected":true`:           "failureRate: 0%\npolicies",
		`503,"response_flags":"UO"`:     "failureRate: 0%\npolicies",
		`200,"attempts":2`:              "kind: down",
	} {
		log := render("", w.calls(1), func(c logged) string {
			status := map[int]string{200: "200", 502: ending}[c.status]
			return fmt.Sprintf(`{"time":%q,"duration_ms":20,"attempts":1,"response_flags":"-","retry_after":null,"status":%s}`, c.at.Format(stamp), status)
		})
		if text, _ := learned(t, log, Options{}); !strings.Contains(bare(text), want) {
			t.Errorf("%s:\n%s", ending, bare(text))
		}
	}
}

func TestAQueueThatComesAndGoesIsNoIncident(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	for seed := range uint64(2) {
		calls, free := (&world{length: 300, rate: 80}).calls(seed), make([]float64, 4)
		for i, c := range calls { // four workers, who are busy 80% of the time
			at := c.at.Sub(began).Seconds()
			slices.Sort(free)
			free[0] = max(free[0], at) + rng.ExpFloat64()/25
			if calls[i].duration = free[0] - at; at > 100 && at < 120 {
				calls[i].duration *= 8
			}
		}
		text, s := modelled(t, calls)
		if len(s.Faults) == 0 || len(s.Faults) > 3 || !slices.ContainsFunc(s.Faults, func(f sim.Fault) bool { return overlap(f, trouble{at: 100, length: 20}) > 0.7 }) {
			t.Error(bare(text))
		}
	}
}

func TestAQuotaBecomesALimit(t *testing.T) {
	for name, w := range map[string]world{
		"":      {length: 60, rate: 70, median: 0.02},
		"surge": {length: 90, rate: 30, median: 0.02, troubles: []trouble{{"surge", 30, 25, 3}}},
	} {
		for _, bucket := range []bool{false, true} {
			calls, tokens, last := w.calls(3), 50.0, began
			for i, c := range calls {
				if bucket {
					tokens = min(tokens+50*c.at.Sub(last).Seconds(), 50)
				} else if c.at.Unix() != last.Unix() {
					tokens = 50
				}
				if last = c.at; tokens < 1 {
					calls[i].status = 429
				} else {
					tokens--
				}
			}
			if text, s := modelled(t, calls); kindsOf(s) != name || !near(s.Server.Limit.PerSecond(), 50, 0.05) || s.Server.FailureRate > 0 {
				t.Errorf("bucket %t:\n%s", bucket, bare(text))
			}
		}
	}
}
