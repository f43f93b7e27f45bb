package builtin

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/ratelimit"
)

// ForServer implements ClientKeeper. A store keeps clients apart by itself.
func (g *limitGate) ForServer(previous driver.Gate) driver.Gate {
	served := *g
	if !LimitOf(g.site.Step).MaxWaitGiven {
		served.maxWait = 0
	}
	own, local := g.turns.(ownTurns)
	if !local {
		return &served
	}
	var clients *clientTurns
	if old, ok := previous.(*limitGate); ok {
		clients, _ = old.turns.(*clientTurns)
	}
	if clients == nil {
		clients = &clientTurns{pooled: own}
		clients.each, _ = ratelimit.NewKeyed(g.rate)
	}
	clients.configure(func(rate *ratelimit.Config) {
		room := rate.MaxKeys
		*rate = g.rate
		rate.MaxKeys = room
	})
	served.turns = clients
	return &served
}

// clientTurns is a limiter for each of a server's clients.
type clientTurns struct {
	pooled ownTurns
	each   *ratelimit.Keyed
	room   atomic.Int64 // the most clients that any holder of the policy has asked for

	mu   sync.Mutex
	rate ratelimit.Config
}

func (c *clientTurns) configure(change func(*ratelimit.Config)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.rate)
	_ = c.each.Update(c.pooled.world.Now(), c.rate)
	c.room.Store(int64(c.rate.MaxKeys))
}

func (c *clientTurns) reserve(ctx context.Context, call driver.Call, now time.Time, cost int, patience time.Duration) booking {
	if clientOf(call) == "" {
		return c.pooled.reserve(ctx, call, now, cost, patience)
	}
	c.makeRoom(call.MaxKeys)
	return c.booked(c.each.Reserve(call.Server.Client, now, cost, patience))
}

func (c *clientTurns) makeRoom(room int) {
	if int64(room) > c.room.Load() {
		c.configure(func(rate *ratelimit.Config) { rate.MaxKeys = max(rate.MaxKeys, room) })
	}
}

func (c *clientTurns) booked(d ratelimit.Decision) (b booking) {
	if b.Decision = d; d.Delay > 0 {
		b.cancel = func() { c.each.Cancel(c.pooled.world.Now(), d) }
	}
	if b.Overflow {
		b.notice = reportOverflow
	}
	return b
}

func (c *clientTurns) atRest(now time.Time) bool { return c.pooled.atRest(now) && c.each.Full(now) }

func reportOverflow(report func(driver.Event)) { report(driver.Event{Kind: event.KeyOverflow}) }
