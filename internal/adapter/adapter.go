// Package adapter is how HTTP, commands and the like run on the engine. An
// adapter has no loop of its own: it makes one attempt when asked, and says what
// the outcome means.
package adapter

import (
	"context"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
)

// Of returns the engine behind a *rebound.Policy. Package rebound sets it, which
// keeps these hooks out of the public API.
var Of func(policy any) Engine

// An Engine is a policy as adapters see it.
type Engine interface {
	// Call runs a call under the policy.
	Call(ctx context.Context, call Call, mode Mode) Outcome
	// Steps returns the current definition.
	Steps() spec.Policy
	// World returns the policy's seam.
	World() *seam.World
}

// A Call is one request, which may be attempted several times. Embed [Plain] for
// the methods that do not apply.
type Call interface {
	// Attempt sends the request once.
	Attempt(ctx context.Context, a Attempt) Result
	// Hold has release called when the value of a result, such as a response
	// that is still being read, comes to its end.
	Hold(value any, release func())
	// Discard ends a value that a later attempt will replace. It may still be
	// returned if that attempt is refused.
	Discard(value any)
	// Key names the state that the call uses, as Policy.For does. An empty key
	// is the policy's own.
	Key() string
	// Target describes the request, for events.
	Target() Target
}

// Plain is a Call without a key, whose values hold nothing open.
type Plain struct{}

// Hold releases at once.
func (Plain) Hold(_ any, release func()) { release() }

// Discard does nothing.
func (Plain) Discard(any) {}

// Key is empty.
func (Plain) Key() string { return "" }

// Target is empty.
func (Plain) Target() Target { return Target{} }

// Target is what events say of a request.
type Target struct{ Method, Host, Path string }

// Mode adjusts the engine for one call.
type Mode struct {
	// OwnTimeout leaves it to the adapter to enforce Attempt.Timeout.
	OwnTimeout bool
	// Schedule, if set, replaces RETRY's own.
	Schedule *Schedule
}

// A Schedule is a number of attempts, and the waits between them, with no cap.
type Schedule struct {
	Attempts int
	Wait     func(ctx context.Context, retry int) time.Duration // the first retry is 1
}

// Attempt is what the policy asks of one attempt.
type Attempt struct {
	N             int           // from 1
	Timeout, Idle time.Duration // zero for no limit
	Steps         spec.Policy
}

// Result is how an attempt ended. A nil Err is a success.
type Result struct {
	Value  any
	Err    error
	Status int // for events
	// Verdict says what Err means. If it is nil, Err is judged as in rebound.Do.
	Verdict *Verdict
}

// A Verdict answers two separate questions about a failed attempt: whether to
// retry it, and how a breaker counts it.
type Verdict struct {
	Retry    func(step *spec.Step) Advice
	Counts   breaker.Outcome
	Wait     time.Duration // what the other side asked for
	TimedOut bool          // the adapter's own timeout ended it
}

// Advice is whether a RETRY step may try again.
type Advice uint8

// The kinds of advice.
const (
	Again  Advice = iota + 1
	Stop          // another attempt would not help
	Unsafe        // it might help, but could repeat a write
)

// Unrepeatable marks an error whose call may have taken effect. No policy that
// finds the mark in a function's error tries that function again.
type Unrepeatable interface{ Unrepeatable() }

// Outcome is how a call ended.
type Outcome struct {
	Value any   // the last attempt's
	Err   error // as rebound.Do would return it
	// Interrupted is set if a context's end, and not the policy, stopped the retries.
	Interrupted bool
}
