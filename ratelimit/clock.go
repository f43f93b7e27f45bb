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
	time.Time
	ns int64
}

func (c *clock) origin(now time.Time) *origin {
	if o := c.first.Load(); o != nil {
		return o
	}
	o := &origin{Time: now}
	if seconds := now.Unix(); seconds > 0 && seconds < 1<<32 {
		o.ns = now.UnixNano()
	}
	c.first.CompareAndSwap(nil, o)
	return c.first.Load()
}

func (c *clock) at(now time.Time) int64 {
	o := c.origin(now)
	return o.ns + min(int64(now.Sub(o.Time)), 4*horizon)
}

// now is at(time.Now()), for one reading of the clock where that takes two.
func (c *clock) now() int64 {
	if o := c.first.Load(); o != nil {
		return o.ns + int64(time.Since(o.Time))
	}
	return c.at(time.Now())
}

// advance treats a time from the past as the latest one. Callers that read the
// clock and then wait for the lock bring such times.
func (c *clock) advance(now int64) int64 {
	c.latest = max(c.latest, now)
	return c.latest
}
