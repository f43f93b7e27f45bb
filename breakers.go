package rebound

import (
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
)

// A BreakerStatus is the state of one CB step under one key.
type BreakerStatus struct {
	Key   Key // it prints as in events, but Path cuts any name to 128 bytes
	Index int // which of the policy's CB steps, from 0
	State breaker.State
}

// BreakerState returns the state of the policy's breaker, under its own key. Of several CB
// steps, or a server's clients, it gives the one that admits least, and with none, Closed. A key that has had no calls of
// its own, as the policy of an HTTP client has not, gives the worst state beneath it.
func (p *Policy) BreakerState() breaker.State { return p.engine().BreakerState() }

// Breakers lists the breakers under the policy's key and every key beneath it,
// in no particular order.
func (p *Policy) Breakers() []BreakerStatus {
	var list []BreakerStatus
	p.engine().EachBreaker(func(key Key, index int, state breaker.State) {
		list = append(list, BreakerStatus{key, index, state})
	})
	return list
}

// ForceOpen makes the policy's breakers refuse every call, under its key and
// every key beneath it, present and future, until ResetBreaker. It acts through
// CB steps: a policy that has none refuses nothing.
func (p *Policy) ForceOpen() { p.engine().Force(breaker.ForcedOpen) }

// ForceClosed is like ForceOpen, but admits every call.
func (p *Policy) ForceClosed() { p.engine().Force(breaker.ForcedClosed) }

// ResetBreaker closes the policy's breakers, under its key and every key beneath
// it, forgets what they counted, and ends any forcing but that of the key force. A shared breaker closes
// in the whole fleet, whereas forcing acts on this process alone.
func (p *Policy) ResetBreaker() { p.engine().Force(breaker.Closed) }

// A Snapshot is the state of a policy's breakers, limiters, bulkheads and budgets under one key.
type Snapshot = driver.Snapshot

// Snapshot returns the state under the policy's key, and then under every key beneath it. Reading changes nothing, and holds up no call for long.
func (p *Policy) Snapshot() []Snapshot { return p.engine().Snapshot() }
