package builtin

import (
	"context"
	"errors"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/ratelimit"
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
	if server := call.Server; server != nil && !server.Pooled && server.Client != "" {
		call.Key = event.Extend(call.Key, server.Client)
	}
	turn := s.limiter.Reserve(ctx, driver.Reservation{Rate: s.gate.rate, Key: call.Key, Cost: cost, MaxWait: patience})
	b := booking{Decision: turn.Decision, cancel: turn.Cancel, took: s.gate.site.World.Now().Sub(now)}
	if asked := (turn.OK || ctx.Err() == nil) && !errors.Is(turn.Err, ratelimit.ErrTooLarge); asked {
		b.notice = s.store.notice(s.gate.site.Step, turn.Down, turn.Notice)
	}
	if turn.Overflow {
		b.notice = both(b.notice, reportOverflow)
	}
	return b
}

func (*sharedTurns) atRest(time.Time) bool { return true }
