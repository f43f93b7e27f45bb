package plot

import (
	"fmt"
	"slices"

	"github.com/rebound-go/rebound/internal/command/chart"
)

const overLimit, boundary chart.Style = 3, 7

// A timeline is each request under each limiter. A delayed one is drawn where it passes.
type timeline struct{ *Limits }

// Charts returns the timeline.
func (l *Limits) Charts() []chart.Chart { return []chart.Chart{timeline{l}} }

// Text implements chart.Chart.
func (t timeline) Text(width int) string { return t.lanes().Text(width) }

// SVG implements chart.Chart. It adds the windows' boundaries, and underlines the
// busiest stretch of a limiter that passed more than the limit in it.
func (t timeline) SVG(width int) string {
	lanes := t.lanes()
	for i, a := range t.Algorithms {
		lane := &lanes.Lanes[i]
		for n := 1; n <= trafficWindows; n++ {
			at := float64(n) * t.WindowMs
			lane.Bars = append(lane.Bars, chart.Item{From: at, To: at, Height: 1, Style: boundary, Tip: "A window ends at " + spell(at)})
		}
		if a.MostInWindow > t.Limit {
			tip := fmt.Sprintf("%s: %d pass from %s to %s", a.Name, a.MostInWindow, spell(a.busiestFromMs), spell(a.busiestToMs))
			lane.Bars = append(lane.Bars, chart.Item{From: a.busiestFromMs, To: a.busiestToMs, Height: 0.3, Style: overLimit, Tip: tip})
		}
	}
	lanes.X.Label = "Time, with each window's end marked"
	if slices.ContainsFunc(t.Algorithms, func(a Algorithm) bool { return a.MostInWindow > t.Limit }) {
		lanes.Legend = append(lanes.Legend, chart.Key{Name: "Band: a stretch over the limit", Style: overLimit})
	}
	return lanes.SVG(width)
}

func (l *Limits) lanes() *chart.Lanes {
	styles := map[string]chart.Style{"allowed": chart.Good, "delayed": chart.Warn, "throttled": chart.Bad}
	lanes := &chart.Lanes{
		Title: fmt.Sprintf("The same traffic, at %d per %s", l.Limit, spell(l.WindowMs)),
		X:     chart.Axis{Label: "Time", Max: trafficWindows * l.WindowMs, Time: true},
		Legend: []chart.Key{
			{Name: "Allowed", Style: chart.Good}, {Name: "Delayed, shown as it passes", Style: chart.Warn}, {Name: "Throttled", Style: chart.Bad},
		},
	}
	for _, a := range l.Algorithms {
		lane := chart.Lane{Name: a.Name, Note: fmt.Sprintf("most in a window: %d", a.MostInWindow)}
		for i, r := range a.Requests {
			tip := fmt.Sprintf("Request %d at %s: %s", i+1, spell(r.AtMs), r.Outcome)
			if r.DelayMs > 0 {
				tip += " by " + spell(r.DelayMs)
			}
			lane.Marks = append(lane.Marks, chart.Item{From: r.AtMs + r.DelayMs, Style: styles[r.Outcome], Tip: tip})
			lanes.X.Max = max(lanes.X.Max, r.AtMs+r.DelayMs)
		}
		slices.SortStableFunc(lane.Marks, func(a, b chart.Item) int { return int((a.From - b.From) * 1e6) })
		lanes.Lanes = append(lanes.Lanes, lane)
	}
	return lanes
}
