package spec

import (
	"time"
)

// Limits on a policy.
const (
	MaxLine     = 4096 // bytes
	MaxSteps    = 32
	MaxName     = 64
	MaxCount    = 1_000_000
	MaxDuration = 365 * 24 * time.Hour
)

// A Kind is the one description of a kind of step. The parser, the typed form, profiles,
// explain, check, the generators and the docs all read it.
type Kind struct {
	Name  string
	Alias string // another name for it in a line
	// Section is the key of a profile that holds it, and Summary what an editor says of that key.
	// RETRY has none, since its keys are the profile's own.
	Section, Summary string
	// Order is where it goes when its author has not placed it. The lowest is the outermost.
	Order int
	// Keys are printed in this order, and the first may be written bare.
	Keys []Key

	Repeats bool // it can make more than one attempt, so it cannot guard a server
	Refuses bool // it can refuse a call

	// Resolve checks a step's keys against each other, sets any of its Traits that apply, and
	// returns its settings.
	Resolve func(*Step) (Settings, *Error)
}

func (k *Kind) String() string { return k.Name }

// Form is a set of shapes that a key's value may take, besides its Words.
type Form uint16

// The forms.
const (
	Count    Form = 1 << iota // a whole number from Min to Max
	Duration                  // above zero, unless Zero is set
	Factor                    // a number from 1 to 1000
	Percent                   // 50% or 50; a bare number up to 1 is ambiguous
	Fraction                  // 20% or 0.2; a bare number above 1 is ambiguous
	Rate                      // a count and a period
	Quantile                  // such as p95
	Statuses                  // lists, joined by |
	Methods
	ExitCodes
	GRPCCodes
	Name     // of shared state
	Zero     // zero is a valid duration or fraction
	Required // the key has no default

	Lists = Statuses | Methods | ExitCodes | GRPCCodes
)

// A Key is the one declaration of a step's argument.
type Key struct {
	Name     string
	Alias    string // another name for it
	Long     string // further names that profiles accept, joined by |
	Form     Form
	Min, Max int    // for Count
	Words    string // words that it accepts, joined by |
	Default  Value  // zero if it has none, or Help explains it
	Example  string // a value other than the default, as it would be written
	Help     string
}

// Key finds a key by its name or alias, in any case. It returns nil if there is none.
func (k *Kind) Key(name string) *Key {
	for i := range k.Keys {
		if key := &k.Keys[i]; sameName(name, key.Name) || name != "" && sameName(name, key.Alias) {
			return key
		}
	}
	return nil
}

// Names returns the step's key names.
func (k *Kind) Names() []string {
	var names []string
	for _, key := range k.Keys {
		names = append(names, key.Name)
	}
	return names
}
