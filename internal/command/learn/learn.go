// Package learn writes a scenario for the simulator from a log of calls.
//
// A log is read once, into a timeline of bounded size. Its rows go from a format (table.go, json.go,
// har.go) through a layout (columns.go) to calls (call.go). The timeline becomes cells of one width, in
// which incidents.go finds what went wrong. Then fit.go makes that small enough to simulate.
//
// No text of the log reaches the scenario or a message, since any of it may be a secret.
package learn

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rebound-go/rebound/internal/spec"
)

// Options say what a log does not. Each has the name of its flag, and all may be left empty.
type Options struct {
	Time, Duration, Status string // columns, by name or by number
	Unit, TimeUnit         string // of durations and of times that are bare numbers
	TimeIs                 string // start or end
	DateOrder              string // dmy, mdy or ymd
	Decimal                string // point or comma
	SkipUnreadable         bool
}

// Choices lists the values of each flag that has only a few.
var Choices = map[string][]string{
	"unit": {"s", "ms", "us", "ns"}, "time-unit": {"d", "s", "ms", "us", "ns"}, "time-is": {"start", "end"},
	"date-order": {"dmy", "mdy", "ymd"}, "decimal": {"point", "comma"},
}

func (o *Options) check() error {
	for _, given := range [][2]string{{"unit", o.Unit}, {"time-unit", o.TimeUnit}, {"time-is", o.TimeIs}, {"date-order", o.DateOrder}, {"decimal", o.Decimal}} {
		if flag, value := given[0], given[1]; value != "" && !slices.Contains(Choices[flag], value) {
			return fmt.Errorf("--%s must be %s", flag, spec.JoinOr(Choices[flag]))
		}
	}
	return nil
}

// A Result is what was learned.
type Result struct {
	Scenario string   // a file for the simulator
	Notes    []string // how the log was read, and what was left out
}

// Read learns from a log. The name is for its errors.
func Read(name string, log io.Reader, opts Options) (*Result, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	c := newCollector(opts)
	m, err := c.learn(log)
	if placed, ok := errors.AsType[*placedError](err); ok {
		return nil, fmt.Errorf("%s, %w", name, placed)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &Result{Scenario: write(m, fit(m)), Notes: c.notes()}, nil
}

// A model is all that the log shows, at its own length.
type model struct {
	*series
	rate        float64 // calls a second, surges apart
	even        bool
	latency     *histogram // outside the incidents, as the next two are
	failureRate float64
	timeoutRate float64
	quota       *incident  // the throttling that shows the service to have one
	incidents   []incident // in order
	assumeStart bool       // nothing said whether the times are of starts or of ends
}

func (c *collector) learn(log io.Reader) (*model, error) {
	if err := c.read(log); err != nil {
		return nil, err
	}
	t, err := c.timeline()
	if err != nil {
		return nil, err
	}
	m := newModel(newSeries(t))
	m.assumeStart = c.layout.timeIs == ""
	return m, nil
}

// A place is a line or an entry of the log.
type place struct {
	noun   string
	number int
}

func (p place) String() string { return fmt.Sprintf("%s %d", p.noun, p.number) }

func line(number int) place { return place{"line", number} }

func (p place) wrap(err error) error { return &placedError{p, err} }

type placedError struct {
	place
	cause error
}

func (e *placedError) Error() string { return e.String() + ": " + e.cause.Error() }
