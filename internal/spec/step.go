// Package spec is the definition of a policy: the table of keys, the language,
// and the validated list of steps that every other part reads.
//
// Every way to write a policy builds its steps alike: [Step.Set] for each key,
// then [Step.Finish].
package spec

import (
	"strings"
	"time"

	"github.com/rebound-go/rebound/backoff"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/ratelimit"
)

// Forever is the Attempts of a step that has no last one.
const Forever = -1

// A Policy is a list of finished steps, outermost first. It is never changed.
type Policy []*Step

// A Step is one step of a policy.
type Step struct {
	Kind Kind
	At   int   // where it was written
	Args []Arg // the keys that were given

	// Finish fills in the rest, with the defaults applied.

	Duration time.Duration // TIMEOUT's and DEADLINE's, and CB's timeout
	Idle     time.Duration // zero if not given, negative for none

	Attempts   int
	Schedule   backoff.Schedule
	Budget     float64 // zero for none
	Reserve    int
	ResetAfter time.Duration
	Status     []string
	Methods    []string
	Exit       []string // nil for any
	Codes      []string

	Shared string // CB's and LIMIT's, or empty

	Breaker breaker.Config

	Rate         ratelimit.Config
	MaxWait      time.Duration // LIMIT's and BULKHEAD's
	MaxWaitGiven bool
	Slots, Queue int

	After    time.Duration // HEDGE has this or Quantile, and also a budget and Methods
	Quantile float64
	Hedges   int
}

// Retries reports whether the step is a RETRY that allows a second attempt.
func (s *Step) Retries() bool { return s.Kind == Retry && s.Attempts != 1 }

// An Arg is a key that was given.
type Arg struct {
	Key *Key
	At  int
	Value
}

// Set gives the named key a value. Errors carry nameAt or valueAt as their place.
func (s *Step) Set(name, text string, nameAt, valueAt int) *Error {
	key := s.Kind.Key(name)
	if key == nil {
		return &Error{At: nameAt, Message: s.Kind.String() + " has no key " + Quote(name) + s.hint(name)}
	}
	if s.Given(key.Name) != nil {
		return &Error{At: nameAt, Message: s.Kind.String() + "'s " + key.Name + " is given twice; keep one"}
	}
	value, problem := key.read(text)
	if problem != "" {
		if text = strings.TrimSpace(text); text != "" {
			problem = Quote(text) + " " + problem
		}
		return &Error{At: valueAt, Message: s.Kind.String() + "'s " + key.Name + " " + problem}
	}
	s.Args = append(s.Args, Arg{key, nameAt, value})
	return nil
}

func (s *Step) hint(name string) string {
	names := s.Kind.Names()
	for _, key := range s.Kind.Keys() {
		if key.Alias != "" {
			names = append(names, key.Alias)
		}
	}
	if Fold(name) == "timeout" || Fold(name) == "deadline" {
		return "; write a step, " + strings.ToUpper(name) + "(3s)"
	}
	return SuggestOrList(Synonym(name), names)
}

// Synonym returns the key that another library's name for it stands for, so that
// it can be suggested. Any other name comes back as it is.
func Synonym(name string) string {
	switch Fold(name) {
	case "maxretries":
		return "retries"
	case "delay", "wait":
		return "waitDuration"
	}
	return name
}

// Given returns the named key's argument, or nil if it was left out.
func (s *Step) Given(name string) *Arg {
	for i := range s.Args {
		if s.Args[i].Key.Name == name {
			return &s.Args[i]
		}
	}
	return nil
}

// Value returns the named key's value, or its default.
func (s *Step) Value(name string) *Value {
	if arg := s.Given(name); arg != nil {
		return &arg.Value
	}
	key := s.Kind.Key(name)
	value, _ := key.read(key.Default) // no default gives the zero Value
	return &value
}

// String prints the keys that were given, in their canonical spelling and order.
func (s *Step) String() string {
	var args []string
	for i, key := range s.Kind.Keys() {
		switch arg := s.Given(key.Name); {
		case arg == nil:
		case i == 0:
			args = append(args, arg.Text)
		default:
			args = append(args, key.Name+":"+arg.Text)
		}
	}
	if args == nil {
		return s.Kind.String()
	}
	return s.Kind.String() + "(" + strings.Join(args, ", ") + ")"
}

func (p Policy) String() string {
	steps := make([]string, len(p))
	for i, s := range p {
		steps[i] = s.String()
	}
	return strings.Join(steps, " > ")
}

// Checked returns the policy, unless its steps conflict with each other.
func (p Policy) Checked() (Policy, *Error) {
	for i, s := range p {
		for _, earlier := range p[:i] {
			if s.Shared != "" && s.Shared == earlier.Shared && s.Kind == earlier.Kind {
				return nil, s.conflict("shared", "names an earlier "+s.Kind.String()+" too, so they would have one state; give each its own name")
			}
		}
	}
	return p, nil
}

// AttemptLimits returns the time that each attempt may take, and the time that a
// read of an HTTP body may block. Zero means no limit.
func (p Policy) AttemptLimits() (timeout, idle time.Duration) {
	for _, s := range p {
		if s.Kind != Deadline && s.Duration > 0 && (timeout == 0 || s.Duration < timeout) {
			timeout = s.Duration
		}
		if s.Idle != 0 && (idle <= 0 || s.Idle > 0 && s.Idle < idle) {
			idle = s.Idle
		}
	}
	if idle == 0 {
		idle = timeout
	}
	return timeout, max(idle, 0)
}
