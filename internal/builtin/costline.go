package builtin

import (
	"context"
	"iter"
	"time"

	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/ratelimit"
)

const (
	// lookEvery is how often the first in a line looks again unbidden, for an update or another process's refund.
	lookEvery = 250 * time.Millisecond
	// together is how much of a store's rate the front of a line asks for at once, so that round trips do not bound the rate.
	together = 50 * time.Millisecond
	// slip is how much later than it was quoted a store's turn must become to show that other processes are taking turns.
	slip = 50 * time.Millisecond
)

// A lineKey tells apart the limiters behind one gate.
type lineKey struct{ key, client string }

// A line is the calls that wait at one limiter. Their turns depend on costs that are still to be settled, so they book
// none. The first of them asks when its turn should have come, and whenever a charge is corrected.
type line struct {
	queue     // of estimates; each waiter's owner is its payer
	counter   // the latest arrival's, and so with the latest settings
	quote     quote
	contested bool // other processes would overtake the first for ever, so it books its turn
	sweptAt   time.Time
}

// A quote is when a cost was last said to have its turn.
type quote struct {
	due  time.Time
	cost int
}

// queue has the call wait in its line until it has a turn or is refused. The caller holds the lock.
func (a *payer) queue(ctx context.Context) {
	p := a.purse
	l := p.lines[a.line]
	if l == nil {
		l = &line{}
	}
	l.counter = a.counter
	if !a.makeRoom(l, p.world.Now()) {
		return
	}
	w := l.add(a.rank, a.estimate)
	w.owner = a
	p.lines[a.line] = l
	defer a.leaveLine(l, w)
	for ctx.Err() == nil && w.place != nil {
		now := p.world.Now()
		sleep := a.latest.Sub(now)
		if l.first() == w || a.called || a.turn.OK {
			sleep = a.advance(ctx, l, w, now)
		}
		if sleep <= 0 {
			break
		}
		a.waited = true
		p.mu.Unlock()
		_ = p.world.Wait(ctx, sleep, w.signal)
		p.mu.Lock()
	}
	a.waited = a.waited || ctx.Err() != nil // so that the refusal says why
	if now := p.world.Now(); !a.turn.OK && (w.place == nil || !a.due.After(now)) {
		a.due = a.earliest(l, now)
	}
}

// makeRoom reports whether the call's turn may come in time. It sheds repeats of the same priority to that end.
func (a *payer) makeRoom(l *line, now time.Time) bool {
	for l.ahead(a.rank) > 0 && !a.hopeful(now) {
		if a.due = a.earliest(l, now); !a.due.After(a.latest) && a.latest.After(now) {
			break
		}
		repeat := l.weakest(a.rank, a.rank.level())
		if repeat == nil || !a.latest.After(now) || l.earliest(now, 0, a.purse.price(a.charge)).After(a.latest) {
			return false
		}
		l.shed(a.purse.world, repeat)
	}
	return true
}

// earliest is the line's for a newcomer. Those ahead may be calls whose estimates are not scaled, so they are only scaled down.
func (a *payer) earliest(l *line, now time.Time) time.Time {
	ahead := l.ahead(a.rank)
	if a.line.client == "" {
		ahead = int(float64(ahead) * min(a.purse.scale(), 1))
	}
	return l.earliest(now, ahead, a.purse.price(a.charge))
}

// earliest returns the soonest that a cost could have its turn behind others, if nothing more is refunded.
func (l *line) earliest(now time.Time, ahead, cost int) time.Time {
	rate, known := l.gate.rate, now.Add(l.till.delay(l.call, now, ahead, cost))
	if !l.shared() || l.quote.due.IsZero() || ahead == 0 {
		return known
	}
	var behind int // what must be earned after the quoted turn
	switch rate.Algorithm {
	case ratelimit.TokenBucket:
		behind = max(ahead+cost-l.quote.cost, 0)
	case ratelimit.LeakyBucket:
		behind = ahead
	case ratelimit.FixedWindow, ratelimit.SlidingWindow:
		behind = (ahead + cost - 1) / rate.Limit * rate.Limit
	}
	return l.quote.due.Add(timeFor(rate, behind))
}

// advance is what a call does at the front of the line. It returns how long to sleep, or zero if the call is to leave the line.
func (a *payer) advance(ctx context.Context, l *line, w *waiter, now time.Time) time.Duration {
	p := a.purse
	first := l.first() == w
	a.called = false
	if !a.turn.OK {
		within, quoted, cost := lead, l.quote, min(p.price(a.charge), l.gate.rate.Burst)
		if first && l.contested {
			within = seam.Forever
		}
		if a.ask(ctx, l.counter, now, cost, within); a.answered() && !a.turn.OK {
			return 0
		}
		if first {
			slipped := l.quote == quoted && quoted.cost == cost && a.quoted && a.soonest().Sub(quoted.due) > slip
			l.contested = l.contested || l.shared() && slipped
			l.quote, a.quoted = quote{a.due, cost}, true
		}
		now = p.world.Now()
	}
	sleep := a.due.Sub(now) - lead
	switch {
	case a.turn.OK && sleep <= 0:
		return 0
	case a.turn.OK:
	case !a.soonest().After(a.latest):
		sleep = min(max(sleep, time.Millisecond), a.latest.Sub(now))
	case p.mayRefund(a.gate, now):
		sleep = a.latest.Sub(now)
	default:
		return 0
	}
	l.sweep(p, now)
	return min(sleep, lookEvery)
}

// sweep refuses the calls whose turns have moved too far off, through a debt or callers of higher priority.
func (l *line) sweep(p *purse, now time.Time) {
	if now.Sub(l.sweptAt) < lookEvery || p.mayRefund(l.gate, now) {
		return
	}
	l.sweptAt = now
	ahead := 0
	for w := range l.inOrder() {
		a := w.owner.(*payer)
		cost := p.price(a.charge)
		if ahead > 0 && l.earliest(now, ahead, cost).After(a.latest) {
			l.shed(p.world, w)
		} else {
			ahead += cost
		}
	}
}

func (l *line) shed(world *seam.World, w *waiter) {
	l.remove(w)
	world.Notify(w.signal)
}

// leaveLine wakes those who are then at the front.
func (a *payer) leaveLine(l *line, w *waiter) {
	p := a.purse
	if l.first() == w && !a.turn.OK {
		l.quote = quote{}
	}
	if l.remove(w); l.length == 0 {
		if p.lines[a.line] == l {
			delete(p.lines, a.line)
		}
		return
	}
	p.world.Notify(l.first().signal)
	if !a.turn.OK || !l.shared() {
		return
	}
	cost := 0
	for next := range l.inOrder() {
		other := next.owner.(*payer)
		if cost += p.price(other.charge); timeFor(l.gate.rate, cost) > together {
			break
		}
		other.called = true
		p.world.Notify(next.signal)
	}
}

// inOrder yields the waiters as they would be served. The one that it has yielded may be removed.
func (l *line) inOrder() iter.Seq[*waiter] {
	return func(yield func(*waiter) bool) {
		for level := ranks - 2; level >= 0; level -= 2 {
			this, other := l.lines[level].Front(), l.lines[level+1].Front()
			for this != nil || other != nil {
				if this == nil || other != nil && other.Value.(*waiter).number < this.Value.(*waiter).number {
					this, other = other, this
				}
				w := this.Value.(*waiter)
				if this = this.Next(); !yield(w) {
					return
				}
			}
		}
	}
}
