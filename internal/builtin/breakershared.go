package builtin

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
)

// Shared implements Sharer.
func (g *breakerGate) Shared(store Store, previous driver.Gate) driver.Gate {
	name := g.site.Step.Shared
	if old, ok := previous.(*sharedBreaker); ok && old.site.Step.Shared == name {
		return &sharedBreaker{g, store, old.link}
	}
	return &sharedBreaker{g, store, &fleetLink{fleet: store.Breakers(name)}}
}

// A sharedBreaker is a key's breaker that opens and closes with the fleet's.
type sharedBreaker struct {
	*breakerGate
	store Store
	link  *fleetLink
}

// A fleetLink joins the fleet at the key's first call, since only a call has the whole of a long key.
type fleetLink struct {
	fleet   driver.Breakers
	join    sync.Once
	joined  atomic.Bool
	circuit driver.Circuit
}

func (s *sharedBreaker) Enter(ctx context.Context, call driver.Call) (driver.Ticket, driver.Notice, error) {
	s.link.join.Do(func() {
		s.link.circuit = s.link.fleet.Join(call.Key, s.local.breaker)
		s.link.joined.Store(true)
	})
	began := s.site.World.Mark()
	admission := s.link.circuit.Allow(ctx, *s.cfg)
	var notice driver.Notice
	for _, change := range admission.Changes {
		notice = both(notice, s.local.changes.notice(change, s.site.Step))
	}
	notice = both(notice, s.store.notice(s.site.Step, admission.Down, admission.Notice))
	ticket := driver.Ticket{State: &admission, ID: admission.ID, Waited: s.site.World.Since(began)}
	return ticket, notice, s.local.refusalOf(admission.Permit)
}

func (s *sharedBreaker) Leave(ticket driver.Ticket, failure *driver.Outcome, latency time.Duration) driver.Notice {
	return s.local.changes.notice(s.link.circuit.Record(*ticket.State.(*driver.Admission), *s.cfg, countsAs(failure), latency), s.site.Step)
}

func (s *sharedBreaker) State(key string, now time.Time) breaker.State {
	switch own := s.local.breaker.State(now); {
	case s.link.joined.Load():
		return s.link.circuit.State(now)
	case own != breaker.Closed:
		return own
	}
	return s.link.fleet.State(key, now)
}

func (s *sharedBreaker) Force(to breaker.State) driver.Notice {
	if to == breaker.Closed && s.link.joined.Load() {
		s.link.circuit.Reset()
	}
	return s.breakerGate.Force(to)
}

// ForServer implements ClientKeeper.
func (s *sharedBreaker) ForServer(previous driver.Gate) driver.Gate {
	return s.keepClients(s, previous)
}
