// Package adapter is how HTTP, commands and the like run on the engine. An
// adapter has no loop of its own: it makes one attempt when asked, and says what
// the outcome means.
package adapter

import (
	"context"
	"strings"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
)

// Of returns the engine behind a *rebound.Policy. Package rebound sets it, which
// keeps these hooks out of the public API.
var Of func(policy any) Engine

// StoreOnly returns a rebound.Option that gives the store among a []rebound.Option, and
// nothing else. Package rebound sets it too.
var StoreOnly func(opts any) any

// An Engine is a policy as adapters see it.
type Engine interface {
	// Call sends a request under the policy. It returns the last attempt's value, and
	// the error that rebound.Do would. interrupted is set if a context's end, and
	// not the policy, stopped the retries.
	Call(ctx context.Context, a Adapter, request any, mode Mode) (value any, interrupted bool, err error)
	// Steps returns the current definition.
	Steps() spec.Policy
	// Define is Policy.Update for steps that are already checked. It leaves the
	// hooks to be called by announce, once the caller holds no lock.
	Define(steps spec.Policy) (announce func(), err error)
	// Accepts returns the error that Define would.
	Accepts(steps spec.Policy) error
	// Serve makes the policy refuse the steps that repeat a call, now and in updates.
	Serve() error
	// With returns a *rebound.Policy with the same definition and state, and with
	// the given []rebound.Option in place of this one's.
	With(opts any) (any, error)
	// World returns the policy's seam.
	World() *seam.World
}

// An Adapter sends one kind of request. The request comes apart from the adapter
// so that one which is already a pointer costs no allocation. Embed [Plain] for
// the methods that do not apply.
type Adapter interface {
	// Attempt sends the request once. The status is for events, and a nil verdict
	// is a success. The results are not a struct, which would be copied in memory.
	Attempt(ctx context.Context, request any, rules *Rules) (value any, status int, failed *Verdict)
	// Hold has release called when a value, such as a response that is still being
	// read, comes to its end.
	Hold(value any, release func())
	// Discard ends a value that a later attempt will replace. It may still be
	// returned if that attempt is refused.
	Discard(request, value any)
	// Overlap reports whether a HEDGE step may have the request in flight twice. If
	// so it returns a copy that attempts can share, even after the call has returned.
	Overlap(request any, step *spec.Step) (shared any, ok bool)
	// Key names the state that the request uses, as Policy.For does. An empty key
	// is the policy's own.
	Key(request any) string
	// Target describes the request, for events.
	Target(request any) Target
}

// Plain is an Adapter whose requests have no key, and whose values hold nothing open.
type Plain struct{}

// Hold releases at once.
func (Plain) Hold(_ any, release func()) { release() }

// Discard does nothing.
func (Plain) Discard(_, _ any) {}

// Overlap is never allowed.
func (Plain) Overlap(any, *spec.Step) (any, bool) { return nil, false }

// Key is empty.
func (Plain) Key(any) string { return "" }

// Target is empty.
func (Plain) Target(any) Target { return Target{} }

// Target is what events say of a request.
type Target struct{ Method, Host, Path string }

// Mode adjusts the engine for one call.
type Mode struct {
	// OwnTimeout leaves it to the adapter to enforce Rules.Timeout.
	OwnTimeout bool
	// Detach gives each attempt a goroutine, and leaves it behind if its context ends.
	Detach bool
	// Server is set for a call that a server is handling.
	Server *Server
	// Schedule, if set, replaces RETRY's own.
	Schedule *Schedule
}

// Server is what differs on a server. LIMIT does not wait by default, and keeps
// each peer apart. The caller's deadline is no failure.
type Server struct {
	Peer    string          // empty for one limit on everybody
	Caller  context.Context // as it was given to Call
	Refuser *spec.Step      // the engine sets it to the step that refused, if one did
}

// A Schedule is a number of attempts, and the waits between them, with no cap.
type Schedule struct {
	Attempts int
	Wait     func(ctx context.Context, retry int) time.Duration // the first retry is 1
}

// Rules are what the policy asks of each attempt. They must not be changed.
type Rules struct {
	Timeout, Idle time.Duration // zero for no limit
	Steps         spec.Policy
}

// A Verdict is a failed attempt's error, with the answers to two separate
// questions: whether to retry it, and how a breaker counts it.
type Verdict struct {
	Err error
	// Retry gives the first answer. If it is nil, Err is judged as in rebound.Do.
	Retry  func(step *spec.Step) Advice
	Counts breaker.Outcome
	Wait   time.Duration // what the other side asked for
	Final  bool          // it was the other side's answer, or may have taken effect
	// InDoubt is set if the attempt may have taken effect. Retry still says whether a step may repeat
	// it, but if the call then fails, the engine marks its error with rebound.Unknown.
	InDoubt  bool
	TimedOut bool // the adapter's own timeout ended it
}

// Advice is whether a RETRY step may try again.
type Advice uint8

// The kinds of advice.
const (
	Again  Advice = iota + 1
	Stop          // another attempt would not help
	Unsafe        // it might help, but could repeat a write
)

// Never is a Verdict's Retry for an attempt that no step is to repeat.
func Never(*spec.Step) Advice { return Stop }

// OutcomeUnknown is in the text of every error that rebound.Unknown has marked.
const OutcomeUnknown = "; the outcome is unknown: "

// LostItsMark reports whether an error was made from the text of one that rebound.Unknown
// had marked. fmt's %v does that, and so does the Timeout of an http.Client.
func LostItsMark(err error) bool {
	defer func() { _ = recover() }() // a nil pointer that is an error may have no text
	return strings.Contains(err.Error(), OutcomeUnknown)
}
