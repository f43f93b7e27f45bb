package reboundredis

import (
	"time"

	"github.com/rebound-go/rebound/ratelimit"
)

// generation is how many keys are remembered before the least recent are forgotten.
const generation = 50_000

// A usage is what this replica knows of one key. The limiter's lock guards it.
type usage struct {
	account         // as of the latest call
	usedAt, notedAt time.Time
	vacant          []vacancy

	// These come from the server's latest statement.
	replicas          headcount
	known             reading
	knownRate         ratelimit.Config
	askedAt, learntAt time.Time
	refilledAt        int64 // when a bucket was last found to have been full, on the server's clock

	corrections corrections

	// These are nil unless calls have been decided without the server.
	share  *share
	ledger *ledger
}

// usageOf finds or makes a key's usage. The caller holds the lock.
func (l *limiter) usageOf(id stateID) *usage {
	u := l.recent[id]
	if u != nil {
		return u
	}
	u = l.older[id]
	if u == nil {
		u = &usage{}
	}
	if len(l.recent) >= generation {
		l.older, l.recent = l.recent, map[stateID]*usage{}
	}
	l.recent[id] = u
	return u
}

// prepare adds to a request what the server must hear of its key. The caller holds the lock.
func (l *limiter) prepare(r *request, u *usage, now time.Time) {
	r.known, r.corrections = u.known, u.dueCorrections(now)
	if u.ledger != nil {
		r.charge = u.ledger.due(now)
	}
	if (r.cost > 0 || r.charge != nil) && now.Sub(u.notedAt) >= noteEvery {
		r.note, u.notedAt = true, now
	}
}

// learn takes in the server's statement on a key. The caller holds the lock.
func (l *limiter) learn(u *usage, rate ratelimit.Config, s *statement) {
	u.dropCorrections(func(fix correction) bool { return fix.number <= s.corrected })
	defer func() {
		if u.ledger == nil && u.corrections.last() == 0 {
			delete(l.owing, u)
		}
	}()
	if s.sent.Before(u.askedAt) || s.reading == u.known { // callers wake in any order
		return
	}
	if isBucket(rate) && u.known.at+u.known.last < s.at {
		u.refilledAt = u.known.at + u.known.last
	}
	u.known, u.knownRate, u.askedAt, u.learntAt = s.reading, rate, s.sent, s.received
	u.replicas.observe(s.replicas, s.received)
	l.members.observe(max(s.members, s.replicas), s.received) // a release that takes no census shows only in its keys
	l.health.observe(s.condition)
	if s.lost {
		l.health.noteLoss(s.received)
	}
	if s.charged != nil && u.ledger != nil && s.charged.id == u.ledger.id && s.charged.total() == u.ledger.total() {
		u.ledger = nil
	}
	if l.down == nil && u.ledger == nil { // until then, the statement may lack what was granted alone
		u.share = nil
	}
}
