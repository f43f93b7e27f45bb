// Package builtin holds the kinds of step, one to a file: its description and keys, its settings,
// its explanation and, if it admits calls, its gate. The engine itself runs the four kinds that
// have no gate: TIMEOUT, DEADLINE, RETRY and HEDGE.
package builtin

import (
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
)

// Kinds returns every kind of step, in the usual order. A program that never calls it, as one
// that parses no line, links only the kinds that it names.
func Kinds() []*spec.Kind {
	var ordered []*spec.Kind
	for _, kind := range [...]*spec.Kind{Timeout, Deadline, Retry, CB, Limit, Bulkhead, Hedge, Fault} {
		at := len(ordered)
		ordered = append(ordered, kind)
		for ; at > 0 && ordered[at-1].Order > kind.Order; at-- {
			ordered[at], ordered[at-1] = ordered[at-1], kind
		}
	}
	return ordered
}

// Language returns the language of these kinds, and of any others.
func Language(others ...*spec.Kind) spec.Language {
	return spec.Language{Kinds: append(Kinds(), others...), Presets: PresetNames()}
}

// Parse reads a policy line.
func Parse(line string) (spec.Policy, *spec.Error) { return Language().Parse(line) }

// Gated is the settings of a step that admits calls.
type Gated interface {
	// NewGate returns the step's gate for one key.
	NewGate(site Site) driver.Gate
	// NextGate returns its gate after an update that has changed the settings. The previous one
	// stays in use by the calls that entered it, so the two share their state.
	NextGate(site Site, previous driver.Gate) driver.Gate
}

// A Sharer is the gate of a step that can have a shared name.
type Sharer interface {
	// Shared returns the gate that stands in for it, with its state in the store. Previous is what
	// stood in before an update, or nil.
	Shared(store Store, previous driver.Gate) driver.Gate
}

// A ClientKeeper is a gate that keeps a server's clients apart.
type ClientKeeper interface {
	// ForServer returns the gate that stands in for it when a server is handling the call. Previous is as above.
	ForServer(previous driver.Gate) driver.Gate
}

// A Site is where a gate stands.
type Site struct {
	Step   *spec.Step
	World  *seam.World // its only clock, so that it also runs in the simulator
	Chance seam.Chance
}
