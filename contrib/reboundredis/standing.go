package reboundredis

import (
	"math"
	"time"

	"github.com/rebound-go/rebound/ratelimit"
)

// The parts of a burst that a replica may use for a key that it knows nothing of.
const (
	coldPart  = 20 // it has never reached the server, and the fleet may have spent everything
	youngPart = 10 // it has heard only as it started, so its count may miss those that started with it
)

// A reading is how spent an account was at one time, in microseconds on the server's clock.
type reading struct {
	at          int64
	used        int64 // the calls that counted then
	first, last int64 // how long after that the first and the last of them stop counting
}

// A standing is how spent an account is, on this process's clock. The calls that are used
// stop counting evenly between two times.
type standing struct {
	rate        ratelimit.Config
	used        float64
	from, until time.Time
	guessed     bool
}

// standingOf returns the best that is known of a key. The caller holds the lock.
func (l *limiter) standingOf(u *usage, now time.Time) standing {
	if u.known.at != 0 {
		from, until := u.learntAt.Add(fromMicros(u.known.first)), u.learntAt.Add(fromMicros(u.known.last))
		return standing{rate: u.knownRate, used: float64(u.known.used), from: from, until: until}
	}
	if until := l.spent[u.id().under(l.server.prefix)]; until.After(now) {
		return guess(u.rate, now, until)
	}
	if l.replicas > 0 || l.settled() {
		return standing{rate: u.rate}
	}
	size, started := sizeOf(u.rate), l.server.started
	part := size / coldPart
	if l.members.n > 0 {
		part = size / youngPart * l.members.n
	}
	free := max(float64(part), callsIn(u.rate, time.Second), float64(l.members.n), 1)
	return guess(u.rate, started, started.Add(timeOf(u.rate, max(float64(size)-free, 0))))
}

// guess returns the standing of a key whose use the rate earns back between two times.
func guess(rate ratelimit.Config, from, until time.Time) standing {
	owed := until.Sub(from)
	return standing{rate: rate, used: math.Round(callsIn(rate, owed)), from: from.Add(owed / seedParts), until: until, guessed: owed > 0}
}
