package builtin

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/spec"
)

// distinctClients is how many others must have failed before the same client's failure counts
// against the whole server again.
const distinctClients = 8

// spreadTime is how far apart two clients' failures may be, and still be one trouble. A breaker keeps failures as long.
const spreadTime = 10 * time.Minute

// evictionScan is how many clients a newcomer looks at to find one to replace.
const evictionScan = 16

// ForServer implements ClientKeeper.
func (g *breakerGate) ForServer(previous driver.Gate) driver.Gate { return g.keepClients(g, previous) }

func (g *breakerGate) keepClients(whole BreakerGate, previous driver.Gate) driver.Gate {
	old, ok := previous.(*serverBreaker)
	if !ok {
		return &serverBreaker{g, whole, &clientBreakers{}}
	}
	now := g.site.World.Now()
	old.clients.each(func(own *localBreaker) { _ = own.breaker.Update(now, *g.cfg) })
	return &serverBreaker{g, whole, old.clients}
}

// A serverBreaker keeps one client's failures from shutting out the others. Each client has a breaker of its
// own, in front of the whole server's, which hears only of failures that are spread over many clients.
type serverBreaker struct {
	*breakerGate
	whole   BreakerGate // the breakerGate, or what stands in for it
	clients *clientBreakers
}

type clientBreakers struct {
	mu      sync.Mutex
	seed    maphash.Seed
	all     map[uint64]*localBreaker // by the hash of the client's name
	failing []uint64                 // the latest clients to have failed
	lastNew time.Time                // when the last of those was added
}

// A clientTicket is a call's place in both breakers.
type clientTicket struct {
	call   driver.Call
	hash   uint64
	own    *localBreaker // nil if the client has none
	permit breaker.Permit
	whole  driver.Ticket
}

// notice reports a change of the client's own breaker, under a key beneath the call's.
func (t *clientTicket) notice(change breaker.Change, step *spec.Step) driver.Notice {
	notice := t.own.changes.notice(change, step)
	if notice == nil {
		return nil
	}
	key := event.Child(event.KeyAt(t.call.Key), t.call.Server.Client)
	return func(report func(driver.Event)) {
		notice(func(e driver.Event) {
			e.Key = key
			report(e)
		})
	}
}

func (s *serverBreaker) Enter(ctx context.Context, call driver.Call) (driver.Ticket, driver.Notice, error) {
	now, t := s.site.World.Now(), &clientTicket{call: call}
	if call.Server.Client != "" && s.local.breaker.State(now) < breaker.ForcedOpen {
		t.hash, t.own = s.clients.find(now, call, s.cfg)
	}
	var ownNotice driver.Notice
	if t.own != nil {
		var change breaker.Change
		t.permit, change = t.own.breaker.Allow(now)
		ownNotice = t.notice(change, s.site.Step)
		if !t.permit.OK() {
			return driver.Ticket{}, ownNotice, t.own.refusalOf(t.permit)
		}
	}
	ticket, notice, err := s.whole.Enter(ctx, call)
	if err != nil && t.own != nil {
		t.own.breaker.Record(now, t.permit, breaker.Neither, 0)
	}
	t.whole = ticket
	ticket.State = t
	if t.permit.IsProbe() { // so that LeavesEarly sees a probe of either breaker
		ticket.ID = t.permit.ID
	}
	return ticket, both(ownNotice, notice), err
}

var notCounted = &driver.Outcome{Trouble: driver.Ours}

func (s *serverBreaker) Leave(ticket driver.Ticket, failure *driver.Outcome, latency time.Duration) driver.Notice {
	t, now, counts := ticket.State.(*clientTicket), s.site.World.Now(), countsAs(failure)
	var notice driver.Notice
	if t.own != nil {
		notice = t.notice(t.own.breaker.Record(now, t.permit, counts, latency), s.site.Step)
	}
	slow := s.cfg.SlowCall > 0 && latency > s.cfg.SlowCall
	failed := counts == breaker.Failure || counts == breaker.Success && slow
	if failed && t.hash != 0 && !s.clients.spreads(now, t.hash) {
		failure = notCounted
	}
	return both(notice, s.whole.Leave(t.whole, failure, latency))
}

func (s *serverBreaker) AtRest(now time.Time) bool {
	all := s.breakerGate.AtRest(now)
	s.clients.each(func(own *localBreaker) { all = all && own.breaker.AtRest(now) })
	return all
}

// State is the worst among the server and the clients that still call.
func (s *serverBreaker) State(key string, now time.Time) breaker.State {
	worst := s.whole.State(key, now)
	s.clients.each(func(own *localBreaker) {
		if !own.breaker.AtRest(now) {
			worst = Worse(worst, own.breaker.State(now))
		}
	})
	return worst
}

func (s *serverBreaker) Force(to breaker.State) driver.Notice {
	s.clients.reset()
	return s.whole.Force(to)
}

func (c *clientBreakers) find(now time.Time, call driver.Call, cfg *breaker.Config) (uint64, *localBreaker) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.all == nil {
		c.seed, c.all = maphash.MakeSeed(), map[uint64]*localBreaker{}
	}
	hash := maphash.String(c.seed, call.Server.Client) | 1
	own := c.all[hash]
	if own == nil && (len(c.all) < call.MaxKeys || c.evict(now)) {
		own = newLocalBreaker(*cfg)
		c.all[hash] = own
	}
	return hash, own
}

func (c *clientBreakers) evict(now time.Time) bool {
	scanned := 0
	for hash, own := range c.all { // from a random place
		if own.breaker.AtRest(now) {
			delete(c.all, hash)
			return true
		}
		scanned++
		if scanned == evictionScan {
			break
		}
	}
	return false
}

// spreads notes a client's failure, and reports whether it shows trouble spreading: the client is not
// among the latest to have failed, and another began to fail within spreadTime.
func (c *clientBreakers) spreads(now time.Time, hash uint64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Contains(c.failing, hash) {
		return false
	}
	followsAnother := len(c.failing) > 0 && now.Sub(c.lastNew) <= spreadTime
	c.failing, c.lastNew = append(c.failing[max(len(c.failing)+1-distinctClients, 0):], hash), now
	return followsAnother
}

func (c *clientBreakers) each(visit func(*localBreaker)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, own := range c.all {
		visit(own)
	}
}

func (c *clientBreakers) reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.all, c.failing = nil, nil
}
