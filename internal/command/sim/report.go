package sim

import (
	"fmt"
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
}

// A Verdict is how a policy fared, in words.
type Verdict struct {
	Name string `json:"name"`
	Text string `json:"text"`
	Good bool   `json:"good"`
}

// An OutageReport is each policy against the server.
type OutageReport struct {
	Policies []*Outage `json:"policies"`
	scenario *Scenario
}

// chartPoints is the most points of a line. Longer runs are averaged down to it.
const chartPoints = 600

// Charts returns the load and the goodput over time, with the faults shaded.
func (r *OutageReport) Charts() []chart.Chart {
	lines := func(title string, value func(Second) int) *chart.Lines {
		l := &chart.Lines{Title: title, X: chart.Axis{Label: "Time", Time: true}, Y: chart.Axis{Label: "Per second"}}
		for _, f := range r.scenario.Faults {
			l.Bands = append(l.Bands, chart.Band{From: millis(f.At), To: millis(f.end()), Name: f.Kind})
		}
		for i, p := range r.Policies {
			l.Series = append(l.Series, series(chart.Key{Name: p.Name, Style: chart.Style(i)}, p.Series, value))
		}
		return l
	}
	return []chart.Chart{
		lines("Load: attempts sent", func(s Second) int { return s.Sent }),
		lines("Goodput: calls that succeed", func(s Second) int { return s.Goodput }),
	}
}

func series(key chart.Key, seconds []Second, value func(Second) int) chart.Series {
	out, size := chart.Series{Key: key}, (len(seconds)+chartPoints-1)/chartPoints
	for from := 0; from < len(seconds); from += size {
		group, mean := seconds[from:min(from+size, len(seconds))], 0.0
		for _, s := range group {
			mean += float64(value(s)) / float64(len(group))
		}
		out.Points = append(out.Points, chart.Point{X: float64(from) * 1000, Y: mean, Tip: fmt.Sprintf("%s at %ds: %s/s", key.Name, from, plot.Figure(mean))})
	}
	return out
}

// Table gives each policy's totals.
func (r *OutageReport) Table() plot.Table {
	table := plot.Table{{"Policy", "Calls", "Succeeded", "Attempts", "p50", "p99", "Recovered"}}
	for _, p := range r.Policies {
		row := []string{p.Name, strconv.Itoa(p.Calls), percent(p.Succeeded, p.Calls), strconv.Itoa(p.Attempts), "-", "-", "never"}
		if p.Succeeded > 0 {
			row[4], row[5] = words.Millis(*p.P50Ms), words.Millis(*p.P99Ms)
		}
		if p.RecoveredAtS != nil {
			row[6] = fmt.Sprintf("at %ds", *p.RecoveredAtS)
		}
		table = append(table, row)
	}
	return table
}

// Verdicts says how each policy fared.
func (r *OutageReport) Verdicts() (verdicts []Verdict) {
	for _, p := range r.Policies {
		verdicts = append(verdicts, Verdict{p.Name, p.Verdict, p.RecoveredAtS != nil})
	}
	return verdicts
}

// A ContentionReport is each policy under contention.
type ContentionReport struct {
	Policies []*Contest `json:"policies"`
	clients  int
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
	return table
}

// Verdicts says how each policy fared.
func (r *ContentionReport) Verdicts() (verdicts []Verdict) {
	for _, p := range r.Policies {
		verdicts = append(verdicts, Verdict{p.Name, p.Verdict, !p.CutShort && p.Succeeded == float64(r.clients)})
	}
	return verdicts
}
