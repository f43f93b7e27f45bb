package plot

import (
	"math"
	"slices"
	"strconv"
	"time"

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

	busiestFromMs, busiestToMs float64 // the first stretch that held MostInWindow
}

// A Request is when one arrived, and whether it was "allowed", "delayed" or "throttled".
type Request struct {
	AtMs    float64 `json:"atMs"`
	Outcome string  `json:"outcome"`
	DelayMs float64 `json:"delayMs,omitempty"`
}

// ticksPerTurn sets the limiters' clock, on which a window is this many ticks for each
// request of the limit. In nanoseconds a third of a second is not whole, so traffic at
// exactly the limit would come a little early.
const ticksPerTurn = 1_000_000_000

// Limit runs the traffic through real limiters. Only the leaky bucket, whose
// purpose is to queue, lets a request wait. Its error is a FieldErrors.
func Limit(fields map[string]string) (*Limits, error) {
	f := newForm(LimitFields, fields)
	limit, window := f.limit()
	rate, burst, start := f.number("rate", 0, 1_000_000), f.count("burst", 0, 200), f.number("start", 0, 99)
	if room := float64(maxRequests-burst) / (trafficWindows * window.Seconds()); f.err() == nil && rate > room {
		f.errors["rate"] = "that is too many requests to draw; with this window, enter at most " + Figure(room*0.999)
	}
	if err := f.err(); err != nil {
		return nil, err
	}
	ticks := float64(limit) * ticksPerTurn
	first := math.Round(start / 100 * ticks)
	arrivals := slices.Repeat([]time.Duration{time.Duration(first)}, burst)
	for n := 1.0; rate > 0; n++ {
		at := first + math.Round(n*ticks/(rate*window.Seconds()))
		if at >= trafficWindows*ticks {
			break
		}
		arrivals = append(arrivals, time.Duration(at))
	}
	toMs := func(d time.Duration) float64 { return math.Round(float64(d)/ticks*float64(window)) / 1e6 }
	out := &Limits{Limit: limit, WindowMs: millis(window)}
	for i, name := range []string{"Token bucket", "Leaky bucket", "Fixed window", "Sliding window"} {
		a := Algorithm{Name: name, Requests: []Request{}}
		a.run(ratelimit.Config{Algorithm: ratelimit.Algorithm(i), Limit: limit, Per: time.Duration(ticks)}, arrivals, toMs)
		out.Algorithms = append(out.Algorithms, a)
	}
	return out, nil
}

func (f *form) limit() (int, time.Duration) { return f.count("limit", 1, 100), f.duration("window") }

func (a *Algorithm) run(cfg ratelimit.Config, arrivals []time.Duration, toMs func(time.Duration) float64) {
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
		if a.Requests = append(a.Requests, Request{toMs(at), outcome, toMs(d.Delay)}); !d.OK {
			continue
		}
		passed = append(passed, at+d.Delay)
		if first, _ := slices.BinarySearch(passed, at+d.Delay-cfg.Per+1); len(passed)-first > a.MostInWindow {
			a.MostInWindow = len(passed) - first
			a.busiestFromMs, a.busiestToMs = toMs(passed[first]), toMs(at+d.Delay)
		}
	}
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
// one limit's worth just before a boundary, and another close behind. It reads only
// the limit and the window. Its error is a FieldErrors.
func DoubleBurst(fields map[string]string) (map[string]string, error) {
	f := newForm(LimitFields, fields)
	limit, window := f.limit()
	if err := f.err(); err != nil {
		return nil, err
	}
	perWindow := min(2*limit+1, (maxRequests-limit)/trafficWindows)
	return map[string]string{
		"burst": strconv.Itoa(limit), "start": "90", "rate": Figure(0.998 * float64(perWindow) / window.Seconds()),
	}, nil
}
