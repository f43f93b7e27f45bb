package explain_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/builtin/randomline"
	"github.com/rebound-go/rebound/internal/command/explain"
)

func report(t *testing.T, line string) *explain.Report {
	t.Helper()
	steps, err := builtin.Parse(line)
	if err != nil {
		t.Fatal(line, err)
	}
	return explain.Policy(steps)
}

func TestFigures(t *testing.T) {
	show := func(n *float64) string {
		if n == nil {
			return "any"
		}
		return fmt.Sprintf("%.0f", *n)
	}
	for line, want := range map[string]string{ // attempts, longest time, and the first waits
		"CB":                               "1 any",
		"DEADLINE(2s)":                     "1 2000",
		"RETRY(3)":                         "3 any 1000-1000 1000-1000",
		"TIMEOUT(3s) > RETRY(3) > CB(50%)": "3 11000 1000-1000 1000-1000",
		"TIMEOUT(1s) > RETRY(4, backoff:2, jitter:20%)":           "4 12400 1000-1200 2000-2400 4000-4800",
		"TIMEOUT(1s) > RETRY(3, jitter:decorrelated)":             "3 15000 1000-3000 1000-9000",
		"RETRY(2) > DEADLINE(5s)":                                 "2 11000 1000-1000",
		"DEADLINE(5s) > RETRY(9, backoff:2)":                      "3 5000 1000-1000 2000-2000",
		"DEADLINE(5s) > TIMEOUT(100ms) > RETRY(waitDuration:3s)":  "2 3200 3000-3000",
		"DEADLINE(5s) > RETRY(3) > RETRY(3)":                      "5 5000 1000-1000 1000-1000 1000-1000",
		"TIMEOUT(1s) > RETRY(2, waitDuration:5s) > RETRY(2)":      "4 11000 1000-1000 5000-5000 1000-1000",
		"TIMEOUT(1s) > RETRY(forever)":                            "any any 1000-1000 1000-1000 1000-1000",
		"DEADLINE(1m) > RETRY(forever)":                           "60 60000 1000-1000 1000-1000 1000-1000",
		"DEADLINE(1m) > RETRY(forever, jitter:full)":              "any 60000 0-1000 0-1000 0-1000",
		"TIMEOUT(1s) > RETRY(2, resetAfter:1s)":                   "any any 1000-1000 1000-1000 1000-1000",
		"TIMEOUT(1s) > RETRY(2, resetAfter:2s)":                   "2 3000 1000-1000",
		"TIMEOUT(1s) > RETRY(1000000)":                            "1000000 1999999000 1000-1000 1000-1000 1000-1000",
		"DEADLINE(8760h) > TIMEOUT(1ns) > RETRY(retries:forever)": "31536000 31535999032 1000-1000 1000-1000 1000-1000",
	} {
		r := report(t, line)
		got := show(r.MaxAttempts) + " " + show(r.WorstCaseMs)
		for _, wait := range r.Waits[:min(3, len(r.Waits))] {
			got += fmt.Sprint(" ", wait.MinMs, "-", wait.MaxMs)
		}
		if complete := r.MaxAttempts != nil && float64(len(r.Waits)) == *r.MaxAttempts-1; got != want || r.MoreWaits == complete {
			t.Errorf("%s: %s with %d waits, want %s", line, got, len(r.Waits), want)
		}
	}
}

func TestWordsSayWhichAdapterAKeyBinds(t *testing.T) {
	text := fmt.Sprint(report(t, "TIMEOUT(1s, idle:2s) > RETRY(status:503, methods:POST, exit:7, codes:ABORTED) > CB").Steps)
	for _, want := range []string{
		"HTTP only: a read", "HTTP only: retries network errors, timeouts and 503", "HTTP only: resends POST",
		"Commands only: retries these exit codes: 7", "gRPC only: retries these codes: ABORTED", "Counts every attempt",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in %s", want, text)
		}
	}
}

func TestDeepNestingIsExplainedWithLittleWork(t *testing.T) {
	line := "DEADLINE(1h) > TIMEOUT(1ms)" + strings.Repeat(" > HEDGE(p95) > RETRY(1000, waitDuration:1ms, backoff:1.001)", 15)
	var r *explain.Report
	if allocations := testing.AllocsPerRun(1, func() { r = report(t, line) }); allocations > 30_000 || *r.WorstCaseMs != 3600_000 {
		t.Errorf("%v allocations, and at most %v ms", allocations, *r.WorstCaseMs)
	}
}

func TestAMillionGrowingWaitsAddUp(t *testing.T) {
	const n = 999_999.0
	r := report(t, "TIMEOUT(1ms) > RETRY(1000000, waitDuration:1ms, backoff:linear, maxWait:1h)")
	if want := n*(n+1)/2 + n + 1; math.Abs(*r.WorstCaseMs-want) > 1 {
		t.Errorf("%v ms, want %v", *r.WorstCaseMs, want)
	}
}

func TestEveryStepAndKeyIsExplained(t *testing.T) {
	says := func(line string) string { return strings.Join(report(t, line).Steps[0].Does, " ") }
	for _, kind := range builtin.Kinds() {
		for _, key := range kind.Keys {
			without, with := randomline.Contrast(kind, &key)
			if says(without) == says(with) {
				t.Errorf("%s and %s are explained alike: %s", without, with, says(with))
			}
		}
	}
}
