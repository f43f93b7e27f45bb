package studio

import (
	"strings"
	"testing"

	"github.com/rebound-go/rebound/internal/command/sim"
)

func answerWith(t *testing.T, text string, answers fields) (reading, fields) {
	t.Helper()
	return ask[reading](t, request{View: "scenario", draft: draft{Text: text, Fields: answers}})
}

const annotated = `# Ours.
duration: 60s
load:
  rate: 10/s # at noon
  clients: 3
server: {capacity: 50/s, queue: 9}
faults:
  - {kind: errors, at: 5s, for: 3s, rate: 50%}
  - {kind: stall, at: 20s, for: 1s}
policies:
  once: RETRY(1, status:502|503) > CB(50%)
`

func TestTheSimulatorsFormChangesOnlyWhatWasEdited(t *testing.T) {
	for _, c := range []struct {
		answers fields
		changes []string
	}{
		{fields{"load": "200"}, []string{"10/s", "200/s"}},
		{fields{"patience": "2s", "queue": ""}, []string{"clients: 3", "clients: 3\n  patience: 2s", ", queue: 9", ""}},
		{fields{"patience": "forever", "share": "20"}, []string{"rate: 50%", "rate: 20%"}},
		{fields{"fault": "surge", "share": "x"}, []string{"errors", "surge", "rate: 50%", "factor: 3"}},
		{fields{"fault": "none", "for": "9s"}, []string{"  - {kind: errors, at: 5s, for: 3s, rate: 50%}\n", ""}},
		{fields{"for": "1m"}, []string{"for: 3s", "for: 1m", "60s", "245s"}},
		{fields{"for": "1m", "duration": "70s"}, []string{"for: 3s", "for: 1m", "60s", "70s"}},
	} {
		if got, errs := answerWith(t, annotated, c.answers); errs != nil || got.Value != strings.NewReplacer(c.changes...).Replace(annotated) {
			t.Errorf("%v: %v\n%s", c.answers, errs, got.Value)
		}
	}
}

func TestTheFormTakesAnyFaultOnAnyFile(t *testing.T) {
	texts := []string{
		`{"duration": "1s", "load": {"rate": "5/s"}, "server": {"capacity": "9/s"}, "faults": []}`,
		"x-a: &a {rate: 5/s, patience: 1s}\r\nDuration: 9s\r\nload: {<<: *a}\r\nserver: {capacity: 9/s}\r\nfaults:\r\n",
		"x-a: &a {rate: 5/s, patience: 1s}\nduration: 9s\nload: *a\nserver: {capacity: 9/s}\n",
	}
	for _, builtIn := range builtInScenarios() {
		if !strings.Contains(builtIn[1], "contention:") {
			texts = append(texts, builtIn[1])
		}
	}
	for _, text := range texts {
		for _, kind := range []string{"none", "down", "stall", "errors", "slow", "surge", "throttle"} {
			got, errs := answerWith(t, text, fields{"fault": kind, "load": "7", "patience": ""})
			s, err := sim.Parse("", []byte(got.Value))
			if errs != nil || err != nil || got.Form["fault"] != kind || s.Load.Rate.Count != 7 || s.Load.Patience != 0 {
				t.Errorf("%s: %v %v\n%s", kind, errs, err, got.Value)
			}
		}
	}
}

func TestAWrongAnswerIsReportedAtItsFieldAndStaysText(t *testing.T) {
	for _, q := range questions {
		for _, value := range []string{"-1", "x", "1s}\nseed: 2", "*a"} {
			fault := map[bool]string{true: "slow", false: "errors"}[q.name == "scale"]
			got, errs := answerWith(t, annotated, fields{"fault": fault, q.name: value})
			if len(errs) != 1 || !strings.HasPrefix(errs[q.name], `"`) || strings.Contains(got.Value, "seed") {
				t.Errorf("%s %q: %v", q.name, value, errs)
			}
		}
	}
}

func TestAServerWithALatencyMayLoseItsCapacityAndAThrottleItsWait(t *testing.T) {
	const text = "duration: 9s\nload: {rate: 1/s}\nserver: {latency: 1s, capacity: 5/s}\nfaults: [{kind: throttle, at: 1s, for: 1s, retryAfter: 1s}]\n"
	got, problems := layScenario(text, map[string]string{"capacity": "", "fault": "down"})
	if problems != nil || strings.Contains(got, "capacity") || strings.Contains(got, "retryAfter") {
		t.Error(got, problems)
	}
}
