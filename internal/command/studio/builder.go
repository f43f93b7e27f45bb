package studio

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rebound-go/rebound/internal/command/chart"
	"github.com/rebound-go/rebound/internal/command/check"
	"github.com/rebound-go/rebound/internal/command/explain"
	"github.com/rebound-go/rebound/internal/command/gen"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
)

type builderResult struct {
	Form map[string]string `json:"form"`
	// Policies are the builder's, and then the pinned one if there is one.
	Policies []summary `json:"policies"`
	Code     string    `json:"code"`
	Command  string    `json:"command"` // that prints the same code
	Remarks  []string  `json:"remarks"`
}

type summary struct {
	Line     string          `json:"line"`
	Attempts string          `json:"attempts"`
	Waiting  string          `json:"waiting"`
	Longest  string          `json:"longest"`
	Timeline string          `json:"timeline"`
	Findings []check.Finding `json:"findings"`
}

func (r *request) builder() (any, error) {
	steps, err := parseField("line", r.Line)
	if err == nil {
		steps, err = applyForm(steps, r.Fields)
	}
	if err != nil {
		return nil, err
	}
	policies := []spec.Policy{steps}
	if r.Pinned != "" {
		pinned, err := parseField("pinned", r.Pinned)
		if err != nil {
			return nil, err
		}
		policies = append(policies, pinned)
	}
	result := &builderResult{Form: formOf(steps), Policies: summarise(policies, r.Width), Remarks: []string{}}
	return result, result.generate(steps, cmp.Or(r.Target, "axios"), r.TypeScript)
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

func (b *builderResult) generate(steps spec.Policy, target string, typeScript bool) error {
	line := steps.String() // it holds no quote, so it is safe between any
	switch target {
	case "rebound":
		if b.Code = fmt.Sprintf(goSample, line); slices.ContainsFunc(steps, func(s *spec.Step) bool { return s.Shared != "" }) {
			b.Code = withStore.Replace(b.Code)
		}
		return nil
	case "yaml":
		b.Code = fmt.Sprintf("# Load it with config.Load(\"rebound.yaml\"). A running service follows edits.\ndefault: %q\n", line)
		return nil
	}
	typeScript = typeScript && gen.IsScript(target)
	out, err := gen.Generate(target, steps, gen.Options{TypeScript: typeScript, Lossy: true})
	if err != nil {
		return err
	}
	b.Code, b.Command = out.Code, "rebound gen "+target+" -p '"+line+"'"
	if typeScript {
		b.Command += " --typescript"
	}
	if out.Losses != nil {
		b.Command += " --lossy"
	}
	b.Remarks = gen.Remarks(out.Losses, out.Notes)
	return nil
}

const goSample = `package main

import (
	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
)

// For any function: rebound.Do(ctx, policy, fn)
var policy = rebound.MustParse(%q)

var client = reboundhttp.NewClient(policy)
`

var withStore = strings.NewReplacer(
	`	"github.com/rebound-go/rebound"`, `	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundredis"`,
	`reboundhttp"`, `reboundhttp"
	"github.com/redis/go-redis/v9"`,
	"// For any", `var store = reboundredis.New(redis.NewClient(&redis.Options{Addr: "localhost:6379"}))

// For any`,
	`")`, `", rebound.WithStore(store))`,
)
