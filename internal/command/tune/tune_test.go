package tune

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/sim"
	"github.com/rebound-go/rebound/internal/spec"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func inputs(texts ...string) (all []Input) {
	for i, text := range texts {
		all = append(all, Input{fmt.Sprint("s", i), must(sim.Parse("f", []byte(text)))})
	}
	return all
}

func parse(line string) spec.Policy {
	steps, invalid := builtin.Parse(line)
	if invalid != nil {
		panic(invalid)
	}
	return steps
}

func row(o Outcome, name string) Row {
	return o.Policies[slices.IndexFunc(o.Policies, func(r Row) bool { return r.Name == name })]
}

func tuned(t *testing.T, texts ...string) *Result {
	t.Helper()
	r := must(Run(t.Context(), inputs(texts...), Options{}))
	t.Log(r.Policy, r.Steps, r.Notes)
	return r
}

const (
	healthy = "duration: 10s\nload: {rate: 10/s, patience: 5s}\nserver: {latency: 10ms}\n"
	blip    = healthy + "faults: [{kind: down, at: 2s, for: 2s}]\n"
)

func TestTuningAHealthyServiceLeavesOnlyTheBound(t *testing.T) {
	if r := tuned(t, healthy); r.Policy != "DEADLINE(5s)" || !r.Met || !strings.Contains(strings.Join(r.Notes, " "), "no RETRY") {
		t.Error(r.Policy)
	}
}

func TestTuningServesEveryScenarioAndSaysWhatEachStepEarns(t *testing.T) {
	r := tuned(t, blip+"policies: {mine: RETRY(1)}", "duration: 10s\nload: {rate: 10/s, patience: 5s}\nserver: {latency: 10ms, failureRate: 20%}")
	for _, o := range r.Scenarios {
		if got, mine := row(o, "tuned"), row(o, "mine"); got.Kept < 99.5 || got.KeptWithoutFaults < 99.5 || mine.Kept > 85 || got.RequestsPerCall > 2 {
			t.Errorf("%+v, against %+v", got, mine)
		}
	}
	for _, step := range r.Steps[1:] {
		if strings.HasPrefix(step.Step, "RETRY") != (step.Without.Kept < 85) || strings.Contains(step.Text, "no clear difference") {
			t.Errorf("%+v", step)
		}
	}
}

func TestTuningPutsExpectBeforeTheCallsKept(t *testing.T) {
	text := blip + "expect: {succeeded: 82%, p99: 1s, attemptsPerCall: 1.4, normalBy: 6s}\n"
	r := tuned(t, text)
	if kept := r.Scenarios[0].Policies[0].Kept; !r.Met || kept > 95 {
		t.Error(kept, r.Misses())
	}
	// The gate agrees.
	report := must(sim.Run(inputs(text + "policies:\n  a: " + r.Policy)[0].Scenario, sim.Options{}))
	if gate := report.Gates()[0]; !gate.Met {
		t.Error(gate.Text)
	}
}

func TestTuningGivesTheNearestWhenNothingMeetsExpect(t *testing.T) {
	r := tuned(t, strings.Replace(blip, "5s", "1s", 1)+"expect: {succeeded: 99%}")
	if kept := r.Scenarios[0].Policies[0].Kept; r.Met || kept < 85 || !strings.HasPrefix(r.Misses()[0], "In s0, on the worst seed, succeeded is 8") {
		t.Error(kept, r.Misses())
	}
}

func TestTuningKeepsNoCallByEndlessWaitsOrByFlooding(t *testing.T) {
	in := inputs("duration: 100s\nload: {rate: 2/s}\nserver: {latency: 10ms}\nfaults: [{kind: down, at: 10s, for: 60s}]")
	r := must(Run(t.Context(), in, Options{Present: []sim.Policy{{Name: "flood", Steps: parse("RETRY(forever, waitDuration:100ms)")}}}))
	steps, notes := parse(r.Policy), strings.Join(r.Notes, " ")
	in[0].Scenario.Load.Patience = time.Hour
	f := sim.NewLab(1).Measure(t.Context(), in[0].Scenario, steps, sim.Probe{})
	if *f.P99Ms > 30_000 || f.Peak > mostPeak+0.5 || lost(f) > 33 || !strings.Contains(notes, "assumes that callers leave after 30s") {
		t.Errorf("%s: %+v, %s", r.Policy, f, notes)
	}
}

func TestTuningDoesNoHarmWhenNothingIsWrong(t *testing.T) {
	// A time limit would be the way to this p99, but it would cut off healthy calls.
	r := tuned(t, "duration: 10s\nload: {rate: 20/s, patience: 5s}\nserver: {latency: {p50: 50ms, p90: 60ms, p99: 2s}}\nexpect: {p99: 200ms, attemptsPerCall: 1}")
	if got := r.Scenarios[0].Policies[0]; r.Met || got.Kept < 98.5 {
		t.Errorf("%+v", got)
	}
}

func TestTuningGivesTheSameBytesOnAnyNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	in := inputs("duration: 2s\nload: {rate: 5/s, arrivals: poisson, patience: 1s}\nserver: {capacity: 20/s, failureRate: 20%}\n" +
		"faults: [{kind: stall, at: 0s, for: 300ms}]\nexpect: {normalBy: 2s}")
	var results []string
	for _, cores := range []int{1, 5} {
		runtime.GOMAXPROCS(cores)
		var told []float64
		results = append(results, string(must(json.Marshal(must(Run(t.Context(), in, Options{Progress: func(done float64) { told = append(told, done) }}))))))
		if !slices.IsSorted(told) || told[len(told)-1] < 0.95 || told[len(told)-1] > 1 {
			t.Errorf("progress ends at %v", told[len(told)-1])
		}
	}
	if results[0] != results[1] {
		t.Error(results)
	}
}

func TestASearchStopsWithItsContext(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	if _, err := Run(ctx, inputs(blip), Options{Progress: func(float64) { stop() }}); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestInputPastTheLimitsIsRefused(t *testing.T) {
	for want, in := range map[string][]Input{
		"past the limit of 2000000": inputs("duration: 1h\nload: {rate: 1000/s}\nserver: {latency: 1ms}"),
		"past the limit of 16":      inputs(slices.Repeat([]string{healthy}, 17)...),
		"s0: no call arrives":       inputs("duration: 1s\nload: {rate: 1/h}\nserver: {latency: 1ms}"),
		"no scenario":               nil,
	} {
		if _, err := Run(t.Context(), in, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}

func TestEveryLineThatTheSearchCanWriteIsFitToShip(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, text := range []string{
		blip, "contention: {clients: 5}",
		"duration: 1s\nload: {rate: 5/s, patience: 1ms}\nserver: {capacity: 1/day, limit: 1/day}",
		"duration: 1s\nload: {rate: 5/s, patience: 300d, clients: 100000}\nserver: {capacity: 10000000/s}",
	} {
		situations := must(situationsOf(inputs(text), Options{}))
		sp, valid := newSpace(situations), 0
		d := design{}
		for i := range 150 {
			next := sp.neighbours(d)
			if d = next[rng.IntN(len(next))]; i < 48 {
				d = sp.starts()[i]
			}
			if steps := sp.steps(d); steps != nil {
				if valid++; !fitToShip(steps) || steps[0].Deadline == 0 || steps[0].Deadline > situations[0].Load.Patience {
					t.Error(steps)
				}
			}
		}
		if valid < 20 {
			t.Errorf("%s has %d valid lines", text, valid)
		}
	}
}

func TestAUsersLineCompetesOnlyIfItKeepsToTheRules(t *testing.T) {
	for line, want := range map[string]bool{
		"RETRY(3, jitter:full)": true, "RETRY(3)": false, "FAULT(1%)": false, "CB(shadow:true)": false, "CB(force:closed)": false,
		"RETRY(jitter:full, methods:PUT)": false, "RETRY(forever, jitter:full)": false, "LIMIT(5/s, shared:x)": false,
	} {
		if got := fitToShip(bounded(parse(line), parse("DEADLINE(30s)"))); got != want {
			t.Errorf("%s: %v", line, got)
		}
	}
}
