package driver

import (
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/event"
)

// A Snapshot is the state of a policy's steps under one key, at one moment. Each list is in the order of the policy's line.
type Snapshot struct {
	// Key prints and marshals as a hash, since it may be a secret. Host is its last name, if an adapter has said that this is a host.
	Key  event.Key
	Host string
	// Overflow is set for the one state that keys share when there is no room for their own.
	Overflow bool
	// State is what Policy.BreakerState gives for the key, and Forced what ForceOpen or ForceClosed has set for it, or else Closed.
	State, Forced breaker.State

	Breakers  []BreakerSnapshot
	Limiters  []LimiterSnapshot
	Bulkheads []BulkheadSnapshot
	Budgets   []BudgetSnapshot
}

// A BreakerSnapshot is the state of a CB.
type BreakerSnapshot struct {
	Step   string // as in the line
	Shadow bool
	// State is, on a server, the worst among its own and its clients'.
	State           breaker.State
	Calls, Failures int       // in its window
	ReopensAt       time.Time // when it admits probes; zero unless it is open
	RefusedClients  int       // on a server, those whose own breakers are not closed
}

// A LimiterSnapshot is the state of a LIMIT.
type LimiterSnapshot struct {
	Step   string
	Shadow bool
	Rate   float64 // in a second; zero while LIMIT(auto) limits nothing
	// Remaining is how much could pass at once. It is -1 if that is not one number here, as for a server's clients, a shared limit or LIMIT(auto).
	Remaining int
	Waiting   int
}

// A BulkheadSnapshot is the state of a BULKHEAD.
type BulkheadSnapshot struct {
	Step                    string
	Shadow                  bool
	Limit, Running, Waiting int
}

// A BudgetSnapshot is the state of the budget of a RETRY or a HEDGE.
type BudgetSnapshot struct {
	Step string
	Left float64 // how many it can pay for; below zero in debt
	Size int
}
