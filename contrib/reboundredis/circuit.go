package reboundredis

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/driver"
)

// minLease is the least time that a probe keeps its slot, as in package breaker and in the script.
const minLease = time.Minute

// A circuit joins one key's local breaker to the fleet's. The local one judges this process's
// calls, and follows each change of the fleet's.
type circuit struct {
	*watcher
	key   string // hashed
	local *breaker.Breaker

	following sync.Mutex
	followed  atomic.Int64  // the latest spell that the local breaker has taken over
	woken     atomic.Int64  // the latest spell in which an early probe of this replica's succeeded
	admitted  atomic.Uint64 // the ID of the latest call that was no probe
	earlier   atomic.Uint64 // the calls up to this ID began before that spell was taken over
}

func (w *watcher) Join(key string, local *breaker.Breaker) driver.Circuit {
	return &circuit{watcher: w, key: hashOf(key), local: local}
}

func (w *watcher) State(key string, now time.Time) breaker.State {
	return w.viewOf(hashOf(key)).state(now)
}

func (v view) state(now time.Time) breaker.State {
	switch {
	case v.until.IsZero():
		return breaker.Closed
	case now.Before(v.until):
		return breaker.Open
	}
	return breaker.HalfOpen
}

func (c *circuit) Allow(ctx context.Context, cfg breaker.Config) (a driver.Admission) {
	if c.contacted.Err() == nil { // a process that has just started must not take an open breaker for closed
		select {
		case <-c.contacted.Done():
		case <-ctx.Done():
			return a
		}
	}
	now := time.Now()
	a.Changes[0] = c.follow(now)
	a.Down, a.Notice = c.trouble(), c.health.takeNotice()
	if a.Permit, a.Changes[1] = c.local.Allow(now); !a.IsProbe() {
		if a.OK() {
			c.admitted.Store(a.ID)
		}
		return a
	}
	if c.local.State(now) == breaker.Open { // an early probe, which this replica's own refusals have earned
		return a
	}
	id := c.id + strconv.FormatInt(c.lastProbe.Add(1), 36)
	reports, err := c.lane.ask(ctx, []operation{
		{verb: "wake", key: c.key, a: c.woken.Load()}, // or the claim could overtake the one that was posted, and be refused
		{verb: "claim", key: c.key, id: id, a: int64(cfg.HalfOpen), b: micros(cfg.MaxWait)},
	})
	switch {
	case err == nil && reports[1].granted:
		a.Probe, a.Down = id, c.health.trouble()
		return a
	case err != nil && ctx.Err() == nil: // without the server, each replica probes for itself
		a.Probe, a.Down = id, err
		return a
	case err != nil:
		a.Probe = id // the claim may yet be granted
	}
	c.Record(a, cfg, breaker.Neither, 0)
	now = time.Now()
	if a.Probe, a.Permit, a.Changes[2] = "", (breaker.Permit{}), c.adopt(now, err == nil); c.local.State(now) != breaker.HalfOpen {
		if a.Permit, a.Changes[3] = c.local.Allow(now); a.IsProbe() { // it changed again meanwhile
			c.local.Record(now, a.Permit, breaker.Neither, 0)
			a.Permit = breaker.Permit{}
		}
	}
	return a
}

// follow has the local breaker take over the fleet's state, if that is news.
func (c *circuit) follow(now time.Time) breaker.Change {
	if !c.hasNews() {
		return breaker.Change{}
	}
	return c.adopt(now, false)
}

func (c *circuit) hasNews() bool {
	spell := c.viewOf(c.key).spell
	return spell != 0 && spell != c.followed.Load()
}

// adopt is follow with the lock. If the server has just refused a probe, its state holds even if it is not news.
func (c *circuit) adopt(now time.Time, refused bool) (change breaker.Change) {
	c.following.Lock()
	defer c.following.Unlock()
	if v := c.viewOf(c.key); v.spell != 0 && (refused || v.spell != c.followed.Load()) {
		change = c.local.Follow(now, v.until)
		c.earlier.Store(c.admitted.Load())
		c.followed.Store(v.spell)
	}
	return change
}

func (c *circuit) Record(a driver.Admission, cfg breaker.Config, outcome breaker.Outcome, took time.Duration) breaker.Change {
	if outcome == breaker.Success && cfg.SlowCall > 0 && took > cfg.SlowCall {
		outcome = breaker.Failure
	}
	// A result from an earlier spell is dropped, even if the local breaker was closed all along. Otherwise
	// each replica in turn would open the fleet's again, for calls that hung in the same blip.
	if !a.IsProbe() && (a.ID <= c.earlier.Load() || outcome == breaker.Failure && c.hasNews()) {
		return breaker.Change{}
	}
	now := time.Now()
	change := c.local.Record(now, a.Permit, outcome, took)
	if a.Probe != "" {
		verb := [...]string{breaker.Success: "success", breaker.Failure: "failure", breaker.Neither: "neither"}[outcome]
		result := operation{verb: verb, key: c.key, id: a.Probe, a: int64(cfg.HalfOpen), expires: now.Add(minLease)}
		if outcome == breaker.Failure {
			result.a, result.b = micros(cfg.Wait), micros(cfg.MaxWait)
		}
		c.post(a.Probe, result)
	}
	switch {
	case !change.Happened() || a.Probe != "" && a.Down == nil: // the server makes the same change
	case change.To == breaker.Open:
		refusal, _ := c.local.TryAllow()
		c.post(c.key, operation{verb: "trip", key: c.key, born: now, expires: refusal.RetryAt()})
	case change.To == breaker.HalfOpen:
		c.woken.Store(c.followed.Load())
		c.post(c.key, operation{verb: "wake", key: c.key, a: c.woken.Load(), expires: now.Add(cfg.Wait)})
	default:
		c.post(c.key, operation{verb: "recovered", key: c.key, expires: now.Add(keepViews)})
	}
	return change
}

func (c *circuit) State(now time.Time) breaker.State {
	v, own := c.viewOf(c.key), c.local.State(now)
	if v.spell == 0 || v.spell == c.followed.Load() || own >= breaker.ForcedOpen {
		return own
	}
	return v.state(now)
}

func (c *circuit) Reset() {
	if now := time.Now(); c.State(now) != breaker.Closed {
		c.followed.Store(c.viewOf(c.key).spell)
		c.post(c.key, operation{verb: "reset", key: c.key, expires: now.Add(keepViews)})
	}
}
