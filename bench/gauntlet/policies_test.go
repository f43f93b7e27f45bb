package gauntlet

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/builtin"
)

// A policy is a line of Rebound's, a peer, or none.
type policy struct {
	name, line string
	peer       *peer
	limits
}

// limits are what a line says of itself. Each is zero if it has no such step.
type limits struct {
	repeats           bool // so no server takes it
	timeout, deadline time.Duration
	rate              float64 // calls a second
	burst, slots      int
	window            int           // its breaker's
	wait              time.Duration // for which its breaker first stays open
}

func fromLine(name, line string) *policy {
	steps, err := builtin.Parse(line)
	if err != nil {
		panic(err)
	}
	p := &policy{name: name, line: steps.String()}
	for _, s := range steps {
		p.timeout, p.deadline = max(p.timeout, s.Timeout), max(p.deadline, s.Deadline)
		switch s.Kind.Name {
		case "RETRY", "HEDGE":
			p.repeats = true
		case "CB":
			p.window, p.wait = builtin.BreakerOf(s).Window, builtin.BreakerOf(s).Wait
		case "BULKHEAD":
			p.slots = s.Value("maxConcurrent").Count
		case "LIMIT":
			rate := s.Value("rate")
			if rate.Word == "auto" {
				rate = s.Value("max")
			}
			p.rate, p.burst = float64(rate.Count)/rate.Duration.Seconds(), rate.Count
			if burst := s.Given("burst"); burst != nil {
				p.burst = burst.Count
			}
		}
	}
	return p
}

var (
	none         = &policy{name: "none"}
	byDefault    = fromLine("default", rebound.Default().String())
	headline     = fromLine("headline", "TIMEOUT(3s) > RETRY(3) > CB(50%)")
	clientLine   = fromLine("client", "TIMEOUT(3s) > RETRY(4, waitDuration:100ms, backoff:2, jitter:full) > CB(50%)")
	breakerAlone = fromLine("breaker", "CB(50%)")
	guard        = fromLine("guard", "TIMEOUT(3s) > CB(50%)") // the headline, as a server can take it
	httpGuard    = fromLine("http-guard", "LIMIT(100/min, burst:1) > BULKHEAD(200) > TIMEOUT(10s)")
)

const sdkRetry = "RETRY(3, waitDuration:500ms, backoff:2, jitter:full, "

// recommended returns the presets, and the lines of the README and the docs.
func recommended() []*policy {
	all := []*policy{byDefault}
	for _, name := range builtin.PresetNames() {
		if steps, _ := builtin.Preset(name); name != byDefault.name {
			all = append(all, fromLine(name, steps.String()))
		}
	}
	return append(all, headline, clientLine, breakerAlone, guard, httpGuard,
		fromLine("load", "TIMEOUT(2s) > RETRY(3, jitter:full) > CB(50%) > HEDGE(p95) > BULKHEAD(20, queue:50) > LIMIT(100/s)"),
		fromLine("grpc-guard", "DEADLINE(5s) > LIMIT(100/s) > BULKHEAD(50)"),
		fromLine("auto", "BULKHEAD(auto) > TIMEOUT(10s)"),
		fromLine("auto-rate", "RETRY(4, jitter:full) > LIMIT(auto, max:500/s)"),
		fromLine("tokens", "LIMIT(90000/min)"),
		fromLine("requests", "RETRY(3, jitter:full) > LIMIT(90000/min) > LIMIT(500/min, charge:call)"),
		fromLine("transaction", "TIMEOUT(5s) > RETRY(30, waitDuration:5ms, backoff:2, maxWait:250ms, jitter:full, budget:10%) > CB(50%)"),
		fromLine("long-form", "DEADLINE(30s) > TIMEOUT(2s) > RETRY(4, waitDuration:500ms, backoff:2, jitter:20%) > CB(60%, minCalls:10, wait:30s)"),
		fromLine("reconnect", "RETRY(forever, waitDuration:100ms, backoff:2, maxWait:30s, jitter:full, resetAfter:1m)"),
		fromLine("agent", "TIMEOUT(30s) > RETRY(3, jitter:full) > CB(50%)"),
		fromLine("command", "TIMEOUT(30s) > RETRY(4, backoff:2, jitter:full)"),
		fromLine("generated", "TIMEOUT(5s) > RETRY(4, backoff:2, jitter:full)"),
		fromLine("profile", "TIMEOUT(2s) > RETRY(3) > CB(50%)"),
		fromLine("openai", "TIMEOUT(10m) > "+sdkRetry+"maxWait:2m, status:408|409|429|5xx, methods:POST)"),
		fromLine("anthropic", "TIMEOUT(10m) > "+sdkRetry+"status:408|409|429|5xx)"),
		fromLine("stream", "TIMEOUT(10m) > "+sdkRetry+"methods:POST)"),
		fromLine("stripe", "TIMEOUT(80s) > "+sdkRetry+"status:429|5xx)"),
		fromLine("ex-backoff", "DEADLINE(15m) > RETRY(forever, waitDuration:500ms, backoff:1.5, maxWait:1m, jitter:equal)"),
		fromLine("ex-retryablehttp", "RETRY(retries:4, waitDuration:1s, backoff:2, maxWait:30s, status:429|5xx)"),
		fromLine("ex-gobreaker", "CB(100%, minCalls:6, window:6, wait:1m, halfOpen:1)"),
		fromLine("ex-failsafe", "RETRY(3, waitDuration:0) > CB(50%) > TIMEOUT(3s)"),
	)
}

// illustrations are the lines of the docs that show a feature or a mistake, and are no advice.
var illustrations = []string{
	"TIMEOUT(3s) > RETRY(4, backoff:2, jitter:20%)",   // input for explain
	"DEADLINE(5s) > RETRY(10, backoff:2, jitter:20%)", // a mistake for check to find
	"TIMEOUT(1s) > RETRY(2) > CB(50%)",                // input for the simulator
	"RETRY(3, waitDuration:1ms)",                      // waits that suit an example or a test
	"RETRY(3, waitDuration:1m)",
	"HEDGE(20ms)",
	"LIMIT(2/min, maxWait:1s)", // rates that an example can outrun
	"LIMIT(2/min) > BULKHEAD(200) > TIMEOUT(10s)",
	"LIMIT(90000/min) > LIMIT(500/min, charge:call)",                            // it runs as requests, under a RETRY
	"TIMEOUT(3s) > RETRY(3) > CB(50%, shadow:true) > LIMIT(100/s, shadow:true)", // it acts as it would without those steps
	"TIMEOUT(3s) > RETRY(3) > CB(50%) > FAULT(5%, status:503)",
	"TIMEOUT(2s) > RETRY(2, waitDuration:50ms) > CB(50%)",
	"RETRY(3, waitDuration:10ms) > CB(50%)",
	"CB(50%, shared:payments) > LIMIT(100/h, maxWait:0, shared:payments)", // needs Redis, whose own tests run it
}

// linesOf returns the whole policies on a page: in rebound blocks, given to Parse or a command, or as a pipeline.
func linesOf(t *testing.T, path string) (lines []string) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	quoted := regexp.MustCompile("(?:Parse\\(|-p |\"-p\", |pipeline: )(?:\"([^\"]+)\"|'([^']+)'|`([^`]+)`)")
	for _, match := range quoted.FindAllSubmatch(text, -1) {
		lines = append(lines, string(slices.Concat(match[1:]...)))
	}
	for _, block := range regexp.MustCompile("(?s)```rebound\n(.*?)```").FindAllSubmatch(text, -1) {
		lines = append(lines, regexp.MustCompile(".+").FindAllString(string(block[1]), -1)...)
	}
	return lines
}

func TestEveryRecommendedLineRunsTheGauntlet(t *testing.T) {
	const readme = "../../README.md"
	known := map[string]bool{}
	for _, p := range recommended() {
		known[p.line] = true
	}
	if len(linesOf(t, readme)) == 0 {
		t.Error("found no line in the README")
	}
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, readme) {
		for _, line := range linesOf(t, page) {
			steps, err := builtin.Parse(line)
			if err != nil || known[steps.String()] || page != readme && slices.Contains(illustrations, line) {
				continue // what does not parse is a preset's name, or a mistake on show
			}
			t.Errorf("%s has %s: add it to recommended, or to illustrations if it is no advice", filepath.Base(page), line)
		}
	}
}
