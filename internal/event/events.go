// Package event holds what a policy reports, and the keys that name its state. Package
// rebound exports and documents them.
package event

import (
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/fault"
)

// Kind says what an Event reports.
type Kind uint8

// The kinds of event.
const (
	Attempt Kind = iota + 1
	Retry
	GiveUp
	Timeout
	Refusal
	BreakerChange
	Hedge
	Fallback
	Update
	KeyOverflow
	Call
	StoreDown
	StoreUp
	Wait
	Fault
)

var names = [...]string{
	"unknown", "attempt", "retry", "give-up", "timeout", "refusal", "breaker-change", "hedge", "fallback", "update", "key-overflow", "call",
	"store-down", "store-up", "wait", "fault",
}

func (k Kind) String() string {
	if int(k) >= len(names) {
		k = 0
	}
	return names[k]
}

// An Event is something that a policy did.
type Event struct {
	Kind   Kind
	Policy string // from WithName
	Key    Key

	Attempt  int // from 1
	Err      error
	Delay    time.Duration
	Duration time.Duration
	Reason   fault.Reason
	From, To breaker.State
	Shadow   bool // it is what a shadowed step would have done
	Injected bool // a FAULT brought it about
	Line     string

	// Set for HTTP requests. For gRPC, Method is the full method and Host the target,
	// and for a tool call Method is the tool. Path is empty unless the transport was asked for it.
	Method, Host, Path string
	Status             int
}
