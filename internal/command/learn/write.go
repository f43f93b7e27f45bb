package learn

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rebound-go/rebound/internal/words"
)

const (
	pageWidth = 110
	// fewCalls is the size below which a log gives only a rough scenario.
	fewCalls = 300
	// mostInFlight is a little below the simulator's limit.
	mostInFlight = 80_000
)

// A page is a scenario's file as it is written.
type page struct {
	strings.Builder
	*model
	plan *plan
}

func write(m *model, p *plan) string {
	w := &page{model: m, plan: p}
	w.introduction()
	w.line("duration: %s", secondsText(p.duration))
	w.load()
	w.server()
	w.faults()
	w.policies()
	return w.String()
}

func (w *page) line(format string, args ...any) { fmt.Fprintf(w, format+"\n", args...) }

// comment writes sentences, folded to the page.
func (w *page) comment(indent, format string, args ...any) {
	text := indent + "#"
	for word := range strings.FieldsSeq(fmt.Sprintf(format, args...)) {
		if len(text)+len(word) >= pageWidth {
			w.line("%s", text)
			text = indent + "#"
		}
		text += " " + word
	}
	w.line("%s", text)
}

func (w *page) introduction() {
	p, from := w.plan, ""
	if w.log.first >= earliestUnix {
		from = ", from " + w.when(w.log.first)
	}
	w.comment("", "Learned from %d calls over %s%s.", w.log.calls, lengthText(w.length+float64(w.silence)/second), from)
	if w.log.calls < fewCalls {
		w.comment("", "That is few calls, so the figures are rough and an incident may have been missed.")
	}
	if w.log.grain == minute && w.log.calls > 2 {
		w.comment("", "The log's times are whole minutes, so a shorter incident is blurred.")
	}
	if w.assumeStart {
		w.comment("", "Each time is taken as the start of its call. If it is the end, learn again with --time-is end.")
	}
	if w.silence > 0 {
		w.comment("", "Long stretches with no calls are left out, %s in all. If the service was down and wrote no log, add a fault of kind down.",
			lengthText(float64(w.silence)/second))
	}
	switch {
	case p.calmCut > 0 && len(p.faults) > 0:
		w.comment("", "Calm stretches are cut to %s, so incidents take a larger share of this run than they did of the log.", secondsText(p.calmCut))
	case p.calmCut > 0:
		w.comment("", "The run is shorter than the log, to be quick to simulate.")
	}
	if p.troubleCut > 0 {
		w.comment("", "Long incidents are cut to %s between one change and the next.", secondsText(p.troubleCut))
	}
}

func (w *page) load() {
	w.line("\nload:")
	if w.plan.rate < w.rate {
		w.comment("  ", "The log has %s, which is too much to simulate. Scale any capacity or limit to match.", rateText(w.rate))
	}
	if busiest := w.busiestMinute(); busiest > leastFactor*w.rate && busiest > 1 {
		w.comment("  ", "This is the mean, surges apart. The busiest minute had %s.", rateText(busiest))
	}
	w.line("  rate: %s", rateText(w.plan.rate))
	// A handful of calls that came at random might not come at all.
	if w.even || w.plan.size < 20 {
		w.line("  arrivals: even")
	} else {
		w.line("  arrivals: poisson")
	}
	w.comment("  ", "A log does not show how many clients there are, nor how long they would wait. Add clients and patience.")
}

func (w *page) server() {
	w.line("\nserver:")
	w.comment("  ", "Outside the incidents. An answer such as 404 counts as a success, since the service gave it.")
	if w.timeoutRate > 0 {
		w.comment("  ", "%s of the calls were given up with no answer. They count as taking that long, and would have taken longer.", percentText(w.timeoutRate))
	}
	w.line("  latency: {%s}", strings.Join(quantiles(w.latency), ", "))
	w.line("  failureRate: %s", percentText(w.failureRate))
	if q := w.quota; q != nil {
		w.comment("  ", "While it throttled, it let this many through however many came. A log does not show how large a burst it allows.")
		w.line("  limit: %s", rateText(q.admitted*w.plan.rate/w.rate))
		w.line("  retryAfter: %t", q.retryAfter > 0)
	}
	w.comment("  ", "A log does not show capacity, the queue, or any latency past the time limit that was in force. "+
		"Without a capacity this server takes any load, and retries cost it nothing, so add one if you can.")
}

func (w *page) faults() {
	if len(w.plan.faults) == 0 {
		w.line("")
		w.comment("", "No incident stands out from chance. To see a policy at work, add one:")
		w.line("# faults: [{kind: down, at: %s, for: %s}]", secondsText(math.Floor(w.plan.duration/3)), secondsText(min(math.Ceil(w.plan.duration/6), 30)))
		return
	}
	w.line("\nfaults:")
	if len(w.plan.faults) < len(w.incidents) {
		w.comment("  ", "The log has %d incidents. These are the worst of each kind, and then those that touched the most calls.", len(w.incidents))
	}
	for _, f := range w.plan.faults {
		step := 0.1
		if f.end-f.at >= 20 {
			step = 1
		}
		at := min(math.Round(f.at/step)*step, w.plan.duration-step)
		length := max(math.Round(f.end/step)*step-at, step)
		keys, story := f.describe()
		w.comment("  ", "At %s, %s", w.when(max(w.cells[f.from].at, w.log.first)), story)
		w.line("  - {kind: %s, at: %s, for: %s%s}", f.kind, secondsText(at), secondsText(length), keys)
	}
}

// describe returns the keys that a kind of fault adds, and what the log showed.
func (f *fault) describe() (keys, story string) {
	factor := ", factor: " + figures(min(f.amount, mostFactor), 2)
	rate := ", rate: " + percentText(f.amount)
	switch f.kind {
	case "down":
		return "", fmt.Sprintf("%.0f calls failed at once.", f.calls)
	case "errors":
		return rate, fmt.Sprintf("%.0f calls failed.", f.calls)
	case "stall":
		return "", fmt.Sprintf("%.0f calls came, and no answer went out.", f.calls)
	case "surge":
		return factor, fmt.Sprintf("%.0f calls came in a rush. Some may have been retries.", f.calls)
	case "throttle":
		story = fmt.Sprintf("%.0f calls were throttled.", f.calls)
		if f.admitted >= 1 {
			story += fmt.Sprintf(` If that was a quota, put "limit: %s" under server in place of this.`, rateText(f.admitted))
		}
		if f.retryAfter > 0 {
			rate += ", retryAfter: " + secondsText(f.retryAfter)
		}
		return rate, story
	}
	story = fmt.Sprintf("%.0f calls were slow.", f.calls)
	if f.timedOut >= 0.01 {
		story += fmt.Sprintf(" %s of them ran out of time.", percentText(f.timedOut))
	}
	if f.backlog {
		story += " This may be the stall's backlog; if you add a capacity, remove it."
	}
	return factor, story
}

// policies gives the scenario one that makes a single attempt, within the time limit that the log shows.
func (w *page) policies() {
	limit := max(30*second, 2*microsOf(w.latency.quantile(1)))
	if lost := w.sum(w.whole(), timeouts); lost.n >= fewestCalls {
		limit = microsOf(lost.mean())
	}
	peak := w.plan.rate
	for _, f := range w.plan.faults {
		if f.kind == "surge" {
			peak = max(peak, w.plan.rate*f.amount)
		}
	}
	if w.plan.size > mostInFlight {
		limit = min(limit, max(mostInFlight/peak*second, 1000))
	}
	w.line("\npolicies:")
	w.comment("  ", "One attempt for each call. Add your own line here, or have rebound tune find one.")
	w.line("  once: TIMEOUT(%s)", latencyText(limit))
}

// when gives a time of the log: in UTC if it had a zone, and from the first call if it had no date.
func (w *page) when(micros int64) string {
	if w.log.first < earliestUnix {
		return lengthText(float64(micros-w.log.first) / second)
	}
	return time.UnixMicro(micros).UTC().Format(time.DateTime)
}

func round(n float64, figures int) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(n, 'e', figures-1, 64), 64)
	return rounded
}

func figures(n float64, count int) string { return strconv.FormatFloat(round(n, count), 'f', -1, 64) }

func percentText(share float64) string {
	if share < 1e-6 {
		return "0%"
	}
	return figures(100*share, 2) + "%"
}

func latencyText(micros float64) string {
	return words.Duration(time.Duration(math.Round(round(micros, 2))) * time.Microsecond)
}

func secondsText(seconds float64) string {
	return words.Duration(time.Duration(math.Round(seconds*1000)) * time.Millisecond)
}

// lengthText is for comments, where days may be written.
func lengthText(seconds float64) string {
	if seconds >= 2*longestRun {
		return figures(seconds/longestRun, 3) + " days"
	}
	return secondsText(math.Round(seconds))
}

// rateText takes the shortest period in which a whole number of calls is near enough. It is at least one a day.
func rateText(perSecond float64) string {
	for _, period := range []struct {
		name    string
		seconds float64
	}{{"s", 1}, {"min", 60}, {"h", 3600}} {
		calls := perSecond * period.seconds
		if whole := math.Round(round(calls, 3)); math.Abs(whole-calls) <= 0.02*calls {
			return fmt.Sprintf("%.0f/%s", whole, period.name)
		}
	}
	return fmt.Sprintf("%.0f/24h", max(math.Round(perSecond*longestRun), 1))
}
