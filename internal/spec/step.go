// Package spec is the definition of a policy: what describes a kind of step, the validated list
// of steps that every other part reads, and the language. The kinds themselves are in package builtin.
//
// Every way to write a policy builds its steps alike: [Step.Put] for each key, or [Step.Set] if its
// value is text, and then [Step.Finish].
//
// The small methods that every kind calls many times are kept from being inlined, since that would
// add tens of kilobytes to a program, and they never run during a call.
package spec

import (
	"slices"
	"time"

	"github.com/rebound-go/rebound/internal/seam"
)

// A Policy is a list of finished steps, outermost first. It is never changed.
type Policy []*Step

// A Step is one step of a policy.
type Step struct {
	Kind *Kind
	At   int   // where it was written
	Args []Arg // the keys that were given

	// Finish fills in the rest.

	Settings Settings
	Traits
}

// Settings are what a kind of step makes of its keys, with the defaults applied.
type Settings interface {
	// Explain says what the step does, in the policy that it is part of.
	Explain(out *Sentences, step *Step, in Policy)
}

// As returns a step's settings if they are a T, and otherwise a zero T.
func As[T any](s *Step) *T {
	if settings, ok := any(s.Settings).(*T); ok {
		return settings
	}
	return new(T)
}

// Traits are what other parts need to know of a step, whatever its kind. Zero means none.
type Traits struct {
	_        seam.Incomparable
	Timeout  time.Duration // of each attempt
	Idle     time.Duration // of each read of an answer; negative for no limit
	Deadline time.Duration // of everything inside it
	MaxDelay time.Duration // the longest that it keeps a call waiting
	Shared   string        // its name in a store
	NoServer string        // why it cannot guard a server, as words that follow the step
	Timed    bool          // its gate needs the latency of every call, and not only of those that waited
	Shadow   bool          // its gate's refusals are only reported
	Injects  bool          // its gate may act on the attempt, which must then be timed
}

// An Arg is a key that was given.
type Arg struct {
	Key *Key
	At  int
	Value
}

// Put gives a key, by its exact name, a value.
func (s *Step) Put(name string, value Value) *Error {
	key := s.Declared(name)
	if err := s.checkFresh(key, 0); err != nil {
		return err
	}
	if problem := key.check(&value); problem != "" {
		return &Error{Message: s.Kind.Name + "'s " + key.Name + " " + problem}
	}
	s.Args = append(s.Args, Arg{Key: key, Value: value})
	return nil
}

// Declared returns the key of exactly this name, and panics if the step has none.
//
//go:noinline
func (s *Step) Declared(name string) *Key {
	for i := range s.Kind.Keys {
		if s.Kind.Keys[i].Name == name {
			return &s.Kind.Keys[i]
		}
	}
	panic("rebound: " + s.Kind.Name + " has no key " + name)
}

//go:noinline
func (s *Step) checkFresh(key *Key, at int) *Error {
	if s.Given(key.Name) != nil {
		return &Error{At: at, Message: s.Kind.Name + "'s " + key.Name + " is given twice; keep one"}
	}
	return nil
}

// Given returns the named key's argument, or nil if it was left out.
//
//go:noinline
func (s *Step) Given(name string) *Arg {
	for i := range s.Args {
		if s.Args[i].Key.Name == name {
			return &s.Args[i]
		}
	}
	return nil
}

// Value returns the named key's value, or its default. It must not be changed.
//
//go:noinline
func (s *Step) Value(name string) *Value {
	if arg := s.Given(name); arg != nil {
		return &arg.Value
	}
	return &s.Declared(name).Default
}

// Finish checks the keys against each other and fills in the step's settings.
func (s *Step) Finish() (err *Error) {
	if keys, name := s.Kind.Keys, s.Kind.Name; len(keys) > 0 && keys[0].Form&Required != 0 && s.Given(keys[0].Name) == nil {
		return &Error{At: s.At, Message: name + " needs its " + keys[0].Name + ", as in " + name + "(" + keys[0].Example + ")"}
	}
	s.Settings, err = s.Kind.Resolve(s)
	return err
}

// The rules that keys can break together.
const (
	ContradictoryKeys = "contradictory-keys"
	BreakerNeverOpens = "breaker-never-opens"
)

// Conflict returns an error that blames the named key, which must have been given.
//
//go:noinline
func (s *Step) Conflict(name, message string) *Error {
	arg := s.Given(name)
	return &Error{At: arg.At, Conflict: ContradictoryKeys, Message: s.Kind.Name + "'s " + name + ":" + arg.String() + " " + message}
}

// Equal reports whether two steps would print the same.
func (s *Step) Equal(other *Step) bool {
	return s.Kind.Name == other.Kind.Name && len(s.Args) == len(other.Args) && !slices.ContainsFunc(s.Args, func(arg Arg) bool {
		theirs := other.Given(arg.Key.Name)
		return theirs == nil || !arg.equal(&theirs.Value)
	})
}

// String prints the keys that were given, in their canonical spelling and order.
func (s *Step) String() string {
	text, before, after := s.Kind.Name, "(", ""
	for i := range s.Kind.Keys {
		name := s.Kind.Keys[i].Name
		if arg := s.Given(name); arg != nil {
			if i > 0 {
				before += name + ":"
			}
			text += before + arg.String()
			before, after = ", ", ")"
		}
	}
	return text + after
}

func (p Policy) String() (line string) {
	for i, s := range p {
		if i > 0 {
			line += " > "
		}
		line += s.String()
	}
	return line
}

// Checked returns the policy, unless its steps conflict with each other.
func (p Policy) Checked() (Policy, *Error) {
	for i, s := range p {
		for _, earlier := range p[:i] {
			if s.Shared != "" && s.Shared == earlier.Shared && s.Kind == earlier.Kind {
				return nil, s.Conflict("shared", "names an earlier "+s.Kind.Name+" too, so they would have one state; give each its own name")
			}
		}
	}
	return p, nil
}

// AttemptLimits returns the time that each attempt may take, and the time that a
// read of an HTTP body may block. Zero means no limit.
func (p Policy) AttemptLimits() (timeout, idle time.Duration) {
	for _, s := range p {
		timeout = Shortest(timeout, s.Timeout)
		if s.Idle != 0 && (idle <= 0 || s.Idle > 0 && s.Idle < idle) {
			idle = s.Idle
		}
	}
	if idle == 0 {
		idle = timeout
	}
	return timeout, max(idle, 0)
}

// Shortest returns the shorter of two limits, where zero is no limit.
func Shortest(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
