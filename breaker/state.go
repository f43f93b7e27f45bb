package breaker

// State is what a breaker does with calls.
type State uint8

// The states. A breaker moves among the first three by itself, and leaves a
// forced one only when told to.
const (
	Closed       State = iota // calls pass and are counted
	Open                      // calls are refused until the wait is over
	HalfOpen                  // a few probes pass
	ForcedOpen                // every call is refused
	ForcedClosed              // every call passes and none is counted
)

var stateNames = [...]string{"closed", "open", "half-open", "forced-open", "forced-closed"}

func (s State) String() string {
	if int(s) >= len(stateNames) {
		return "unknown"
	}
	return stateNames[s]
}

// Outcome is how a call counts.
type Outcome uint8

// The outcomes.
const (
	Success Outcome = iota
	Failure
	Neither // says nothing about the other side: a cancelled call, say
)

// A Change is a move between states, returned by the method that caused it. The
// zero value means that nothing changed.
type Change struct {
	From, To State
	// Seq numbers one breaker's changes from 1, so that changes seen by
	// different goroutines can be put in order.
	Seq uint64
}

// Happened reports whether the state changed.
func (c Change) Happened() bool { return c.Seq != 0 }
