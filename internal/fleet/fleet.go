// Package fleet is how the engine meets a store, where the steps that have a shared
// name keep their state. A key is a path from Policy.For, and may hold secrets.
package fleet

import (
	"context"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/ratelimit"
)

// A Store holds state for many processes. Its methods must not block.
type Store interface {
	Limiter(name string) Limiter
	// Circuit joins a key's own breaker to those of the fleet.
	Circuit(name, key string, local *breaker.Breaker) Circuit
}

// A Limiter is one shared rate for each key.
type Limiter interface {
	// Reserve is ratelimit.Keyed's. It returns early, with a refusal, if ctx ends.
	Reserve(ctx context.Context, r Request) Turn
}

// A Request asks for a turn.
type Request struct {
	Rate    ratelimit.Config
	Key     string
	Cost    int
	MaxWait time.Duration
}

// A Turn is a Limiter's answer.
type Turn struct {
	ratelimit.Decision
	Cancel func() // gives back a turn that has a Delay
	Down   error  // why the store had no part in the decision, or is unwell
	Notice error  // trouble to report once, such as state that the store lost
}

// A Circuit is a breaker that opens and closes with the fleet's.
type Circuit interface {
	// Allow and Record are breaker.Breaker's.
	Allow(ctx context.Context, cfg breaker.Config) Admission
	Record(a Admission, cfg breaker.Config, outcome breaker.Outcome, took time.Duration) breaker.Change
	State(now time.Time) breaker.State
	// Reset closes the fleet's breaker.
	Reset()
}

// An Admission is a Circuit's answer.
type Admission struct {
	breaker.Permit
	Probe   string            // names the fleet's slot that the call holds, if it is a probe
	Changes [4]breaker.Change // of the local breaker, on the way to the answer
	Down    error             // why the breaker is on its own for now, or its store is unwell
	Notice  error             // as in a Turn
}
