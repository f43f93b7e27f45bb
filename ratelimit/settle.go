package ratelimit

import "sort"

// slidingLeeway is the part of its limit by which a debt may overfill a sliding window, and not go into the next.
const slidingLeeway = 20

// A part is so much of a charge as was counted at one time.
type part struct {
	n         int64
	at, until int64 // its turn, and when it stops counting at the latest
	number    uint64
	tab       *tab
	rate      Config
}

// newPart describes calls that have just been counted.
func (r *rule) newPart(a *account, turn, n int64) part {
	t := tabOf(a)
	t.parts, t.left = t.parts+1, a.ns
	p := part{n: n, at: turn, until: a.ns, number: t.parts, tab: t, rate: r.Config}
	switch r.Algorithm {
	case FixedWindow:
		p.until = r.windowOf(turn) + r.per
	case SlidingWindow:
		p.until = turn + r.per
	case TokenBucket, LeakyBucket:
	}
	return p
}

// owe counts calls that have been made already, and appends their parts. What a window has no room
// for goes into the following ones.
func (r *rule) owe(a *account, now, n int64, parts []part) []part {
	// A window is often full, and calls cannot go ahead of a debt in the future, even once refunds have made room.
	if r.Algorithm == SlidingWindow && r.used(a, now)+n <= r.limit+r.limit/slidingLeeway {
		turn := max(now, a.log.latest())
		a.log.add(turn, n)
		return append(parts, r.newPart(a, turn, n))
	}
	for n = r.withinHorizon(n); n > 0; {
		piece := n
		if r.Algorithm >= FixedWindow {
			piece = min(n, r.room(a, now))
		}
		turn, next := r.turn(a, now, piece)
		if turn-now > horizon {
			break
		}
		if a.state = next; r.Algorithm == SlidingWindow {
			a.log.add(turn, piece)
		}
		parts = append(parts, r.newPart(a, turn, piece))
		n -= piece
	}
	return parts
}

// room returns what is left of a window, or the whole of the next if nothing is.
func (r *rule) room(a *account, now int64) int64 { return r.limit - r.used(a, now)%r.limit }

// refund gives back so much of n calls of a part as still counts, and returns how many that is.
func (r *rule) refund(a *account, now int64, p *part, n int64) int64 {
	updated := p.tab != tabOf(a)
	if updated {
		n = r.carried(now, p, n)
	}
	switch {
	case n == 0:
		return 0
	case r.Algorithm <= LeakyBucket:
		return r.refundBucket(a, now, p, n)
	case now >= p.until:
		return 0
	case r.Algorithm == SlidingWindow:
		a.log.expire(now - r.per)
		return a.log.refund(p.at, n)
	default:
		return r.refundFixed(a, now, p, n)
	}
}

// carried returns what n calls of a part have become in an account that is not the one that was charged.
func (r *rule) carried(now int64, p *part, n int64) int64 {
	if p.rate == r.Config || now >= p.until { // under the same settings, the key was forgotten when it was full again
		return 0
	}
	old, _ := p.rate.rule()
	whole, since := p.n, p.tab.carriedAt
	if old.Algorithm <= LeakyBucket {
		n = min(n, old.owed(state{ns: p.until}, now))
	}
	if old.Algorithm != LeakyBucket { // whose queue is carried over call for call
		n, whole = min(n, old.size())*r.size()/old.size(), min(whole, old.size())*r.size()/old.size()
	}
	// The new settings may have let it go sooner than the old would have. A refund would then come off other calls.
	if r.Algorithm <= LeakyBucket {
		return min(n, max(whole-r.owed(state{ns: now}, since), 0))
	}
	if old.Algorithm == SlidingWindow && r.Algorithm == SlidingWindow { // whose calls keep their times
		since = p.at
	}
	if r.Algorithm == FixedWindow {
		since = r.windowOf(since)
	}
	if now >= since+r.per {
		return 0
	}
	return n
}

func (r *rule) refundBucket(a *account, now int64, p *part, n int64) int64 {
	back, most := r.cost(r.withinHorizon(n)), max(a.ns-now, 0)
	if p.tab == tabOf(a) {
		most = p.tab.takeBack(p.number, back.ns)
	}
	if back.ns > most {
		back, n = instant{ns: most}, r.owed(state{ns: most}, 0)
	}
	a.ns, a.part = a.ns-back.ns, a.part-back.part
	if a.part < 0 {
		a.ns, a.part = a.ns-1, a.part+r.limit
	}
	return n
}

func (r *rule) refundFixed(a *account, now int64, p *part, n int64) int64 {
	// The state cannot say that this window has room while turns are reserved in a later one.
	if p.at < r.windowOf(now) || a.waiting(now) && r.windowOf(p.at) < a.ns {
		return 0
	}
	used := r.used(a, now)
	left := max(used-n, 0)
	full := max(left-1, 0) / r.limit
	a.state = state{r.windowOf(now) + full*r.per, left - full*r.limit}
	return used - left
}

// refund takes up to n calls from the first entry that is no earlier than the time, and returns how many.
func (l *callLog) refund(at, n int64) int64 {
	from := sort.Search(len(l.entries), func(i int) bool { return l.entries[i].at >= at })
	if from == len(l.entries) {
		return 0
	}
	n = min(n, l.countAt(from))
	for i := from; i < len(l.entries); i++ {
		l.entries[i].total -= n
	}
	for len(l.entries) > 0 && l.countAt(len(l.entries)-1) == 0 {
		l.entries = l.entries[:len(l.entries)-1]
	}
	return n
}

func (l *callLog) latest() int64 {
	if len(l.entries) == 0 {
		return 0
	}
	return l.entries[len(l.entries)-1].at
}

func (l *callLog) countAt(i int) int64 {
	if i == 0 {
		return l.entries[0].total - l.expired
	}
	return l.entries[i].total - l.entries[i-1].total
}
