package builtin

import (
	"errors"
	"strings"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/spec"
)

// Custom describes users' own steps as kinds, and adds them to those given.
func Custom(kinds []*spec.Kind, steps []driver.Step) ([]*spec.Kind, error) {
	for _, step := range steps {
		kind, problem := customKind(step)
		if problem == "" && Language(kinds...).Kind(step.Name) != nil {
			problem = "has the name of another"
		}
		if problem != "" {
			return nil, errors.New("rebound: the step " + spec.Quote(step.Name) + " " + problem)
		}
		kinds = append(kinds, kind)
	}
	return kinds, nil
}

// customKeys are the keys of each driver.Type.
var customKeys = [...]spec.Key{
	driver.Count:    {Form: spec.Count, Max: spec.MaxCount, Example: "10"},
	driver.Duration: {Form: spec.Duration | spec.Zero, Example: "5s"},
	driver.Share:    {Form: spec.Fraction | spec.Zero, Example: "20%"},
	driver.Name:     {Form: spec.Name, Example: "orders"},
}

const capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ_"

func customKind(step driver.Step) (kind *spec.Kind, problem string) {
	switch {
	case step.Name == "" || strings.Trim(step.Name, capitals) != "":
		return nil, "needs a name of capital letters and underscores"
	case step.New == nil:
		return nil, "has no New function"
	}
	kind = &spec.Kind{Name: step.Name, Refuses: true, Resolve: func(s *spec.Step) (spec.Settings, *spec.Error) {
		s.Timed = true
		return &customSettings{s, step.New}, nil
	}}
	for i, declared := range step.Keys {
		if declared.Name == "" || strings.Trim(strings.ToUpper(declared.Name), capitals) != "" || kind.Key(declared.Name) != nil {
			return nil, "needs a name of its own, in letters, for the key " + spec.Quote(declared.Name)
		}
		if int(declared.Type) >= len(customKeys) {
			return nil, "has an unknown Type for " + declared.Name
		}
		key := customKeys[declared.Type]
		key.Name = declared.Name
		var err error
		if i == 0 && declared.Default == "" {
			key.Form |= spec.Required
		} else if key.Default, err = key.Parse(declared.Default); err != nil {
			return nil, "has a bad Default for " + key.Name + ": " + err.Error()
		}
		kind.Keys = append(kind.Keys, key)
	}
	return kind, ""
}

// customSettings are also the step's driver.Args.
type customSettings struct {
	step    *spec.Step
	newGate func(driver.Args, driver.Gate) driver.Gate
}

func (c *customSettings) NewGate(Site) driver.Gate { return c.newGate(c, nil) }

func (c *customSettings) NextGate(_ Site, previous driver.Gate) driver.Gate {
	return c.newGate(c, previous)
}

func (*customSettings) Explain(out *spec.Sentences, _ *spec.Step, _ spec.Policy) {
	out.Say("Is this program's own step.")
}

func (c *customSettings) Count(key string) int              { return c.step.Value(key).Count }
func (c *customSettings) Duration(key string) time.Duration { return c.step.Value(key).Duration }
func (c *customSettings) Share(key string) float64          { return c.step.Value(key).Number }
func (c *customSettings) Name(key string) string            { return c.step.Value(key).Word }
