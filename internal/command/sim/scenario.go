// Package sim tests policies against an outage. It runs the real engine in virtual
// time, against a model of a server or of writers who contend for one row.
package sim

import (
	"embed"
	"strings"
	"time"

	"github.com/rebound-go/rebound/internal/spec"
)

// A Scenario is a model, and the policies to compare under it.
type Scenario struct {
	Seed     uint64
	Policies []Policy
	Expect   *Expect // nil if the file has none

	// Either Contention is set, or the rest are. Load.Patience holds for both.
	Contention *Contention
	Duration   time.Duration
	Load       Load
	Server     Server
	Guards     []Guard // to compare; nil is one run with none
	Tiers      int     // the services in a chain, of which Server is the last
	Faults     []Fault
}

// A Policy is a named list of steps.
type Policy struct {
	Name  string
	Steps spec.Policy
}

// A Rate is a count in a period. The zero value is none.
type Rate struct {
	Count int
	Per   time.Duration
}

// PerSecond returns the count in one second.
func (r Rate) PerSecond() float64 { return float64(r.Count) / r.Per.Seconds() }

// Load is the calls that the clients make, together.
type Load struct {
	Rate     Rate
	Arrivals string // even or poisson
	Clients  int
	Patience time.Duration // after which a caller leaves; none does if it is zero
}

// Server is workers who share its capacity. They serve one queue in order, unless it is Crowded.
type Server struct {
	Capacity      Rate
	Workers       int
	Service       string   // fixed, exponential or lognormal
	Sigma         float64  // of lognormal
	Latency       *Latency // takes the place of Service, if it is set
	AnyLoad       bool     // it has a Latency, and so many workers that none of its requests waits
	Queue         int      // negative is unbounded
	DropAbandoned bool
	FailureRate   float64
	Limit         Rate
	RetryAfter    bool    // a 429 says when to come back
	Crowded       bool    // every request runs at once, and they share the workers
	Crowding      float64 // how much of their time that wastes; see capacityWith
}

// capacityWith returns what the server can serve in a second, while it has so many more requests than workers.
func (s *Server) capacityWith(backlog int) float64 {
	return s.Capacity.PerSecond() / (1 + s.Crowding*float64(backlog)/float64(s.Workers))
}

// A Fault is something wrong for a while.
type Fault struct {
	Kind       string // stall, down, errors, throttle, slow or surge
	At, For    time.Duration
	Rate       float64       // of errors and throttle
	RetryAfter time.Duration // of throttle
	Factor     float64       // of slow and surge
}

func (f *Fault) end() time.Duration { return f.At + f.For }

func (f *Fault) holds(at time.Duration) bool { return at >= f.At && at < f.end() }

// faultsEnd returns when the last fault is over.
func (s *Scenario) faultsEnd() (end time.Duration) {
	for _, f := range s.Faults {
		end = max(end, f.end())
	}
	return end
}

// random reports whether the load or the server has chance in it, faults apart.
func (s *Scenario) random() bool {
	return s.Load.Arrivals == "poisson" || s.Server.Service != "fixed" || s.Server.Latency.varies() || s.Server.FailureRate > 0
}

// Contention is clients that each update one row once, by reading its version and
// then writing.
type Contention struct {
	Clients, Runs      int
	Latency, Deviation time.Duration // of each message
}

//go:embed scenarios
var builtIn embed.FS

// Names lists the built-in scenarios.
var Names = []string{"retry-storm", "thundering-herd", "throttled-api", "slow-tail", "overload", "retry-chain", "write-contention"}

// BuiltIn returns the file of a built-in scenario, whose first line says what it shows.
func BuiltIn(name string) (text []byte, ok bool) {
	text, err := builtIn.ReadFile("scenarios/" + strings.ToLower(name) + ".yaml")
	return text, err == nil
}
