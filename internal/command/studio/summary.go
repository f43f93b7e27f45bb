package studio

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/rebound-go/rebound/backoff"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/chart"
	"github.com/rebound-go/rebound/internal/command/check"
	"github.com/rebound-go/rebound/internal/command/explain"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
)

type summary struct {
	Line     string `json:"line"`
	Attempts string `json:"attempts"`
	Waiting  string `json:"waiting"`
	Longest  string `json:"longest"`
	// LongestAsked is the longest time if the other side asks for waits, where that differs.
	LongestAsked string          `json:"longestAsked"`
	Timeline     string          `json:"timeline"`
	Waits        []string        `json:"waits,omitempty"`
	Findings     []check.Finding `json:"findings"`
}

// shownWaits is the most rows that a timeline has.
const shownWaits = 10

// summarise draws the policies' timelines to one scale.
func summarise(policies []spec.Policy, width int) []summary {
	summaries, timelines, end := make([]summary, len(policies)), make([]*chart.Lanes, len(policies)), 0.0
	for i, steps := range policies {
		report := explain.Policy(steps)
		s := summary{Line: report.Policy, Attempts: "no limit", Waiting: "none", Longest: "no limit"}
		s.Findings = append([]check.Finding{}, check.Policy(steps)...)
		if report.MaxAttempts != nil {
			s.Attempts = strconv.FormatFloat(*report.MaxAttempts, 'g', 8, 64)
		}
		if report.WorstCaseMs != nil {
			s.Longest = words.Millis(*report.WorstCaseMs)
			if asked := longestIfAsked(steps); asked != s.Longest {
				s.LongestAsked = asked
			}
		}
		for _, wait := range report.Waits[:min(len(report.Waits), shownWaits)] {
			s.Waits = append(s.Waits, words.Range(wait.MinMs, wait.MaxMs))
		}
		if n := len(report.Waits); report.MoreWaits {
			s.Waiting = "over " + words.Millis(report.Waits[n-1].TotalMinMs)
		} else if n > 0 {
			s.Waiting = words.Range(report.Waits[n-1].TotalMinMs, report.Waits[n-1].TotalMaxMs)
		}
		summaries[i], timelines[i] = s, timeline(report)
		end = max(end, timelines[i].X.Max)
	}
	for i, t := range timelines {
		if t.X.Max = end; t.Lanes != nil {
			summaries[i].Timeline = t.SVG(width)
		}
	}
	return summaries
}

// longestIfAsked returns the longest time when the other side asks for waits. It can
// ask for any up to maxWait, which is the range of full jitter on a wait of that length.
func longestIfAsked(steps spec.Policy) string {
	asked := slices.Clone(steps)
	for i, step := range steps {
		if step.Kind != builtin.Retry {
			continue
		}
		settings := *builtin.RetryOf(step)
		most := settings.Schedule.Max
		settings.Schedule = backoff.Schedule{Initial: most, Max: most, Jitter: backoff.Full()}
		asked[i] = new(*step)
		asked[i].Settings = &settings
	}
	if longest := explain.Policy(asked).WorstCaseMs; longest != nil {
		return words.Millis(*longest)
	}
	return "no limit"
}

func timeline(report *explain.Report) *chart.Lanes {
	t := &chart.Lanes{Title: "Wait before each retry", X: chart.Axis{Label: "Time spent waiting", Time: true}, Slim: true}
	if len(report.Waits) > shownWaits {
		t.Title = fmt.Sprintf("The first %d waits", shownWaits)
	}
	for i, wait := range report.Waits[:min(len(report.Waits), shownWaits)] {
		from := t.X.Max
		tip := fmt.Sprintf("Retry %d waits %s; %s in all", i+1, words.Range(wait.MinMs, wait.MaxMs), words.Range(wait.TotalMinMs, wait.TotalMaxMs))
		sure := min(from+wait.MinMs, wait.TotalMaxMs)
		lane := chart.Lane{Name: fmt.Sprint("Retry ", i+1), Spans: []chart.Item{{From: from, To: sure, Tip: tip}}}
		if wait.MaxMs > wait.MinMs {
			lane.Spans = append(lane.Spans, chart.Item{From: sure, To: wait.TotalMaxMs, Pale: true, Tip: tip})
			t.X.Label = "Time spent waiting; pale is jitter"
		}
		t.Lanes, t.X.Max = append(t.Lanes, lane), wait.TotalMaxMs
	}
	return t
}
