package sim

import (
	"errors"
	"strings"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/engine"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/yamlfile"
)

// A Guard is the steps that stand in front of each tier's handler. With no steps there is none.
type Guard struct {
	Name  string
	Steps spec.Policy
}

var noGuard = Guard{Name: "no guard"}

// ParseGuard reads a line that can guard a server, or the word none.
func ParseGuard(line string) (Guard, *spec.Error) {
	if strings.EqualFold(strings.TrimSpace(line), "none") {
		return noGuard, nil
	}
	steps, invalid := builtin.Parse(line)
	if invalid != nil {
		return Guard{}, invalid
	}
	for _, step := range steps {
		alone, err := engine.New(spec.Policy{step}, engine.Options{MaxKeys: 1, Store: engine.UseStore(newStore(nil))})
		if err == nil {
			err = alone.Serve()
		}
		if err != nil {
			return Guard{}, &spec.Error{At: step.At, Message: strings.TrimPrefix(err.Error(), "rebound: ")}
		}
	}
	return Guard{steps.String(), steps}, nil
}

// AddGuard adds a guard to compare with the scenario's own, or with none if it has none.
func (s *Scenario) AddGuard(g Guard) error {
	if s.Contention != nil {
		return errors.New("a scenario with contention has no server to guard")
	}
	s.Guards = append(s.guards(), g)
	return nil
}

func (s *Scenario) guards() []Guard {
	if s.Guards == nil {
		return []Guard{noGuard}
	}
	return s.Guards
}

// An entrant is one policy against one guard. Each has a trial, and a row in the report.
type entrant struct {
	Policy
	guard spec.Policy
}

// entrants pairs each policy with each guard in turn, and names each pair by what sets it apart.
func (s *Scenario) entrants() (all []entrant) {
	for _, policy := range s.Policies {
		for _, guard := range s.guards() {
			e := entrant{policy, guard.Steps}
			if len(s.Guards) > 1 && len(s.Policies) > 1 {
				e.Name += " with " + guard.Name
			} else if len(s.Guards) > 1 {
				e.Name = guard.Name
			}
			all = append(all, e)
		}
	}
	return all
}

// guards reads one guard, a list of them, or names that each have one.
func (r reader) guards(n *yamlfile.Node, s *Scenario) error {
	var entries []yamlfile.Entry
	switch {
	case yamlfile.IsMapping(n):
		var err error
		if entries, err = r.Entries(n, spec.Fold); err != nil {
			return err
		}
	case yamlfile.IsList(n):
		for _, item := range n.Content {
			entries = append(entries, yamlfile.Entry{Value: yamlfile.Resolve(item)})
		}
	default:
		entries = []yamlfile.Entry{{Value: n}}
	}
	if len(entries) == 0 || len(entries) > maxPolicies {
		return r.Errorf(n, "guard needs from 1 to %d lines, such as BULKHEAD(auto) or none", maxPolicies)
	}
	for _, e := range entries {
		guard, err := r.guard(e.Value)
		if err != nil {
			return err
		}
		if e.Key != nil {
			guard.Name = e.Key.Value
		}
		s.Guards = append(s.Guards, guard)
	}
	return nil
}

func (r reader) guard(n *yamlfile.Node) (Guard, error) {
	if !yamlfile.IsScalar(n) || yamlfile.IsNull(n) {
		return Guard{}, r.Errorf(n, "a guard is a line, such as BULKHEAD(auto), or none")
	}
	guard, invalid := ParseGuard(n.Value)
	if invalid == nil {
		return guard, nil
	}
	message := invalid.Message
	if strings.Count(n.Value, "(") > strings.Count(n.Value, ")") {
		message += "; inside braces or brackets, a line that has a comma needs quotes"
	}
	return Guard{}, &yamlfile.Error{Place: r.PlaceIn(n, invalid.At), Message: message}
}
