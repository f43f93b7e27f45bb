package tune

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/check"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
)

// A knob is one choice that goes into a line.
type knob int

const (
	deadline knob = iota
	timeout
	attempts
	firstWait
	longestWait
	jitter
	budget
	breaker
	hedge
	slots
	queue
	rate
	burst
	order
	knobs // how many there are
)

// A design is a line, as the index of a setting for each knob. A step's first setting leaves it out.
type design [knobs]int

func (d design) with(k knob, setting int) design {
	d[k] = setting
	return d
}

// A space is the settings of each knob, as they are written in a line. Those that are amounts are in order.
type space struct {
	settings [knobs][]string

	// Settings that suit the scenarios, from which a search starts.
	tightTimeout, looseTimeout, fittingSlots, fittingRate int
	quickWait                                             int
}

const (
	auto    = "auto"
	forever = "forever"
	// mostUnbudgeted is the most attempts without a budget. More would flood a service whose outage outlasts the scenario's.
	mostUnbudgeted = 10
)

// orders are the ways to arrange the steps that act on each attempt or call, by their initials.
var orders = []string{"RCHBL", "CRHBL", "RHCBL", "RHBLC", "HRCBL"}

func newSpace(situations []situation) *space {
	sp := &space{settings: [knobs][]string{
		attempts:    {"", "2", "3", "4", "5", "6", "8", "10", "15", forever},
		longestWait: {"", "10s", "5s", "2s", "1s", "500ms", "200ms"},
		jitter:      {"full", "equal", "20%", "decorrelated"},
		budget:      {"", "10%", "20%", "50%", "100%"},
		breaker:     {"", "50%", "50%, minCalls:20", "80%, minCalls:20", "20%, minCalls:20", "50%, window:20", "50%, wait:200ms, maxWait:1s"},
		hedge:       {"", "p99", "p95", "p90", "p90, budget:20%", "p90, max:2, budget:20%", "p75, max:2, budget:50%"},
		burst:       {"", "10", "1"},
		order:       orders,
	}}
	sp.addTimes(situations)
	sp.addSizes(situations)
	return sp
}

// addTimes keeps every time limit within the callers' patience, and above what a healthy answer usually takes.
func (sp *space) addTimes(situations []situation) {
	var patience, usual, rare time.Duration
	least := 20 * time.Millisecond
	var named []time.Duration
	for _, s := range situations {
		patience, usual, rare = max(patience, s.Load.Patience), max(usual, s.IdleLatency(0.5)), max(rare, s.IdleLatency(0.999))
		least = max(least, 2*usual, s.IdleLatency(0.95))
		named = append(named, s.Load.Patience)
		if s.Expect != nil && s.Expect.P99 >= least && s.Expect.P99 < s.Load.Patience {
			named = append(named, s.Expect.P99)
		}
	}
	limits := timesBetween(least, patience)
	deadlines := slices.Compact(slices.Sorted(slices.Values(slices.Concat(limits, named))))
	slices.Reverse(deadlines)
	slices.Reverse(limits)
	var waits []time.Duration
	for _, n := range roundNumbers(10, float64(min(max(patience/2, 10*time.Millisecond), 10*time.Second).Milliseconds()), 1, 2, 5) {
		waits = append(waits, time.Duration(n)*time.Millisecond)
	}
	sp.settings[deadline] = texts(deadlines, words.Duration)
	sp.settings[timeout] = append([]string{""}, texts(limits, words.Duration)...)
	sp.settings[firstWait] = texts(waits, words.Duration)
	if len(limits) > 0 {
		sp.tightTimeout = 1 + nearest(limits, 2*rare)
		sp.looseTimeout = 1 + nearest(limits, patience/3)
	}
	sp.quickWait = nearest(waits, min(100*time.Millisecond, patience/30))
}

// addSizes gives each client its share of what the servers can take, with and without their faults.
func (sp *space) addSizes(situations []situation) {
	var rates []float64
	servable := 10.0 // within the callers' patience, so that a longer queue is of no use
	fittingRate, fittingSlots := math.Inf(1), math.Inf(1)
	for _, s := range situations {
		if s.Contention != nil {
			continue
		}
		clients, server := float64(s.Load.Clients), &s.Server
		var ceilings []float64
		if server.Limit.Count > 0 {
			ceilings = append(ceilings, server.Limit.PerSecond())
		}
		if !server.AnyLoad {
			ceilings = append(ceilings, server.Capacity.PerSecond())
			servable = max(servable, server.Capacity.PerSecond()*s.Load.Patience.Seconds()/clients)
			fittingSlots = min(fittingSlots, 1.5*max(float64(server.Workers), server.AtOnce())/clients)
		}
		for _, ceiling := range ceilings {
			fittingRate = min(fittingRate, ceiling/clients)
			for _, share := range []float64{0.8, 0.9, 0.95, 1} {
				rates = append(rates, share*ceiling/clients)
			}
		}
	}
	slices.Sort(rates)
	counts := roundNumbers(1, 5000, 1, 1.5, 2, 3, 4, 5, 8)
	sp.settings[slots] = append([]string{"", auto}, texts(counts, countText)...)
	sp.settings[queue] = append([]string{""}, texts(roundNumbers(10, min(2*servable, 10_000), 1, 2, 5), countText)...)
	sp.settings[rate] = append([]string{"", auto}, slices.Compact(texts(rates, rateText))...)
	if !math.IsInf(fittingSlots, 1) {
		sp.fittingSlots = 2 + nearest(counts, fittingSlots)
	}
	if rates != nil {
		sp.fittingRate = sp.find(rate, rateText(fittingRate))
	}
}

func countText(n float64) string { return strconv.Itoa(int(n)) }

func rateText(perSecond float64) string {
	switch {
	case perSecond >= 10:
		return fmt.Sprintf("%.0f/s", twoDigits(perSecond))
	case perSecond*60 >= 10:
		return fmt.Sprintf("%.0f/min", twoDigits(perSecond*60))
	}
	return fmt.Sprintf("%.0f/h", twoDigits(max(perSecond*3600, 1)))
}

func texts[T any](values []T, text func(T) string) []string {
	all := make([]string, len(values))
	for i, v := range values {
		all[i] = text(v)
	}
	return all
}

// nearest returns the index of the value that is closest in proportion.
func nearest[T float64 | time.Duration](values []T, to T) (best int) {
	distance := func(i int) float64 { return math.Abs(math.Log(float64(values[i]) / float64(max(to, 1)))) }
	for i := range values {
		if distance(i) < distance(best) {
			best = i
		}
	}
	return best
}

// find returns the index of a setting, or 0 if the knob has none such.
func (sp *space) find(k knob, setting string) int {
	return max(slices.Index(sp.settings[k], setting), 0)
}

// steps returns a design's line, or nil if rebound check would fault it. It gives up attempts that do not fit the deadline.
func (sp *space) steps(d design) spec.Policy {
	for {
		steps, invalid := builtin.Parse(sp.line(d))
		if invalid != nil {
			return nil
		}
		findings := check.Policy(steps)
		switch {
		case len(findings) == 0:
			return steps
		case findings[0].Code != "unreachable-attempts" || d[attempts] <= 1:
			return nil
		}
		d[attempts]--
	}
}

func (sp *space) line(d design) string {
	set := func(k knob) string { return sp.settings[k][d[k]] }
	line := []string{step("DEADLINE", set(deadline)), step("TIMEOUT", set(timeout))}
	for _, initial := range set(order) {
		switch initial {
		case 'R':
			line = append(line, retryStep(set))
		case 'C':
			line = append(line, step("CB", set(breaker)))
		case 'H':
			line = append(line, step("HEDGE", set(hedge)))
		case 'B':
			line = append(line, bulkheadStep(set))
		case 'L':
			line = append(line, limitStep(set))
		}
	}
	return join(" > ", line)
}

// retryStep always has waits that grow and are jittered.
func retryStep(set func(knob) string) string {
	growth, share := "2", set(budget)
	if set(jitter) == "decorrelated" {
		growth = ""
	}
	if count, err := strconv.Atoi(set(attempts)); share == "" && (err != nil || count > mostUnbudgeted) {
		share = "10%"
	}
	return step("RETRY", set(attempts), key("waitDuration", set(firstWait)), key("backoff", growth),
		key("maxWait", set(longestWait)), key("jitter", set(jitter)), key("budget", share))
}

// bulkheadStep reads a queue beside auto as a wish to wait in order, for as long as the call may last.
func bulkheadStep(set func(knob) string) string {
	if set(slots) == auto && set(queue) != "" {
		return step("BULKHEAD", auto, key("maxWait", set(deadline)))
	}
	return step("BULKHEAD", set(slots), key("queue", set(queue)))
}

func limitStep(set func(knob) string) string {
	if set(rate) == auto {
		return step("LIMIT", auto)
	}
	return step("LIMIT", set(rate), key("burst", set(burst)))
}

// step returns nothing if its first argument is empty.
func step(name string, args ...string) string {
	if args[0] == "" {
		return ""
	}
	return name + "(" + join(", ", args) + ")"
}

func key(name, value string) string {
	if value == "" {
		return ""
	}
	return name + ":" + value
}

func join(separator string, parts []string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
