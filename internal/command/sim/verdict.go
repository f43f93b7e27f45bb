package sim

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/rebound-go/rebound/internal/command/plot"
	"github.com/rebound-go/rebound/internal/words"
)

// A Verdict is how a policy fared.
type Verdict struct {
	Name string `json:"name"` // the policy's
	Kind Kind   `json:"kind"`
	Good bool   `json:"good"`
	// Text is one sentence that follows the name, with no full stop.
	Text string `json:"text"`
	// Assumption is a whole sentence: what the model takes for granted, and the verdict rests on.
	Assumption string `json:"assumption"`
}

// A Kind is a verdict in one word.
type Kind string

// The kinds. The first three are good.
const (
	Steady     Kind = "steady"     // there are no faults, and it keeps up
	Unharmed   Kind = "unharmed"   // callers do not notice the faults
	Recovers   Kind = "recovers"   // it is back to normal within the run
	Lossy      Kind = "lossy"      // it would be one of those, but loses too many calls
	Unfinished Kind = "unfinished" // it is not normal within this run, but may be later
	Never      Kind = "never"      // it is not normal, and is getting no better
	CutShort   Kind = "cutShort"   // the run reached a limit of the simulator's
)

func newVerdict(name string, kind Kind, text, assumption string) Verdict {
	return Verdict{name, kind, kind == Steady || kind == Unharmed || kind == Recovers, text, assumption}
}

// mostLost is the share of its calls that a policy may lose and still be good.
const mostLost = 0.05

func (c *comparison) verdict(kind Kind, format string, args ...any) Verdict {
	return newVerdict(c.policy.Name, kind, fmt.Sprintf(format, args...), c.assumption())
}

func (c *comparison) cutShort() Verdict { return c.verdict(CutShort, "%s", c.run.stopped) }

// normal is the verdict on a run that ends as it would have without the faults.
func (c *comparison) normal() Verdict {
	o, at := c.run, *c.run.NormalAtS
	kind, opening := Recovers, fmt.Sprintf("normal at %ds", at)
	switch after := time.Duration(at)*time.Second - c.faultsEnd(); {
	case c.Faults == nil:
		kind, opening = Steady, "keeps up"
	case c.harmedUntil() == 0:
		kind, opening = Unharmed, "rides it out"
	case after <= time.Second:
		opening += ", by the time that the faults are over"
	default:
		opening += fmt.Sprintf(", %.0fs after the faults are over", after.Seconds())
	}
	effort := fmt.Sprintf("at %.2f attempts each", float64(o.Attempts)/float64(o.Calls))
	if c.Tiers > 1 {
		effort += fmt.Sprintf(" and %.2f requests to the last tier", float64(o.Reached)/float64(o.Calls))
	}
	if o.lost() > mostLost {
		loss := fmt.Sprintf("only %s of calls succeed, %s", percent(o.Succeeded, o.Calls), effort)
		switch {
		case c.Faults == nil:
			return c.verdict(Lossy, "loses calls with no fault: %s", loss)
		case c.calm.lost() > mostLost:
			return c.verdict(Lossy, "loses calls even without the faults: %s", loss)
		}
		return c.verdict(Lossy, "%s, but %s", opening, loss)
	}
	return c.verdict(kind, "%s: %s of calls succeed, %s, and the slowest takes %s",
		opening, percent(o.Succeeded, o.Calls), effort, words.Millis(millis(o.slowest)))
}

// unfinished is the verdict on a run that ends too soon. It is told when a longer one is normal, if that is known.
func (c *comparison) unfinished(later *int) Verdict {
	const opening = "not normal within this run"
	switch {
	case c.run.Calls == 0:
		return c.verdict(Unfinished, "no call arrives within this run")
	case later != nil:
		return c.verdict(Unfinished, "%s: a longer one is normal at %ds", opening, *later)
	case c.faultsEnd() >= c.Duration:
		return c.verdict(Unfinished, "%s: the faults last until its end", opening)
	}
	return c.verdict(Unfinished, "%s: at its end, %s", opening, c.ending())
}

func (c *comparison) never() Verdict { return c.verdict(Never, "never recovers: %s", c.ending()) }

func (c *comparison) neverKeepsUp() Verdict {
	opening := "never keeps up"
	if c.Faults != nil {
		opening += ", even without the faults"
	}
	tail := c.calm.tail(0)
	if sent, capacity := c.demand(tail), c.Server.Capacity.PerSecond(); sent > capacity {
		return c.verdict(Never, "%s: the queue grows, with a load of %s against a capacity of %s", opening, perSecond(sent), perSecond(capacity))
	}
	if c.crowdedOut(tail) {
		return c.verdict(Never, "%s: %s", opening, c.crowding(tail))
	}
	where := "the policy"
	if c.policy.guard != nil {
		where += " or the guard"
	}
	return c.verdict(Never, "%s: more and more calls wait in %s, %d by the end", opening, where, tail[len(tail)-1].held)
}

// crowdedOut reports whether crowding has left the server less capacity than the load.
func (c *comparison) crowdedOut(tail []Second) bool {
	left := c.capacityAfter(tail)
	return left < c.Server.Capacity.PerSecond() && left < c.Load.Rate.PerSecond()
}

func (c *comparison) crowding(tail []Second) string {
	return fmt.Sprintf("%d requests crowd the server, and cut its capacity from %s to %s",
		tail[len(tail)-1].queued+c.Server.Workers, perSecond(c.Server.Capacity.PerSecond()), perSecond(c.capacityAfter(tail)))
}

// ending says what is most wrong at the end of the run.
func (c *comparison) ending() string {
	tail := c.run.tail(c.faultsEnd())
	sum, calm, last := total(tail), total(c.calm.tail(c.faultsEnd())), tail[len(tail)-1]
	rate := func(count int) string { return perSecond(float64(count) / float64(len(tail))) }
	switch capacity := c.Server.Capacity.PerSecond(); {
	case c.crowdedOut(tail):
		return c.crowding(tail)
	case c.demand(tail) >= capacity:
		return fmt.Sprintf("load stays at %s against a capacity of %s", rate(sum.Reached), perSecond(capacity))
	case last.queued > c.calm.Series[last.T].queued+1:
		return fmt.Sprintf("the server still has a queue of %d", last.queued)
	case float64(sum.Goodput) < recovered*float64(calm.Goodput):
		return fmt.Sprintf("goodput is %s of a load of %s", rate(sum.Goodput), rate(sum.Offered))
	case c.loadedUntil() > c.harmedUntil():
		return fmt.Sprintf("load is %s, against %s without the faults", rate(sum.Reached), rate(calm.Reached))
	}
	return "calls fare worse than they do without the faults"
}

// assumption names the parts of the model that decide how a backlog ends.
func (c *comparison) assumption() string {
	var server string
	switch queue := c.Server.Queue; {
	case c.Server.AnyLoad:
		server = "the server takes any load without slowing"
	case c.Server.Crowded && queue < 0:
		server = "the server runs every request at once"
	case c.Server.Crowded:
		server = fmt.Sprintf("the server runs up to %d requests at once, and then answers 503", c.Server.Workers+queue)
	case queue < 0:
		server = "the server's queue is unbounded"
	case queue == 0:
		server = "the server has no queue, and answers 503 when it is busy"
	default:
		server = fmt.Sprintf("the server answers 503 once its queue holds %d", queue)
	}
	parts := []string{server}
	switch {
	case c.run.abandoned == 0 || c.Server.AnyLoad:
	case c.Server.DropAbandoned && c.Server.Crowded:
		parts = append(parts, "it stops work on calls that were abandoned")
	case c.Server.DropAbandoned:
		parts = append(parts, "it drops queued calls that were abandoned")
	default:
		parts = append(parts, "it finishes calls that were abandoned")
	}
	if limit := c.Server.Limit; limit.Count > 0 {
		parts = append(parts, "it answers 429 past "+perSecond(limit.PerSecond()))
	}
	if c.Tiers > 1 {
		parts = append(parts, "the tiers before it take no time and stop when their callers leave")
	}
	if c.policy.guard != nil {
		parts = append(parts, "guards are told their callers' deadlines")
	}
	callers := "callers wait as long as the policy does"
	if c.Load.Patience > 0 {
		callers = "callers leave after " + words.Duration(c.Load.Patience)
	}
	return "This assumes that " + strings.Join(parts, ", that ") + ", and that " + callers + "."
}

func (c *Contest) verdict(t *trial) Verdict {
	const assumption = "This assumes that all the clients start together, and that the row answers at once however many ask."
	switch clients := float64(t.Contention.Clients); {
	case c.CutShort:
		return newVerdict(c.Name, CutShort, t.cutShort, assumption)
	case c.Succeeded < clients:
		return newVerdict(c.Name, Lossy, fmt.Sprintf("%s of the %.0f clients give up without their update", plot.Figure(clients-c.Succeeded), clients), assumption)
	default:
		return newVerdict(c.Name, Steady, fmt.Sprintf("every client is done in %s, at %.1f writes each", words.Millis(c.CompletedMs), c.Attempts/clients), assumption)
	}
}

func perSecond(n float64) string {
	if n >= 1 {
		n = math.Round(n*10) / 10
	}
	return plot.Figure(n) + "/s"
}

// percent rounds down, so that only all of them are 100%.
func percent(part, whole int) string { return plot.Figure(float64(1000*part/max(whole, 1))/10) + "%" }
