package ratelimit

import (
	"sync/atomic"
	"time"
)

// A clock turns times into nanoseconds since 1970 that never run backwards. It
// measures from the first time that it is given, so a step of the wall clock has
// no effect.
type clock struct {
	first  atomic.Pointer[origin]
	latest int64 // guarded by the limiter's lock
}

type origin struct {
	at time.Time
	ns int64
}

// reach is how far from the origin a time can be.
const reach = time.Duration(4 * horizon)

func (c *clock) at(now time.Time) int64 {
	o := c.first.Load()
	// An origin outside our era, such as the zero time, gives way to a real one.
	if o == nil || o.ns == 0 && now.Sub(o.at) > reach {
		next := &origin{at: now}
		if seconds := now.Unix(); seconds > 0 && seconds < 1<<32 {
			next.ns = now.UnixNano()
		}
		c.first.CompareAndSwap(o, next)
		o = c.first.Load()
	}
	return o.ns + int64(min(now.Sub(o.at), reach))
}

// now is at(time.Now()), for one reading of the clock where that takes two.
func (c *clock) now() int64 {
	if o := c.first.Load(); o != nil && o.ns != 0 {
		return o.ns + int64(min(time.Since(o.at), reach))
	}
	return c.at(time.Now())
}

// advance treats a time from the past as the latest one. Callers that read the
// clock and then wait for the lock bring such times.
func (c *clock) advance(now int64) int64 {
	c.latest = max(c.latest, now)
	return c.latest
}
