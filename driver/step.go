package driver

import (
	"context"
	"slices"
	"time"

	"github.com/rebound-go/rebound/internal/event"
)

// A Gate is the state of one step under one key. A call enters it on its way in, and leaves it on its
// way out. It must be safe for concurrent use. It may also be a [Rester], an [EarlyLeaver] and a [QuotaReader].
type Gate interface {
	// Enter admits a call, perhaps after a wait, or refuses it with an error. That error reaches the caller
	// inside a rebound.RejectedError, unless it is one. A wait must end when the context does.
	Enter(ctx context.Context, call Call) (Ticket, Notice, error)
	// Leave is called exactly once for each call that was admitted, even after a panic. The failure is nil
	// for a success. The latency runs until the answer began, less any time in other steps' queues.
	//
	// If the answer stays open, or an attempt was left behind, the call leaves when that has ended.
	Leave(ticket Ticket, failure *Outcome, latency time.Duration) Notice
}

// A Call is what a gate is told of a call, besides its context.
type Call struct {
	Server  *Server // set if a server is handling it
	Key     string  // its key as a Store takes it, if the step is shared
	MaxKeys int     // how many clients the gate may keep apart
	Repeat  bool    // it is a retry or a hedge
}

// Priority is rebound.Priority.
type Priority int8

// The priorities.
const (
	Low Priority = iota - 1
	Normal
	High
	Critical
)

var priorityNames = [...]string{"low", "normal", "high", "critical"}

// String returns the name in lower case.
func (p Priority) String() string { return priorityNames[min(max(p, Low), Critical)-Low] }

// ParsePriority reads what String returns, and reports whether the text is such a name.
func ParsePriority(name string) (Priority, bool) {
	if i := slices.Index(priorityNames[:], name); i >= 0 {
		return Low + Priority(i), true
	}
	return Normal, false
}

// A Ticket is a gate's note of a call. The engine hands it back to Leave.
type Ticket struct {
	State  any
	ID     uint64
	Waited time.Duration // how long Enter kept the call, whether or not it then admitted it
}

// A Notice reports events to the observers of the call that caused them. The engine calls
// it with no lock held, and fills in what it knows of the call. Nil means that there are none.
type Notice func(report func(Event))

// Event is rebound.Event.
type Event = event.Event

// A Rester is a Gate whose state can matter while no call is inside it. Any other may be
// forgotten then, to make room for another key.
type Rester interface {
	// AtRest reports whether a new gate would do just as well.
	AtRest(now time.Time) bool
}

// An EarlyLeaver is a Gate that need not wait for an open answer to end.
type EarlyLeaver interface {
	// LeavesEarly reports whether the call is to leave as soon as its answer begins. On a server, that is while
	// the handler still runs, and only for a ticket that has an ID.
	LeavesEarly(ticket Ticket, failed bool) bool
}

// A QuotaReader is a Gate that wants to hear what answers say of the other side's quota. See [Quoter].
type QuotaReader interface {
	// ReadQuota is called before the call leaves.
	ReadQuota(ticket Ticket, quota Quota)
}

// A Step is a kind of step of your own. Give it to a policy with rebound.WithSteps, and that
// policy's lines can name it.
type Step struct {
	Name string // in capitals, such as "QUOTA"
	Keys []Key  // the first may be written bare
	// New returns the gate for one key. When an update has changed the step's arguments, previous is
	// the gate until then, whose state should carry over; calls that entered it still leave through it.
	New func(args Args, previous Gate) Gate
}

// A Key is one of a step's arguments.
type Key struct {
	Name    string
	Type    Type
	Default string // as it would be written. Only the first key may lack one, and is then required.
}

// Type is the kind of value that a key takes.
type Type uint8

// The types.
const (
	Count    Type = iota // a whole number from 0 to 1,000,000
	Duration             // such as 500ms
	Share                // such as 20%
	Name                 // letters, digits, hyphens, underscores and points
)

// Args are the values of a step's keys, with the defaults applied. Each method panics if
// the step has no such key.
type Args interface {
	Count(key string) int
	Duration(key string) time.Duration
	Share(key string) float64 // from 0 to 1
	Name(key string) string
}
