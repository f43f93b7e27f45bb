package engine

import (
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/event"
)

// A Store is a driver.Store with the code that ties steps to it, which is linked on demand.
type Store interface {
	// share has a node's calls pass through the store.
	share(n *node)
	breakerState(name, key string, now time.Time) breaker.State
}

// UseStore returns the Store for Options. Those of the same driver.Store are equal.
func UseStore(s driver.Store) Store {
	if s == nil {
		return nil
	}
	return store{s}
}

type store struct{ driver driver.Store }

func (s store) share(n *node) {
	n.shared = n.local.(builtin.Sharer).Shared(builtin.Store{Store: s.driver, Down: &n.identity.storeDown}, n.shared)
	n.gate, n.keyPath = n.shared, event.PathOf
}

func (s store) breakerState(name, key string, now time.Time) breaker.State {
	return s.driver.Breakers(name).State(key, now)
}
