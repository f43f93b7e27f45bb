package rebound

import (
	"context"
	"time"

	"github.com/rebound-go/rebound/breaker"
)

// EventKind says what an Event reports.
type EventKind uint8

// The kinds of event, with the fields that each sets.
const (
	EventAttempt       EventKind = iota + 1 // an attempt ended: Attempt, Duration, and Err if it failed
	EventRetry                              // a wait is about to start: Attempt, Err, Delay
	EventGiveUp                             // RETRY gave up: Attempt, Reason, and the call's Err
	EventTimeout                            // TIMEOUT or DEADLINE struck: Attempt, Err, and the limit as Duration
	EventRefusal                            // a step refused an attempt: Attempt, Err
	EventBreakerChange                      // From, To
	EventHedge                              // a further attempt is starting: Attempt, and as Delay the time since the first
	EventFallback                           // a fallback is about to run: Err
	EventUpdate                             // the definition changed: Line
	EventKeyOverflow                        // a key found no room; at most one a minute
	EventCall                               // the call ended, before any fallback: Attempt, Duration, and Err and Reason if it failed
	EventStoreDown                          // a shared step is deciding without its store, or the store is unwell: Err, and the step as Line
	EventStoreUp                            // it has its store back: Line
)

var eventNames = [...]string{
	"unknown", "attempt", "retry", "give-up", "timeout", "refusal", "breaker-change", "hedge", "fallback", "update", "key-overflow", "call",
	"store-down", "store-up",
}

func (k EventKind) String() string {
	if int(k) >= len(eventNames) {
		k = 0
	}
	return eventNames[k]
}

// An Event is something that a policy did.
type Event struct {
	Kind   EventKind
	Policy string // from WithName
	Key    Key

	Attempt  int // from 1
	Err      error
	Delay    time.Duration
	Duration time.Duration
	Reason   Reason
	From, To breaker.State
	Line     string

	// Set for HTTP requests. For gRPC, Method is the full method and Host the target,
	// and for a tool call Method is the tool. Path is empty unless the transport was asked for it.
	Method, Host, Path string
	Status             int
}

// emit reports an event of this call.
func (c *call) emit(ctx context.Context, event Event) {
	if c.opts.observers != nil || c.opts.onRetry != nil && event.Kind == EventRetry {
		c.opts.emit(ctx, c.describe(event))
	}
}

func (c *call) describe(event Event) Event {
	event.Key = c.key
	if c.guest.Adapter != nil {
		target := c.guest.Target(c.guest.request)
		event.Method, event.Host, event.Path = target.Method, target.Host, target.Path
	}
	return event
}

func (o *options) emit(ctx context.Context, event Event) {
	event.Policy = o.name
	if event.Kind == EventRetry {
		for _, hook := range o.onRetry {
			hook(event)
		}
	}
	for _, observe := range o.observers {
		observe(ctx, event)
	}
}
