package sim

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/rebound-go/rebound/internal/command/chart"
	"github.com/rebound-go/rebound/internal/command/plot"
	"github.com/rebound-go/rebound/internal/words"
)

// A Report is an *OutageReport or a *ContentionReport. Either prints as JSON.
type Report interface {
	Charts() []chart.Chart
	Table() plot.Table
	Verdicts() []Verdict
	// Gates has one for each verdict, or none if the scenario expects nothing.
	Gates() []Gate
}

// An OutageReport is each policy against the server.
type OutageReport struct {
	Policies []*Outage `json:"policies"`
	scenario *Scenario
}

// The columns that a table has only if some policy has such a count.
const injectedHeading, shadowHeading = "Injected", "Would refuse"

// chartPoints is the most points of a line. Longer runs are averaged down to it.
const chartPoints = 600

// Charts returns the load, the goodput and the latency over time, with the faults shaded.
func (r *OutageReport) Charts() []chart.Chart {
	perSecond := chart.Axis{Label: "Per second"}
	mean := func(count func(Second) int) reading {
		return func(group []Second) (float64, string) {
			mean := float64(count(total(group))) / float64(len(group))
			return mean, plot.Figure(mean) + "/s"
		}
	}
	load := "Load: attempts sent"
	if r.scenario.Tiers > 1 {
		load = "Load: requests that reach the last tier"
	}
	return []chart.Chart{
		r.lines(load, perSecond, mean(func(s Second) int { return s.Reached })),
		r.lines("Goodput: calls that succeed", perSecond, mean(func(s Second) int { return s.Goodput })),
		r.lines("Latency: p99 of the calls that succeed", chart.Axis{Label: "Latency", Time: true}, worstLatency),
	}
}

// A reading gives the value that stands for some seconds, and its text. With no text, there is none.
type reading func(group []Second) (value float64, text string)

func worstLatency(group []Second) (worst float64, text string) {
	for _, s := range group {
		if s.P99Ms != nil && *s.P99Ms >= worst {
			worst, text = *s.P99Ms, words.Millis(*s.P99Ms)
		}
	}
	return worst, text
}

func (r *OutageReport) lines(title string, y chart.Axis, read reading) *chart.Lines {
	l := &chart.Lines{Title: title, X: chart.Axis{Label: "Time", Time: true, Max: millis(r.scenario.Duration)}, Y: y}
	for _, f := range r.scenario.Faults {
		l.Bands = append(l.Bands, chart.Band{From: millis(f.At), To: millis(f.end()), Name: f.Kind})
	}
	for i, p := range r.Policies {
		line, gap := chart.Series{Key: chart.Key{Name: p.Name, Style: chart.Style(i)}}, false
		for group := range slices.Chunk(p.Series[:p.seconds], (len(p.Series)+chartPoints-1)/chartPoints) {
			value, text := read(group)
			if text == "" {
				gap = gap || total(group).Offered > 0
				continue
			}
			at := group[0].T
			line.Points = append(line.Points, chart.Point{X: float64(at) * 1000, Y: value, Tip: fmt.Sprintf("%s at %ds: %s", p.Name, at, text), AfterGap: gap})
			gap = false
		}
		l.Series = append(l.Series, line)
	}
	return l
}

// Table gives each policy's totals.
func (r *OutageReport) Table() plot.Table {
	table := plot.Table{{"Policy", "Calls", "Succeeded", "Attempts", "p50", "p99", "Normal"}}
	for _, p := range r.Policies {
		row := []string{p.Name, strconv.Itoa(p.Calls), percent(p.Succeeded, p.Calls), strconv.Itoa(p.Attempts), "-", "-", p.normalText()}
		if p.Succeeded > 0 {
			row[4], row[5] = words.Millis(*p.P50Ms), words.Millis(*p.P99Ms)
		}
		table = append(table, row)
	}
	addCount := func(heading string, count func(*Outage) int) {
		const afterAttempts = 4
		table[0] = slices.Insert(table[0], afterAttempts, heading)
		for i, p := range r.Policies {
			table[i+1] = slices.Insert(table[i+1], afterAttempts, strconv.Itoa(count(p)))
		}
	}
	addIfAny := func(heading string, count func(*Outage) int) {
		if slices.ContainsFunc(r.Policies, func(p *Outage) bool { return count(p) > 0 }) {
			addCount(heading, count)
		}
	}
	addIfAny(shadowHeading, func(p *Outage) int { return p.ShadowRefused })
	addIfAny(injectedHeading, func(p *Outage) int { return p.Injected })
	if r.scenario.Guards != nil {
		addCount("Refused", func(p *Outage) int { return p.Refused })
	}
	if r.scenario.Tiers > 1 {
		addCount("At last tier", func(p *Outage) int { return p.Reached })
	}
	return table
}

func (o *Outage) normalText() string {
	switch {
	case o.NormalAtS != nil:
		return fmt.Sprintf("at %ds", *o.NormalAtS)
	case o.Verdict.Kind == Never:
		return "never"
	case o.CutShort:
		return "cut short"
	}
	return "not in this run"
}

// Verdicts says how each policy fared.
func (r *OutageReport) Verdicts() (verdicts []Verdict) {
	for _, p := range r.Policies {
		verdicts = append(verdicts, p.Verdict)
	}
	return verdicts
}

// Gates says whether each policy met what was expected.
func (r *OutageReport) Gates() (gates []Gate) {
	for _, p := range r.Policies {
		if p.Expect != nil {
			gates = append(gates, *p.Expect)
		}
	}
	return gates
}

// A ContentionReport is each policy under contention.
type ContentionReport struct {
	Policies []*Contest `json:"policies"`
}

// Charts returns the work and the time that each policy took.
func (r *ContentionReport) Charts() []chart.Chart {
	work := &chart.Lanes{Title: "Work: writes in a run", X: chart.Axis{Label: "Writes"}}
	took := &chart.Lanes{Title: "Time until the last client is done", X: chart.Axis{Label: "Time", Time: true}}
	for i, p := range r.Policies {
		bar := func(to *chart.Lanes, value float64, text string) {
			span := chart.Item{To: value, Style: chart.Style(i), Tip: p.Name + ": " + text}
			to.Lanes, to.X.Max = append(to.Lanes, chart.Lane{Name: p.Name, Note: text, Spans: []chart.Item{span}}), max(to.X.Max, value)
		}
		bar(work, p.Attempts, plot.Figure(p.Attempts))
		bar(took, p.CompletedMs, words.Millis(p.CompletedMs))
	}
	return []chart.Chart{work, took}
}

// Table gives each policy's means.
func (r *ContentionReport) Table() plot.Table {
	table := plot.Table{{"Policy", "Succeeded", "Writes", "Completed"}}
	for _, p := range r.Policies {
		table = append(table, []string{p.Name, plot.Figure(p.Succeeded), plot.Figure(p.Attempts), words.Millis(p.CompletedMs)})
	}
	addIfAny := func(heading string, mean func(*Contest) float64) {
		if !slices.ContainsFunc(r.Policies, func(p *Contest) bool { return mean(p) > 0 }) {
			return
		}
		table[0] = append(table[0], heading)
		for i, p := range r.Policies {
			table[i+1] = append(table[i+1], plot.Figure(mean(p)))
		}
	}
	addIfAny(injectedHeading, func(p *Contest) float64 { return p.Injected })
	addIfAny(shadowHeading, func(p *Contest) float64 { return p.ShadowRefused })
	return table
}

// Verdicts says how each policy fared.
func (r *ContentionReport) Verdicts() (verdicts []Verdict) {
	for _, p := range r.Policies {
		verdicts = append(verdicts, p.Verdict)
	}
	return verdicts
}

// Gates says whether each policy met what was expected.
func (r *ContentionReport) Gates() (gates []Gate) {
	for _, p := range r.Policies {
		if p.Expect != nil {
			gates = append(gates, *p.Expect)
		}
	}
	return gates
}
