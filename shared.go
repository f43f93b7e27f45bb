package rebound

import (
	"context"
	"errors"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/fleet"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/ratelimit"
)

// A Store keeps the state of the steps that have a shared name, for many processes.
// The module contrib/reboundredis has one for Redis and Valkey.
type Store interface{ fleet.Store }

// WithStore gives the policy a store. A step with a shared name needs one, whether it
// is there from the start or comes with an update.
func WithStore(store Store) Option { return func(o *options) { o.store = store } }

func needsNoStore(steps spec.Policy) error {
	for _, s := range steps {
		if s.Shared != "" {
			return errors.New("rebound: " + s.Kind.String() + "'s shared:" + s.Shared + " needs a store; give the policy one with rebound.WithStore, or remove shared")
		}
	}
	return nil
}

// A remote is the store's side of a shared step under one key.
type remote struct {
	name    string
	limiter fleet.Limiter
	circuit fleet.Circuit
}

// connect joins a step to the store, or parts it. The caller holds the lock.
func (f *family) connect(k *keyState, s *step) {
	switch {
	case s.Shared == "":
		s.remote = nil
	case s.remote != nil && s.remote.name == s.Shared:
	case s.kind == spec.Limit:
		s.remote = &remote{name: s.Shared, limiter: f.store.Limiter(s.Shared)}
	case s.circuit != nil:
		s.remote = &remote{name: s.Shared, circuit: f.store.Circuit(s.Shared, k.key.path(), s.circuit.Breaker)}
	}
}

// reserveShared asks the store for a turn. That time is not the other side's slowness.
func (c *call) reserveShared(ctx context.Context, s *step, key Key, began time.Time, cost int, patience time.Duration) fleet.Turn {
	turn := s.remote.limiter.Reserve(ctx, fleet.Request{Rate: s.Rate, Key: key.path(), Cost: cost, MaxWait: max(patience, 0)})
	c.queued += c.opts.world.Now().Sub(began)
	if err := ctx.Err(); err != nil && !turn.OK {
		c.ended, c.interrupted = err, true
	} else if !errors.Is(turn.Err, ratelimit.ErrTooLarge) {
		c.noteStore(ctx, s, turn.Down, turn.Notice)
	}
	return turn
}

// guardShared is the CB step with a shared name.
func (c *call) guardShared(ctx context.Context, s *step, inner []step, fn action) bool {
	shared := s.remote.circuit
	admission := shared.Allow(ctx, s.Breaker)
	counts, began, queued := breaker.Neither, c.opts.world.Now(), c.queued
	if admission.OK() {
		defer func() {
			took := c.opts.world.Now().Sub(began) - (c.queued - queued)
			c.announce(ctx, s.circuit, shared.Record(admission, s.Breaker, counts, took))
		}()
	}
	for _, change := range admission.Changes {
		c.announce(ctx, s.circuit, change)
	}
	c.noteStore(ctx, s, admission.Down, admission.Notice)
	if !admission.OK() {
		if c.ended = ctx.Err(); c.ended != nil {
			c.interrupted = true
		}
		return c.refuse(ctx, s, s.circuit.refusalUntil(admission.RetryAt()))
	}
	before := c.attempts
	ok := c.run(ctx, inner, fn)
	counts = c.countsAs(ok, before)
	return ok
}

// noteStore reports that a step has lost its store, or has it back. A notice is reported
// as an outage that ends at once.
func (c *call) noteStore(ctx context.Context, s *step, down, notice error) {
	if notice != nil {
		s.storeDown.Store(true)
		c.emit(ctx, Event{Kind: EventStoreDown, Line: s.String(), Err: notice})
	}
	if is := down != nil; s.storeDown.Load() != is && s.storeDown.CompareAndSwap(!is, is) {
		event := Event{Kind: EventStoreUp, Line: s.String(), Err: down}
		if is {
			event.Kind = EventStoreDown
		}
		c.emit(ctx, event)
	}
}
