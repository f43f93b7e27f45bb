package studio

import (
	"context"
	"encoding/json"
	"errors"
	"go/format"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/builtin/randomline"
	"github.com/rebound-go/rebound/internal/profile"
)

type fields = map[string]string

func ask[T any](t *testing.T, r request) (result T, errs fields) {
	t.Helper()
	text, _ := json.Marshal(r)
	out := struct {
		Result *T
		Errors *fields
	}{&result, &errs}
	if err := json.Unmarshal(Handle(t.Context(), text, func(float64) {}), &out); err != nil {
		t.Fatal(r, err)
	}
	return result, errs
}

func build(t *testing.T, line string, changes fields) (builderResult, fields) {
	t.Helper()
	return ask[builderResult](t, request{View: "builder", draft: draft{Text: line, Fields: changes}})
}

func TestTheFormChangesOnlyWhatWasEdited(t *testing.T) {
	const rich = "CB(60%, wait:5s) > RETRY(4, backoff:linear, budget:5%, reserve:9, methods:LOCK, exit:7) > RETRY(2) > BULKHEAD(3)"
	for _, c := range []struct {
		line    string
		changes fields
		want    string
	}{
		{rich, fields{"retries": "5"}, strings.Replace(rich, "(4", "(retries:5", 1)},
		{rich, fields{"budget": ""}, strings.Replace(rich, "budget:5%, reserve:9, ", "", 1)},
		{rich, fields{"writes": "always"}, strings.Replace(rich, "LOCK", "LOCK|POST|PATCH", 1)},
		{rich, fields{"writes": "safe"}, strings.Replace(rich, "methods:LOCK, ", "", 1)},
		{rich, fields{"writes": "listed"}, rich},
		{rich, fields{"breaker": "20"}, strings.Replace(rich, "60%", "20%", 1)},
		{rich, fields{"breaker": "", "limit": "5/s"}, strings.TrimPrefix(rich, "CB(60%, wait:5s) > ") + " > LIMIT(5/s)"},
		{"CB(force:open) > LIMIT(5/s, shadow:true) > FAULT(5%, delay:1s)", fields{"breaker": "20%", "limit": "auto", "fault": "1%"}, "CB(20%, force:open) > LIMIT(auto, shadow:true) > FAULT(1%, delay:1s)"},
		{"CB(force:open) > LIMIT(5/s)", fields{"force": "", "breakerShadow": "true", "limitShadow": "true"}, "CB(shadow:true) > LIMIT(5/s, shadow:true)"},
		{"CB(shadow:false, force:none)", fields{"force": "", "breakerShadow": ""}, "CB(shadow:false, force:none)"},
		{"RETRY", fields{"fault": "5%", "faultStatus": "503", "limit": "5/s"}, "RETRY > LIMIT(5/s) > FAULT(5%, status:503)"},
		{"RETRY", fields{"fault": "", "faultStatus": "503", "limitShadow": "true", "force": "open"}, "RETRY"},
		{"RETRY", fields{"delay": "1 min", "cap": "5min", "multiplier": "1.5"}, "RETRY(waitDuration:1m, backoff:1.5, maxWait:5m)"},
		{"RETRY(backoff:2)", fields{"jitter": "decorrelated"}, "RETRY(jitter:decorrelated)"},
		{"RETRY(backoff:2, jitter:full, methods:POST)", fields{"multiplier": "1", "jitter": "none", "writes": "safe"}, "RETRY"},
		{"RETRY", fields{"boxes": "503", "statuses": "425, 5xx 503"}, "RETRY(status:425|503|5xx)"},
		{"RETRY", fields{"boxes": "", "statuses": "none"}, "RETRY(status:none)"},
		{"RETRY", fields{"timeout": "1s", "deadline": "9s", "breaker": "50%"}, "DEADLINE(9s) > TIMEOUT(1s) > RETRY > CB(50%)"},
		{"RETRY(budget:5%, reserve:9) > CB > TIMEOUT(1s)", fields{"budget": "none", "breaker": "None", "timeout": "none", "limit": "none"}, "RETRY"},
		{"LIMIT(5/s, charge:call) > LIMIT(900/min)", fields{"limit": "6/s"}, "LIMIT(6/s, charge:call) > LIMIT(900/min)"},
		{"CB", fields{"breaker": "20%"}, "CB(20%)"},
		{"CB", fields{"open": "1s"}, "CB(wait:1s)"},
		{"CB(wait:5s)", fields{"open": "default", "maxOpen": "1m"}, "CB(maxWait:1m)"},
		{"RETRY", fields{"breaker": "", "open": "5s"}, "RETRY"},
		{"CB", fields{"retries": "2"}, "RETRY(retries:2) > CB"},
		{"CB", fields{"breaker": ""}, "RETRY(retries:0)"},
	} {
		if got, errs := build(t, c.line, c.changes); errs != nil || got.Policies[0].Line != c.want {
			t.Errorf("%s with %v: %v %v, want %s", c.line, c.changes, got.Policies, errs, c.want)
		}
	}
}

func TestAnUntouchedFormLeavesAnyPolicyAsItWas(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 150 {
		first, _ := build(t, randomline.Line(rng), nil)
		line := first.Policies[0].Line
		if second, errs := build(t, line, first.Form); errs != nil || second.Policies[0].Line != line {
			t.Fatalf("%s: %v %v", line, second.Policies, errs)
		}
	}
}

func TestMistakesAreReportedAtTheirField(t *testing.T) {
	for _, c := range controls {
		for _, value := range []string{"", "-1", "99999999999999", "1) > CB(2"} {
			optional := c.kind != builtin.Retry || c.name == "budget" || c.name == "statuses"
			if c.name == "writes" || optional && value == "" {
				continue
			}
			if _, errs := build(t, "RETRY > CB > LIMIT(5/s) > FAULT(5%)", fields{c.name: value + map[string]string{"delay": " s"}[c.name]}); len(errs) != 1 || errs[c.name] == "" {
				t.Errorf("%s %q: %v", c.name, value, errs)
			}
		}
	}
	if _, errs := build(t, "RETRY", fields{"delay": "1m s"}); errs["delay"] == "" {
		t.Error(errs)
	}
	if _, errs := build(t, "RETRY(maxWait:5s)", fields{"delay": "9 s"}); !strings.HasPrefix(errs["delay"], "Max delay cap (5s) is shorter than Initial delay;") {
		t.Error(errs)
	}
	if _, errs := build(t, "RETRY", fields{"delay": "5 min", "cap": "2m"}); !strings.Contains(errs["delay"], "shorter than") {
		t.Error(errs)
	}
	if _, errs := build(t, "CB(wait:1m)", fields{"maxOpen": "5s"}); !strings.HasPrefix(errs["maxOpen"], "Longest open time (5s) is shorter than Open time;") {
		t.Error(errs)
	}
}

func TestTheValidPartOfADraftIsTaken(t *testing.T) {
	for _, c := range []struct {
		draft
		want, wrong string
	}{
		{draft{Text: "TIMEOUT(3s) > RETRY", Fields: fields{"timeout": "x", "retries": "5"}}, "TIMEOUT(3s) > RETRY(retries:5)", "timeout"},
		{draft{Text: "RETRY", Fields: fields{"timeout": "x"}, Settled: fields{"timeout": "2s"}}, "TIMEOUT(2s) > RETRY", "timeout"},
		{draft{Text: "RETRY > CBB", Base: "RETRY > CB", Fields: fields{"breaker": "9%"}}, "RETRY > CB(9%)", "line"},
		{draft{Text: "RETRY(waitDuration:9s, maxWait:9s)", Fields: fields{"cap": "2s", "delay": "1 s", "limit": "x"}}, "RETRY(waitDuration:1s, maxWait:2s)", "limit"},
	} {
		if got, errs := ask[builderResult](t, request{View: "builder", draft: c.draft}); got.Value != c.want || len(errs) != 1 || errs[c.wrong] == "" {
			t.Errorf("%+v: %s %v", c.draft, got.Value, errs)
		}
	}
}

func TestTheLongestTimeUnderRetryAfterIsWhatACallTakes(t *testing.T) {
	for _, line := range []string{"TIMEOUT(1s) > RETRY(4, backoff:2, maxWait:10s)", "TIMEOUT(2s) > RETRY(2, maxWait:5s, jitter:full) > CB"} {
		got, _ := build(t, line, nil)
		steps, _ := parseLine(line)
		timeout, _ := steps.AttemptLimits()
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			_, _ = rebound.Do(t.Context(), rebound.MustParse(line), func(context.Context) (int, error) {
				time.Sleep(timeout - 1)
				return 0, rebound.RetryAfter(errors.New("busy"), builtin.RetryOf(retryOf(steps)).Schedule.Max)
			})
			if took := time.Since(began).Round(time.Millisecond).String(); took != got.Policies[0].LongestAsked {
				t.Errorf("%s took %s, and the page says %q", line, took, got.Policies[0].LongestAsked)
			}
		})
	}
}

func TestTheGoAndYAMLTabsAreValid(t *testing.T) {
	const line = "TIMEOUT(1s) > RETRY(3, status:502|503)"
	code, _ := ask[builderResult](t, request{View: "builder", draft: draft{Text: line}, Target: "rebound"})
	if formatted, err := format.Source([]byte(code.Code)); err != nil || string(formatted) != code.Code {
		t.Error(err, code.Code)
	}
	file, _ := ask[builderResult](t, request{View: "builder", draft: draft{Text: line}, Target: "yaml"})
	if set, err := profile.Parse("f", []byte(file.Code)); err != nil || set.Profiles[0].Steps.String() != line {
		t.Error(err, file.Code)
	}
}

func FuzzHandle(f *testing.F) {
	f.Add(`{"view":"builder","text":"CB > RETRY(3)","pinned":"CB","target":"envoy","fields":{"delay":"2 s","breaker":""}}`)
	f.Add(`{"view":"backoff","width":500,"fields":{"base":"1ms","factor":"10"}}`)
	f.Add(`{"view":"limits","policy":"RETRY","fields":{"limit":"1","rate":"0","burst":"0"}}`)
	f.Add(`{"view":"start"}`)
	f.Add(`{"view":"sim","policy":"CB","text":"contention: {clients: 2, runs: 1}"}`)
	f.Add(`{"view":"scenario","fields":{"fault":"slow","for":"2m","load":"7"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var out response
		if answer := Handle(t.Context(), []byte(text), func(float64) {}); json.Unmarshal(answer, &out) != nil || out.Errors == nil && out.Result == nil {
			t.Errorf("%s", answer)
		}
	})
}
