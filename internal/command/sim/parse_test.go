package sim

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rebound-go/rebound/internal/command/chart"
	"github.com/rebound-go/rebound/internal/yamlfile"
)

const clean = "duration: 60s\nload:\n  rate: 10/s\nserver:\n  capacity: 20/s\n  dropAbandoned: true\n  failureRate: 0.1\n" +
	"faults:\n  - {kind: stall, at: 5s, for: 1s}\npolicies:\n  a: RETRY(2)\n"

func edit(pairs ...string) []byte { return []byte(strings.NewReplacer(pairs...).Replace(clean)) }

func TestAFileAsPeopleSaveItGivesTheSameScenario(t *testing.T) {
	show := func(text []byte) string {
		s := must(Parse("f", text))
		return fmt.Sprint(s.Duration, s.Seed, s.Load, s.Server, s.Faults, s.Policies[0].Steps)
	}
	for _, text := range [][]byte{
		edit("duration", "\ufeff---\r\nduration", "\n", " # note\r\n"),
		[]byte(strings.ToUpper(clean)),
		edit("dropAbandoned: true", "drop_abandoned: 'yes'", "0.1", "10%", "60s", "PT1M", "10/s", `"10 / sec"`),
		edit("duration", "x-fault: &f {kind: stall, for: 1s}\nduration", "kind: stall, at: 5s, for: 1s", "<<: *f, at: 5s", "RETRY(2)", "{maxAttempts: 2}"),
	} {
		if show(text) != show(edit()) {
			t.Errorf("%s\ngives %s", text, show(text))
		}
	}
}

func TestMistakesGiveThePlaceAndTheFix(t *testing.T) {
	for want, text := range map[string][]byte{
		`1:11: duration "60" has no unit; write 60ms or 60s`: edit("60s", "60"),
		"1:1: duration must be a whole number":               edit("60s", "1.5s"),
		`1:1: a scenario needs duration`:                     edit("duration: 60s\n", ""),
		`3:9: rate "10" is not a rate`:                       edit("10/s", "10"),
		"3:1: this line is indented with a tab":              edit("  rate", "\trate"),
		`5:3: server has no key "capcity"; did you mean`:     edit("capacity", "capcity"),
		`7:16: failureRate "10" is ambiguous; write 10%`:     edit("0.1", "10"),
		`7:3: sigma does nothing`:                            edit("failureRate", "sigma"),
		"9:3: faults is a list":                              edit("- {", "{"),
		`9:12: kind "stal" is not stall, errors`:             edit("stall", "stal"),
		`9:5: slow needs factor`:                             edit("stall", "slow"),
		`9:19: a fault has no key "at:5s"; put a space`:      edit("at: 5s", "at:5s"),
		"9:19: the fault starts after":                       edit("5s", "5m"),
		`4:13: patience "10" has no unit`:                    edit("10/s\n", "10/s\n  patience: 10\n"),
		"9:35: factor is only for slow":                      edit("stall", "down", "1s}", "1s, factor: 2}"),
		"5:3: server needs capacity or latency":              edit("  capacity: 20/s\n", ""),
		"5:24: p99 is less than p50":                         edit("capacity: 20/s", "latency: {p50: 20ms, p99: 5ms}"),
		"so write p99.9 if that is meant":                    edit("capacity: 20/s", "latency: {p999: 1s}"),
		`latency has no key "mean"`:                          edit("capacity: 20/s", "latency: {mean: 1s}"),
		`5:18: p50 "20" has no unit`:                         edit("capacity: 20/s", "latency: {p50: 20}"),
		"max is the same quantile as p100":                   edit("capacity: 20/s", "latency: {p100: 1s, max: 2s}"),
		"5:12: latency needs a time":                         edit("capacity: 20/s", "latency: []"),
		"6:3: queue does nothing":                            edit("capacity: 20/s", "latency: 1s\n  queue: 5"),
		"service and latency both":                           edit("capacity: 20/s", "latency: 1s\n  service: fixed"),
		"retryAfter is only for throttle":                    edit("1s}", "1s, retryAfter: 1s}"),
		"10:9: expect needs a figure":                        edit("policies", "expect: {}\npolicies"),
		"10:8: expect needs keys":                            edit("policies", "expect:\npolicies"),
		`10:10: expect has no key "suceeded"; did you mean`:  edit("policies", "expect: {suceeded: 9%}\npolicies"),
		`succeeded "99" is ambiguous`:                        edit("policies", "expect: {succeeded: 99}\npolicies"),
		"1:10: p99 does not apply":                           []byte("expect: {p99: 1s}\ncontention: {clients: 5}"),
		"11:12: RETRY's maxAttempts":                         edit("(2)", "(0)"),
		`10:1: "load" repeats`:                               edit("policies", "load"),
		"6:20: RETRY cannot guard a server":                  edit("dropAbandoned: true", "guard: CB(50%) > RETRY(2)"),
		"6:17: HEDGE cannot guard a server":                  edit("dropAbandoned: true", "guard: [none, HEDGE(1s)]"),
		"6:14: LIMIT ":                                       edit("dropAbandoned: true", "guard: {a: LIMIT(auto)}"),
		"a line that has a comma needs quotes":               edit("dropAbandoned: true", "guard: [BULKHEAD(9, queue:5)]"),
		"6:10: guard needs from 1 to 16 lines":               edit("dropAbandoned: true", "guard: []"),
		"a guard is a line":                                  edit("dropAbandoned: true", "guard:"),
		`6:13: crowding "x"`:                                 edit("dropAbandoned: true", "crowding: x"),
		`10:8: tiers "11"`:                                   edit("policies", "tiers: 11\npolicies"),
		"tiers does not apply":                               []byte("contention: {clients: 5}\ntiers: 2"),
		"does not apply to a scenario with contention":       edit("policies", "contention: {clients: 5}\npolicies"),
	} {
		if _, err := Parse("f.yaml", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}

func TestEveryBuiltInScenarioHasALessonInIt(t *testing.T) {
	herd, api, tail := outages(builtInText("thundering-herd")), outages(builtInText("throttled-api")), outages(builtInText("slow-tail"))
	if herd[0].Succeeded > herd[1].Succeeded*3/4 || api[0].Succeeded >= api[1].Succeeded || *tail[0].P99Ms < 2**tail[1].P99Ms {
		t.Error(herd[0].Verdict, api[0].Verdict, *tail[1].P99Ms)
	}
	if files, _ := builtIn.ReadDir("scenarios"); len(files) != len(Names) {
		t.Error("Names does not list them all")
	}
}

func FuzzScenario(f *testing.F) {
	f.Add(clean)
	f.Add(string(edit("stall", "down", "10/s\n", "1/min\n  patience: 1s\n", "1s}", "1h}")))
	f.Add(string(edit("failureRate: 0.1", "crowding: 25%\n  guard: [none, TIMEOUT(1s) > BULKHEAD(auto)]\ntiers: 2", "60s", "20s")))
	f.Add(string(edit("capacity: 20/s", "latency: {min: 0, p50: 20ms, p99.9: 1s}", "stall", "throttle, rate: 50%, retryAfter: 1s")))
	f.Add("contention: {clients: 3, runs: 2}\npolicies: {a: HEDGE(1ms) > RETRY}")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse("f", []byte(text))
		if _, placed := errors.AsType[*yamlfile.Error](err); err != nil && !placed {
			t.Fatal(err)
		} else if err != nil {
			return
		}
		if report, err := Run(s, Options{MaxCalls: 2000}); err == nil && (len(report.Table()) < 2 || strings.Contains(chart.Sheet(report.Charts(), 400), "NaN")) {
			t.Error(report.Table())
		}
	})
}
