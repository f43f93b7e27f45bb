// Package flaky is a server that fails on purpose, by a script or by chance.
package flaky

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/reboundtest"
)

// A Step is a reply, and how many requests in a row get it.
type Step struct {
	reboundtest.Reply
	Text  string // as it was written, less the count
	Times int
}

// ParseScript reads steps joined by commas, such as "503x3,429:retry-after=2,200:delay=1s".
func ParseScript(script string) ([]Step, error) {
	var steps []Step
	for i, text := range strings.Split(script, ",") {
		step, err := ParseStep(text)
		if err != nil {
			return nil, fmt.Errorf("item %d, %s: %w", i+1, spec.Quote(strings.TrimSpace(text)), err)
		}
		steps = append(steps, step)
	}
	return steps, nil
}

// ParseStep reads one item of a script.
func ParseStep(text string) (Step, error) {
	parts := strings.Split(strings.ToLower(strings.TrimSpace(text)), ":")
	what, times, repeated := strings.Cut(parts[0], "x")
	parts[0] = what
	step := Step{Text: strings.Join(parts, ":"), Times: 1}
	if err := step.setOutcome(what); err != nil {
		return step, err
	}
	if repeated {
		if step.Times, _ = strconv.Atoi(times); step.Times < 1 {
			return step, fmt.Errorf("the count after x must be at least 1, as in %sx3", what)
		}
	}
	for _, modifier := range parts[1:] {
		if err := step.modify(modifier); err != nil {
			return step, err
		}
	}
	return step, nil
}

func (s *Step) setOutcome(what string) error {
	var names []string
	for fault := reboundtest.Reset; fault <= reboundtest.Truncate; fault++ {
		if names = append(names, fault.String()); what == fault.String() {
			s.Fault = fault
			return nil
		}
	}
	if s.Status, _ = strconv.Atoi(what); s.Status < 200 || s.Status > 599 {
		return fmt.Errorf("expected a status from 200 to 599, %s%s", spec.JoinOr(names), spec.Suggest(what, names))
	}
	return nil
}

func (s *Step) modify(modifier string) (err error) {
	switch name, value, _ := strings.Cut(modifier, "="); name {
	case "delay":
		if s.Delay, err = spec.ParseDuration(value); err != nil {
			return fmt.Errorf("the delay %w", err)
		}
	case "retry-after":
		seconds := strings.TrimSuffix(value, "s")
		if _, err := strconv.ParseUint(seconds, 10, 63); err != nil {
			return fmt.Errorf("retry-after takes whole seconds, as in retry-after=2, and not %s", spec.Quote(value))
		}
		s.Header = http.Header{"Retry-After": {seconds}}
	default:
		return fmt.Errorf("after a colon comes delay=1s or retry-after=2, and not %s", spec.Quote(modifier))
	}
	return nil
}
