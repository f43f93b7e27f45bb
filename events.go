package rebound

import "github.com/rebound-go/rebound/internal/event"

// An Event is something that a policy did. Its Kind says which of these it sets:
//
//	Kind     EventKind
//	Policy   string // from WithName
//	Key      Key
//	Attempt  int    // from 1
//	Err      error
//	Delay    time.Duration
//	Duration time.Duration
//	Reason   Reason
//	From, To breaker.State
//	Shadow   bool   // it is what a shadowed step would have done; Line is then that step
//	Injected bool   // a FAULT brought it about
//	Line     string
//
// HTTP requests also set Method, Host and Status, and Path if the transport was asked for it. For gRPC,
// Method is the full method and Host the target, and for a tool call Method is the tool.
type Event = event.Event

// EventKind says what an Event reports.
type EventKind = event.Kind

// The kinds of event, with the fields that each sets.
const (
	EventAttempt       = event.Attempt       // an attempt ended: Attempt, Duration, and Err if it failed
	EventRetry         = event.Retry         // a wait is about to start: Attempt, Err, Delay
	EventGiveUp        = event.GiveUp        // RETRY gave up: Attempt, Reason, and the call's Err
	EventTimeout       = event.Timeout       // TIMEOUT or DEADLINE struck: Attempt, Err, and the limit as Duration
	EventRefusal       = event.Refusal       // a step refused an attempt: Attempt, Err
	EventBreakerChange = event.BreakerChange // From, To
	EventHedge         = event.Hedge         // a further attempt is starting: Attempt, and as Delay the time since the first
	EventFallback      = event.Fallback      // a fallback is about to run: Err
	EventUpdate        = event.Update        // the definition changed: Line
	EventKeyOverflow   = event.KeyOverflow   // a key found no room; at most one a minute
	EventCall          = event.Call          // the call ended, before any fallback: Attempt, Duration, and Err and Reason if it failed
	EventStoreDown     = event.StoreDown     // a shared step is deciding without its store, or the store is unwell: Err, and the step as Line
	EventStoreUp       = event.StoreUp       // it has its store back: Line
	EventWait          = event.Wait          // a shadowed step would have had the call wait: Line, and Delay if that is known
	EventFault         = event.Fault         // a FAULT is acting on an attempt: Line, and its Delay
)

// A Key is the path of keys that [Policy.For] has given a policy. A key may be a secret, so a Key prints and
// marshals as a hash. Only its method Path reveals it, outermost first.
type Key = event.Key
