package sim

import (
	"encoding/json"
	"runtime"
	"strings"
	"testing"
)

const gated = "duration: 10s\nload: {rate: 100/s}\nserver: {latency: 10ms}\nfaults: [{kind: down, at: 2s, for: 700ms}]\n"

func TestExpectSaysWhichFigureMissedAndByHowMuch(t *testing.T) {
	for _, c := range [][3]string{ // expect, policy, text
		{"succeeded: 93%, p50: 10ms, p99: 10ms, attemptsPerCall: 1, normalBy: 3s", "RETRY(1)", "meets expect"},
		{"succeeded: 99%", "RETRY(1)", "misses expect: succeeded is 93%, which is 6 points under 99%"},
		{"succeeded: 93.001%", "RETRY(1)", "misses expect: succeeded is 93%, which is 0.001 points under 93.001%"},
		{"succeeded: 100%, p99: 500ms, attemptsPerCall: 1.05", "RETRY(2)",
			"misses expect: p99 is 1.01s, which is 510ms over 500ms; attemptsPerCall is 1.07, which is 0.02 over 1.05"},
		{"normalBy: 0s", "RETRY(1)", "misses expect: normalBy is 3s, which is 3s over 0s"},
		{"normalBy: 5s", "CB(wait:1m)", "misses expect: normalBy was to be 5s, but it is not normal within the run"},
		{"p50: 1s", "TIMEOUT(1ms)", "misses expect: p50 was to be 1s, but no call succeeded"},
		{"succeeded: 1%", "RETRY(forever, waitDuration:0)", "misses expect: succeeded was to be 1%, but the run was cut short"},
	} {
		gate := simulate(gated + "expect: {" + c[0] + "}\npolicies:\n  a: " + c[1]).Gates()[0]
		if gate.Text != c[2] || gate.Met != (c[2] == "meets expect") {
			t.Errorf("%s: %+v", c[0], gate)
		}
	}
}

func TestAGateIsInTheResultOnlyIfSomethingIsExpected(t *testing.T) {
	const text = "contention: {clients: 2, runs: 1, deviation: 0}\npolicies: {a: RETRY(1)}\n"
	if got := string(must(json.Marshal(simulate(text)))); strings.Contains(got, "expect") {
		t.Error(got)
	}
	const want = `"expect":{"name":"a","met":false,"misses":[{"figure":"succeeded","expected":80,"actual":50,"by":30,`
	if got := string(must(json.Marshal(simulate(text + "expect: {succeeded: 80%}")))); !strings.Contains(got, want) {
		t.Error(got)
	}
}

func TestTheResultIsTheSameOnAnyNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	const text = "duration: 3s\nload: {rate: 200/s, arrivals: poisson}\nserver: {latency: {p50: 5ms, p99: 90ms}, capacity: 300/s}\n" +
		"faults: [{kind: stall, at: 1s, for: 5s}]\npolicies: {a: TIMEOUT(1s) > RETRY(jitter:full), b: HEDGE(p90), c: CB}"
	var results []string
	for _, cores := range []int{1, 4} {
		runtime.GOMAXPROCS(cores)
		done := 0.0
		report := must(Run(must(Parse("f", []byte(text))), Options{MaxCalls: 2000, Progress: func(now float64) { done = max(done, now) }}))
		if results = append(results, string(must(json.Marshal(report)))); done < 0.99 {
			t.Errorf("progress ends at %v", done)
		}
	}
	if results[0] != results[1] {
		t.Error("they differ")
	}
}
