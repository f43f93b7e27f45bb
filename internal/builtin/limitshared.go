package builtin

import (
	"context"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/event"
)

// Shared implements Sharer.
func (g *limitGate) Shared(store Store, _ driver.Gate) driver.Gate {
	shared := *g
	shared.turns = &sharedTurns{g, store, store.Limiter(g.site.Step.Shared)}
	return &shared
}

type sharedTurns struct {
	gate    *limitGate
	store   Store
	limiter driver.Limiter
}

func (s *sharedTurns) reserve(ctx context.Context, call driver.Call, now time.Time, cost int, patience time.Duration) booking {
	turn := s.limiter.Reserve(ctx, s.reservation(call, cost, patience))
	return s.booked(ctx, now, &turn)
}

func (s *sharedTurns) reservation(call driver.Call, cost int, patience time.Duration) driver.Reservation {
	if client := clientOf(call); client != "" {
		call.Key = event.Extend(call.Key, client)
	}
	return driver.Reservation{Rate: s.gate.rate, Key: call.Key, Cost: cost, MaxWait: patience}
}

func (s *sharedTurns) booked(ctx context.Context, now time.Time, turn *driver.Turn) booking {
	b := booking{Decision: turn.Decision, cancel: turn.Cancel, took: s.gate.site.World.Now().Sub(now)}
	if asked := turn.OK || ctx.Err() == nil; asked {
		b.notice = s.store.notice(s.gate.site.Step, turn.Down, turn.Notice)
	}
	if turn.Overflow {
		b.notice = both(b.notice, reportOverflow)
	}
	return b
}

func (*sharedTurns) atRest(time.Time) bool { return true }
