// Package ratelimit has four rate limiters behind one type: token bucket, leaky
// bucket, fixed window and exact sliding window.
//
// A [Limiter] is one rate, and a [Keyed] is one rate for each key, in bounded
// memory. Neither starts a goroutine, and time can be an argument. For a limiter
// that wraps a function, use the LIMIT step of package rebound.
package ratelimit

import (
	"context"
	"sync"
	"time"
)

// A Limiter holds calls to a rate. It is safe for concurrent use.
type Limiter struct {
	mu      sync.Mutex
	clock   clock
	account account
	rule    rule
}

// New returns a limiter that has its whole burst to give.
func New(cfg Config) (*Limiter, error) {
	r, err := cfg.rule()
	if err != nil {
		return nil, err
	}
	return &Limiter{rule: r}, nil
}

// Allow reports whether one call may go now, and counts it if so.
func (l *Limiter) Allow() bool {
	now := l.clock.now()
	l.mu.Lock()
	ok := l.rule.allow(&l.account, l.clock.advance(now))
	l.mu.Unlock()
	return ok
}

// AllowN is Allow for n calls, or one that costs n, at the given time.
func (l *Limiter) AllowN(now time.Time, n int) bool { return l.Take(now, n).OK }

// Take is AllowN with the whole answer. An n of 0 asks without taking.
func (l *Limiter) Take(now time.Time, n int) Decision { return l.Reserve(now, n, 0) }

// Reserve is Take for a caller who will wait up to maxWait. If the answer has a
// Delay, the turn is theirs: they must wait that long, or Cancel it.
func (l *Limiter) Reserve(now time.Time, n int, maxWait time.Duration) Decision {
	at := l.clock.at(now)
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.rule.take(&l.account, l.clock.advance(at), int64(n), int64(max(maxWait, 0)))
}

// Cancel gives back a reserved turn that has not yet come. Call it at most once.
func (l *Limiter) Cancel(now time.Time, d Decision) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if d.booking != nil {
		l.rule.cancel(&l.account, l.clock.advance(l.clock.at(now)), d)
	}
}

// Wait is WaitN for one call.
func (l *Limiter) Wait(ctx context.Context) error { return l.WaitN(ctx, 1) }

// WaitN blocks until n calls may go. It fails at once if the turn lies past the
// context's deadline, and gives the turn back if the context ends first.
func (l *Limiter) WaitN(ctx context.Context, n int) error {
	return wait(ctx, func(now time.Time, patience time.Duration) Decision { return l.Reserve(now, n, patience) }, l.Cancel)
}

// Full reports whether the limiter is as a new one would be.
func (l *Limiter) Full(now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.clock.first.Load() == nil || l.rule.used(&l.account, l.clock.advance(l.clock.at(now))) == 0
}

// Update changes the settings, and leaves the limiter as spent as it was, in
// proportion. Callers who are waiting keep their turns, although one that is then
// cancelled is not used again. On an error nothing changes.
func (l *Limiter) Update(now time.Time, cfg Config) error {
	next, err := cfg.rule()
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if next != l.rule && l.clock.first.Load() != nil {
		l.account = l.rule.carryOver(&l.account, l.clock.advance(l.clock.at(now)), &next)
	}
	l.rule = next
	return nil
}
