package studio

import (
	"encoding/json"
	"go/format"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/builtin/randomline"
	"github.com/rebound-go/rebound/internal/profile"
)

type fields = map[string]string

func build(t *testing.T, r request) (result builderResult, errs fields) {
	t.Helper()
	r.View = "builder"
	text, _ := json.Marshal(r)
	out := struct {
		Result *builderResult
		Errors *fields
	}{&result, &errs}
	if err := json.Unmarshal(Handle(text), &out); err != nil {
		t.Fatal(r, err)
	}
	return result, errs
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
		{"RETRY", fields{"delay": "1", "unit": "min", "cap": "5min", "multiplier": "1.5"}, "RETRY(waitDuration:1m, backoff:1.5, maxWait:5m)"},
		{"RETRY(backoff:2)", fields{"jitter": "decorrelated"}, "RETRY(jitter:decorrelated)"},
		{"RETRY(backoff:2, jitter:full, methods:POST)", fields{"multiplier": "1", "jitter": "none", "writes": "safe"}, "RETRY"},
		{"RETRY", fields{"statuses": "503 425, 5xx"}, "RETRY(status:425|503|5xx)"},
		{"RETRY", fields{"statuses": ""}, "RETRY(status:none)"},
		{"RETRY", fields{"timeout": "1s", "deadline": "9s", "breaker": "50%"}, "DEADLINE(9s) > TIMEOUT(1s) > RETRY > CB(50%)"},
		{"CB", fields{"retries": "2"}, "RETRY(retries:2) > CB"},
		{"CB", fields{"breaker": ""}, "RETRY(retries:0)"},
	} {
		if got, errs := build(t, request{Line: c.line, Fields: c.changes}); errs != nil || got.Policies[0].Line != c.want {
			t.Errorf("%s with %v: %v %v, want %s", c.line, c.changes, got.Policies, errs, c.want)
		}
	}
}

func TestAnUntouchedFormLeavesAnyPolicyAsItWas(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 150 {
		first, _ := build(t, request{Line: randomline.Line(rng)})
		line := first.Policies[0].Line
		if second, errs := build(t, request{Line: line, Fields: first.Form}); errs != nil || second.Policies[0].Line != line {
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
			if _, errs := build(t, request{Line: "RETRY", Fields: fields{c.name: value}}); len(errs) != 1 || errs[c.name] == "" {
				t.Errorf("%s %q: %v", c.name, value, errs)
			}
		}
	}
	if _, errs := build(t, request{Line: "RETRY", Fields: fields{"delay": "1m", "unit": "s"}}); errs["delay"] == "" {
		t.Error(errs)
	}
	if _, errs := build(t, request{Line: "RETRY(maxWait:5s)", Fields: fields{"delay": "9"}}); !strings.Contains(errs["delay"], "shorter than") {
		t.Error(errs)
	}
	if _, errs := build(t, request{Line: "RETRY", Fields: fields{"delay": "5", "unit": "min", "cap": "1m"}}); !strings.Contains(errs["cap"], "shorter than") {
		t.Error(errs)
	}
}

func TestTheGoAndYAMLTabsAreValid(t *testing.T) {
	const line = "TIMEOUT(1s) > RETRY(3, status:502|503)"
	code, _ := build(t, request{Line: line, Target: "rebound"})
	if formatted, err := format.Source([]byte(code.Code)); err != nil || string(formatted) != code.Code {
		t.Error(err, code.Code)
	}
	file, _ := build(t, request{Line: line, Target: "yaml"})
	if set, err := profile.Parse("f", []byte(file.Code)); err != nil || set.Profiles[0].Steps.String() != line {
		t.Error(err, file.Code)
	}
}

func FuzzHandle(f *testing.F) {
	f.Add(`{"view":"builder","line":"CB > RETRY(3)","pinned":"CB","target":"envoy","fields":{"delay":"2","unit":"s","breaker":""}}`)
	f.Add(`{"view":"backoff","width":500,"fields":{"base":"1ms","factor":"10"}}`)
	f.Add(`{"view":"limits","line":"RETRY","fields":{"limit":"1","rate":"0","burst":"0"}}`)
	f.Add(`{"view":"start"}`)
	f.Add(`{"view":"sim","line":"CB","fields":{"scenario":"contention: {clients: 2, runs: 1}"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var out response
		if answer := Handle([]byte(text)); json.Unmarshal(answer, &out) != nil || (out.Errors == nil) == (out.Result == nil) {
			t.Errorf("%s", answer)
		}
	})
}
