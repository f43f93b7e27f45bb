package rebound

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/internal/fleet"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/ratelimit"
)

// WithCost returns a context whose calls count as n against each LIMIT that they
// meet, in place of 1: the tokens of an LLM request, say. A cost that is more than
// a limit's burst is refused.
func WithCost(ctx context.Context, n int) context.Context {
	return context.WithValue(ctx, costKey{}, n)
}

type costKey struct{}

// A limiter is the state of one LIMIT step under one key.
type limiter struct {
	*ratelimit.Limiter

	mu     sync.Mutex
	cfg    ratelimit.Config
	byPeer atomic.Pointer[ratelimit.Keyed] // a server's clients, once there are any
}

// configure applies a step's settings. Package spec has checked them.
func (l *limiter) configure(cfg ratelimit.Config, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cfg = cfg; l.Limiter == nil {
		l.Limiter, _ = ratelimit.New(cfg)
		return
	}
	_ = l.Update(now, cfg)
	if peers := l.byPeer.Load(); peers != nil {
		_ = peers.Update(now, cfg)
	}
}

func (l *limiter) peers() *ratelimit.Keyed {
	if l.byPeer.Load() == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		peers, _ := ratelimit.NewKeyed(l.cfg)
		l.byPeer.CompareAndSwap(nil, peers)
	}
	return l.byPeer.Load()
}

func (l *limiter) full(now time.Time) bool {
	peers := l.byPeer.Load()
	return l.Full(now) && (peers == nil || peers.Full(now))
}

// awaitTurn is the LIMIT step. It reports whether the call may go on.
func (c *call) awaitTurn(ctx context.Context, s *step) bool {
	world, server := &c.opts.world, c.guest.mode.Server
	now, queued, patience, cost := world.Now(), c.queued, s.MaxWait, 1
	if n, ok := ctx.Value(costKey{}).(int); ok {
		cost = n
	}
	if server != nil && !s.MaxWaitGiven {
		patience = 0
	}
	if at, ok := ctx.Deadline(); ok {
		patience = min(patience, at.Sub(now)-1)
	}
	var d fleet.Turn
	byPeer := server != nil && server.Peer != ""
	switch {
	case s.remote != nil && byPeer:
		d = c.reserveShared(ctx, s, c.key.child(server.Peer), now, cost, patience)
	case s.remote != nil:
		d = c.reserveShared(ctx, s, c.key, now, cost, patience)
	case byPeer:
		d.Decision = s.limiter.peers().Reserve(server.Peer, now, cost, patience)
	default:
		d.Decision = s.limiter.Reserve(now, cost, patience)
	}
	if d.Overflow && c.family.overflowed(now) {
		c.emit(ctx, Event{Kind: EventKeyOverflow})
	}
	switch {
	case d.OK && d.Delay == 0:
		return true
	case d.OK:
	case d.RetryAfter == 0:
		return c.refuse(ctx, s, &RejectedError{Err: ErrRateLimited, hopeless: d.Err})
	default:
		return c.refuse(ctx, s, &RejectedError{Err: ErrRateLimited, RetryAt: now.Add(c.queued - queued + d.RetryAfter)})
	}
	if c.queue(ctx, d.Delay, nil) {
		return true
	}
	switch {
	case s.remote != nil:
		d.Cancel()
	case byPeer:
		s.limiter.peers().Cancel(world.Now(), d.Decision)
	default:
		s.limiter.Cancel(world.Now(), d.Decision)
	}
	return c.refuse(ctx, s, &RejectedError{Err: ErrRateLimited, RetryAt: now.Add(d.Delay)})
}

// queue waits in a step's queue, and reports whether the context is still live.
func (c *call) queue(ctx context.Context, d time.Duration, signal seam.Signal) bool {
	began := c.opts.world.Now()
	err := c.opts.world.Wait(ctx, d, signal)
	c.queued += c.opts.world.Now().Sub(began)
	if err != nil {
		c.ended, c.interrupted = err, true
	}
	return err == nil
}
