package plot

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/rebound-go/rebound/internal/command/chart"
	"github.com/rebound-go/rebound/ratelimit"
)

// LimitFields are the settings of [Limit].
var LimitFields = []Field{
	{"limit", "5", "requests allowed in a window"},
	{"window", "1s", "the window"},
	{"rate", "8", "requests a second that arrive"},
	{"burst", "7", "requests that arrive at once, at the start"},
	{"start", "0", "how far into the first window the traffic starts, in percent"},
}

const (
	trafficWindows = 4
	maxRequests    = 600
)

// Limits is the same traffic under the four algorithms.
type Limits struct {
	Limit      int         `json:"limit"`
	WindowMs   float64     `json:"windowMs"`
	Algorithms []Algorithm `json:"algorithms"`
}

// An Algorithm is what one limiter did with the traffic.
type Algorithm struct {
	Name         string    `json:"name"`
	Allowed      int       `json:"allowed"`
	Delayed      int       `json:"delayed"`
	Throttled    int       `json:"throttled"`
	MostInWindow int       `json:"mostInWindow"`
	Requests     []Request `json:"requests"`
}

// A Request is when one arrived, and whether it was "allowed", "delayed" or "throttled".
type Request struct {
	AtMs    float64 `json:"atMs"`
	Outcome string  `json:"outcome"`
	DelayMs float64 `json:"delayMs,omitempty"`
}

// Limit runs the traffic through real limiters. Only the leaky bucket, whose
// purpose is to queue, lets a request wait. Its error is a FieldErrors.
func Limit(fields map[string]string) (*Limits, error) {
	f := newForm(LimitFields, fields)
	limit, window, rate := f.count("limit", 1, 100), f.duration("window"), f.number("rate", 0, 1_000_000)
	burst, start := f.count("burst", 0, 200), time.Duration(f.number("start", 0, 99)/100*float64(window))
	if room := float64(maxRequests-burst) / (trafficWindows * window.Seconds()); f.err() == nil && rate > room {
		f.errors["rate"] = "that is too many requests to draw; with this window, enter at most " + Figure(room*0.999)
	}
	if err := f.err(); err != nil {
		return nil, err
	}
	arrivals := slices.Repeat([]time.Duration{start}, burst)
	for n := 1.0; rate > 0 && start.Seconds()+n/rate < trafficWindows*window.Seconds(); n++ {
		arrivals = append(arrivals, start+time.Duration(n*float64(time.Second)/rate))
	}
	out := &Limits{Limit: limit, WindowMs: millis(window)}
	for i, name := range []string{"Token bucket", "Leaky bucket", "Fixed window", "Sliding window"} {
		a := Algorithm{Name: name, Requests: []Request{}}
		a.run(ratelimit.Config{Algorithm: ratelimit.Algorithm(i), Limit: limit, Per: window}, arrivals)
		out.Algorithms = append(out.Algorithms, a)
	}
	return out, nil
}

func (a *Algorithm) run(cfg ratelimit.Config, arrivals []time.Duration) {
	limiter, _ := ratelimit.New(cfg)
	zero, patience := time.Unix(0, 0).Add(cfg.Per*1000), time.Duration(0) // the start of a fixed window
	if limiter.Take(zero, 0); cfg.Algorithm == ratelimit.LeakyBucket {
		patience = 2 * cfg.Per
	}
	var passed []time.Duration
	for _, at := range arrivals {
		d, outcome := limiter.Reserve(zero.Add(at), 1, patience), "allowed"
		switch {
		case !d.OK:
			outcome, a.Throttled = "throttled", a.Throttled+1
		case d.Delay > 0:
			outcome, a.Delayed = "delayed", a.Delayed+1
		default:
			a.Allowed++
		}
		if a.Requests = append(a.Requests, Request{millis(at), outcome, millis(d.Delay)}); d.OK {
			passed = append(passed, at+d.Delay)
			first, _ := slices.BinarySearch(passed, at+d.Delay-cfg.Per+1)
			a.MostInWindow = max(a.MostInWindow, len(passed)-first)
		}
	}
}

// Charts returns the timeline. A delayed request is drawn where it passes.
func (l *Limits) Charts() []chart.Chart {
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
	return []chart.Chart{lanes}
}

// Table gives each algorithm's totals.
func (l *Limits) Table() Table {
	table := Table{{"Algorithm", "Allowed", "Delayed", "Throttled", "Most in any " + spell(l.WindowMs)}}
	for _, a := range l.Algorithms {
		table = append(table, []string{a.Name, strconv.Itoa(a.Allowed), strconv.Itoa(a.Delayed), strconv.Itoa(a.Throttled), strconv.Itoa(a.MostInWindow)})
	}
	return table
}

// DoubleBurst returns traffic that shows a fixed window passing twice its limit:
// one limit's worth just before a boundary, and another close behind.
func (l *Limits) DoubleBurst() map[string]string {
	perWindow := min(2*l.Limit+1, (maxRequests-l.Limit)/trafficWindows)
	return map[string]string{
		"burst": strconv.Itoa(l.Limit), "start": "90", "rate": Figure(0.998 * float64(perWindow) * 1000 / l.WindowMs),
	}
}
