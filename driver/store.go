package driver

import (
	"context"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/ratelimit"
)

// A Store holds the state of the steps that have a shared name, for many processes. Its own
// methods must not block. A key is a path from Policy.For, and may hold secrets.
type Store interface {
	Limiter(name string) Limiter
	Breakers(name string) Breakers
}

// A Limiter is one shared rate for each key.
type Limiter interface {
	// Reserve is ratelimit.Keyed's. It returns early, with a refusal, if ctx ends.
	Reserve(ctx context.Context, r Reservation) Turn
}

// A Settler is a Limiter whose charges rebound.Settle can correct. Any other keeps each estimate.
type Settler interface {
	// Charge is Reserve for a cost that is an estimate. With a turn it returns a function that sets the true cost, as
	// ratelimit.Charge's Settle does. That must not block, and may be called again with another cost.
	//
	// A call that has to wait asks again and again, with a short MaxWait, for as long as the refusal's Err
	// matches ratelimit.ErrLimited.
	Charge(ctx context.Context, r Reservation) (turn Turn, settle func(actual int))
}

// A Reservation asks for a turn.
type Reservation struct {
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

// Breakers are one shared breaker for each key. Their methods must not block.
type Breakers interface {
	// Join ties a key's own breaker to the fleet's, at the key's first call.
	Join(key string, local *breaker.Breaker) Circuit
	// State is what is known of the fleet's breaker for a key that has not joined. It changes nothing.
	State(key string, now time.Time) breaker.State
}

// A Circuit is a local breaker that opens and closes with the fleet's.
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
