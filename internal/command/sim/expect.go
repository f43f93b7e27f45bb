package sim

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
	"github.com/rebound-go/rebound/internal/yamlfile"
)

// Expect is what every policy must achieve. A zero value asks for nothing.
type Expect struct {
	Succeeded       float64 // the least share of the calls
	P50, P99        time.Duration
	AttemptsPerCall float64
	NormalBy        *time.Duration
}

// A Gate is whether a policy met the scenario's Expect.
type Gate struct {
	Name   string `json:"name"` // the policy's
	Met    bool   `json:"met"`
	Misses []Miss `json:"misses"`
	// Text is one sentence that follows the name, with no full stop.
	Text string `json:"text"`
}

// A Miss is one figure that falls short. Its numbers are in percent, milliseconds, attempts or seconds.
type Miss struct {
	Figure   string   `json:"figure"` // its key under expect
	Expected float64  `json:"expected"`
	Actual   *float64 `json:"actual"` // nil, as is By, if the run has no such figure
	By       *float64 `json:"by"`
	Text     string   `json:"text"`
	// Distance is By on a scale that all figures share: 1 is about twice what was allowed.
	Distance float64 `json:"-"`
}

// farthest is the distance of a figure that a run does not have.
const farthest = 10

// A bound is one figure of an Expect, beside the run's.
type bound struct {
	figure   string
	expected float64
	actual   *float64
	absent   string // why actual is nil
	show     func(float64) string
}

// Misses lists the figures that fall short.
func (e *Expect) Misses(f Figures) []Miss {
	misses := []Miss{}
	for _, b := range e.bounds(f) {
		if f.CutShort {
			b.actual, b.absent = nil, "the run was cut short"
		}
		if miss, missed := b.check(); missed {
			misses = append(misses, miss)
		}
	}
	return misses
}

func (e *Expect) bounds(f Figures) (all []bound) {
	perCall := func(count float64) *float64 {
		if f.Calls == 0 {
			return nil
		}
		return new(count / f.Calls)
	}
	unit := func(suffix string) func(float64) string {
		return func(n float64) string { return exactly(n) + suffix }
	}
	const noCall, noSuccess = "no call arrived", "no call succeeded"
	if e.Succeeded > 0 {
		all = append(all, bound{"succeeded", tidy(100 * e.Succeeded), perCall(100 * f.Succeeded), noCall, unit("%")})
	}
	if e.P50 > 0 {
		all = append(all, bound{"p50", millis(e.P50), f.P50Ms, noSuccess, words.Millis})
	}
	if e.P99 > 0 {
		all = append(all, bound{"p99", millis(e.P99), f.P99Ms, noSuccess, words.Millis})
	}
	if e.AttemptsPerCall > 0 {
		all = append(all, bound{"attemptsPerCall", e.AttemptsPerCall, perCall(f.Attempts), noCall, unit("")})
	}
	if e.NormalBy != nil {
		normal := bound{"normalBy", e.NormalBy.Seconds(), nil, "it is not normal within the run", unit("s")}
		if f.NormalAtS != nil {
			normal.actual = new(float64(*f.NormalAtS))
		}
		all = append(all, normal)
	}
	return all
}

func (b bound) check() (m Miss, missed bool) {
	m = Miss{Figure: b.figure, Expected: b.expected, Distance: farthest}
	if b.actual == nil {
		m.Text = fmt.Sprintf("%s was to be %s, but %s", b.figure, b.show(b.expected), b.absent)
		return m, true
	}
	by, allowed, side, showBy := tidy(*b.actual-b.expected), max(b.expected, 1), " over", b.show
	if b.figure == "succeeded" {
		by, allowed, side = -by, max(100-b.expected, 1), " under"
		showBy = func(n float64) string { return exactly(n) + " points" }
	}
	if by <= 0 {
		return m, false
	}
	m.Actual, m.By, m.Distance = new(tidy(*b.actual)), &by, min(math.Log2(1+by/allowed), farthest)
	// The figure has as many decimals as it takes to show the difference.
	scale := math.Pow(10, max(2, 1-math.Floor(math.Log10(by))))
	round := func(n float64) float64 { return math.Round(n*scale) / scale }
	m.Text = fmt.Sprintf("%s is %s, which is %s%s %s", b.figure, b.show(round(*b.actual)), showBy(round(by)), side, b.show(b.expected))
	return m, true
}

// tidy removes the error of binary fractions, so that 990 of 1,000 meets 99%.
func tidy(n float64) float64 { return math.Round(n*1e9) / 1e9 }

func exactly(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// Gate judges a run. It returns nil if nothing is expected.
func (e *Expect) Gate(name string, f Figures) *Gate {
	if e == nil {
		return nil
	}
	g := &Gate{Name: name, Misses: e.Misses(f), Text: "meets expect"}
	if g.Met = len(g.Misses) == 0; g.Met {
		return g
	}
	texts := make([]string, len(g.Misses))
	for i, m := range g.Misses {
		texts[i] = m.Text
	}
	g.Text = "misses expect: " + strings.Join(texts, "; ")
	return g
}

// expect is read last, since what it may ask depends on the model.
func (r reader) expect(n *yamlfile.Node, s *Scenario) error {
	var e Expect
	var normalBy time.Duration
	given, err := r.mapping(n, "expect", share("succeeded", &e.Succeeded), duration("p50", &e.P50, 0), duration("p99", &e.P99, 0),
		number("attemptsPerCall", &e.AttemptsPerCall, 1_000_000), duration("normalBy", &normalBy, spec.Zero))
	if err != nil {
		return err
	}
	if len(given) == 0 {
		return r.Errorf(n, `expect needs a figure; add, say, "succeeded: 99%%"`)
	}
	for _, key := range []string{"p50", "p99", "normalBy"} {
		if s.Contention != nil && given[key] != nil {
			return r.Errorf(given[key], "%s does not apply to a scenario with contention; expect succeeded or attemptsPerCall", key)
		}
	}
	if given["normalBy"] != nil {
		e.NormalBy = &normalBy
	}
	s.Expect = &e
	return nil
}
