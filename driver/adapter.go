package driver

import (
	"context"
	"time"
)

// An Engine is a policy as adapters see it. Policy.Engine returns one.
type Engine interface {
	// Call makes a request under the policy. It returns the last attempt's answer, and the error that
	// rebound.Do would. interrupted is set if a context's end, and not the policy, stopped the call.
	Call(ctx context.Context, a Adapter, request any, mode Mode) (answer any, interrupted bool, err error)
	// Serve makes the policy refuse the steps that repeat a call, now and in updates. A server's
	// adapter calls it before the first Call.
	Serve() error
	// Group returns an engine for calls that may go to any of so many endpoints. It prefers the first that
	// is healthy or, with spread, the healthy one that has the fewest calls in flight.
	Group(endpoints int, spread bool) Group
}

// An Adapter makes one kind of call. It may also be a [Keyer], a [Describer], a [Streamer], an
// [Overlapper], a [Quoter] and a [Faker]. The request comes apart from the adapter, so that one adapter serves many calls.
type Adapter interface {
	// Attempt sends the request once. It may return an answer with a failure, as a 503 is.
	Attempt(ctx context.Context, request any, rules *Rules) (answer any, failure *Outcome)
}

// A Keyer gives requests state of their own, such as a breaker for each host.
type Keyer interface {
	// Key names the state that a request uses, as Policy.For does. An empty key is the policy's own.
	Key(request any) string
}

// A Describer names its requests in events.
type Describer interface {
	// Describe is given the latest answer too, or nil if the event is not about one.
	Describe(request, answer any) Target
}

// A Target is what events say of a request and its answer.
type Target struct {
	Method, Host, Path string
	Status             int
}

// A Streamer has answers that stay open after Attempt returns, as a response's body does. A
// BULKHEAD slot and a DEADLINE last until such an answer ends, and it is counted only then.
type Streamer interface {
	// OnEnd has f called once, when the answer ends, with nil if it ended well. Functions are called in the
	// order in which they were given. OnEnd reports false, and keeps nothing, if the answer has no more to come.
	OnEnd(answer any, f func(*Outcome)) bool
	// Discard ends an answer that a later attempt will replace. It may still be returned by
	// Call, if that attempt is never made.
	Discard(request, answer any)
}

// An Overlapper has requests that HEDGE may have in flight twice.
type Overlapper interface {
	// Overlap is given the methods that the step lists. If the request may be overlapped, it returns
	// a copy that attempts can share, even after Call has returned.
	Overlap(request any, methods []string) (shared any, ok bool)
}

// A Quoter has answers that may say how much of a quota is left, which LIMIT(auto) then keeps to.
type Quoter interface {
	Quota(answer any) (quota Quota, ok bool)
}

// A Quota is how many more calls the other side allows, and how long it is until it allows them all again.
type Quota struct {
	Remaining int
	Reset     time.Duration
}

// A Faker has failures of its own kind, for a FAULT to inject. Any other adapter's attempt fails with a plain error.
type Faker interface {
	// Fake returns what Attempt would if the other side answered with an HTTP status, or with 0 could
	// not be reached. It sends nothing, and its failure is never nil.
	Fake(request any, status int, rules *Rules) (answer any, failure *Outcome)
}

// Mode adjusts the engine for one call.
type Mode struct {
	// OwnTimeout leaves it to the adapter to enforce Rules.Timeout, as one must whose answers stay open.
	OwnTimeout bool
	// HostKey says that the adapter's keys are hosts, which a snapshot may show. Any other key may be a secret.
	HostKey bool
	// Server is set for a call that a server is handling.
	Server *Server
}

// A Server is one call that a server is handling. There LIMIT does not wait by default,
// LIMIT and CB keep clients apart, and the caller's own deadline is no failure.
type Server struct {
	Client string // who is calling, or empty if that is not known
	Pooled bool   // every client is to share one LIMIT

	// Answered is set by the engine before the attempt, if a step is waiting to hear that the answer has
	// begun well. The adapter then calls it at that moment, so that a long stream does not hold up a probe.
	Answered func()
}

// Rules are what a policy asks of each attempt. They must not be changed.
type Rules struct {
	// Timeout limits the attempt, Idle each read of its answer, and Deadline is the
	// shortest DEADLINE. Zero means no limit.
	Timeout, Idle, Deadline time.Duration
	Retries                 []*Retry // the RETRY steps, outermost first
}

// Retry is the lists of one RETRY step, as its keys of the same names give them.
type Retry struct {
	Status  []string // such as "503" and "5xx"
	Methods []string
	Exit    []string // nil for any
	Codes   []string
}
