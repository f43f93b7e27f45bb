package reboundredis

import (
	"math"
	"time"

	"github.com/rebound-go/rebound/ratelimit"
)

const (
	forever = time.Duration(math.MaxInt64)
	// seedParts is how many steps a sliding window's known calls age out in.
	seedParts = 32
)

// A share is one replica's part of one key's limit, while the server is out of reach.
type share struct {
	limiter     *ratelimit.Limiter
	whole, part ratelimit.Config
	replicas    int
	guessed     bool          // it started from a guess
	shift       time.Duration // added to every time, so that a fixed window ends when the server's does
	inherited   spending      // what the server had granted
}

// A spending is the charges that some calls came to in a share, the latest last.
type spending []*ratelimit.Charge

// newShare returns a share that is as spent as the whole limit, in proportion.
func newShare(known standing, replicas int, now time.Time) *share {
	s := &share{replicas: replicas, guessed: known.guessed}
	s.setRate(known.rate)
	s.limiter, _ = ratelimit.New(s.part) // divide gives a valid rate
	if !known.until.After(now) {
		return s
	}
	used := math.Ceil(known.used * float64(s.part.Limit) / float64(s.whole.Limit))
	switch s.part.Algorithm {
	case ratelimit.FixedWindow:
		s.shift = s.part.Per - time.Duration(known.from.UnixNano())%s.part.Per
		if now.After(known.from) { // only the calls that waited for a later window still count
			used = math.Ceil(used * float64(known.until.Sub(now)) / float64(known.until.Sub(known.from)+s.whole.Per))
		}
		s.inherit(now, int(used))
	case ratelimit.SlidingWindow:
		for i := range seedParts {
			ends := known.from.Add(known.until.Sub(known.from) / (seedParts - 1) * time.Duration(i))
			if ends.After(now) {
				s.inherit(earlier(ends.Add(-s.part.Per), now), int(used*float64(i+1)/seedParts)-int(used*float64(i)/seedParts))
			}
		}
	default:
		calls := math.Ceil(callsIn(s.part, known.until.Sub(now)))
		s.inherit(earlier(known.until.Add(-timeOf(s.part, calls)), now), int(calls))
	}
	return s
}

func (s *share) setRate(whole ratelimit.Config) {
	s.whole, s.part = whole, divide(whole, s.replicas)
	if s.guessed && whole.Algorithm == ratelimit.FixedWindow { // which would give nothing more until it ends
		s.part.Algorithm = ratelimit.TokenBucket
	}
}

// divide returns one nth of a rate. The counts are rounded up, and the period is stretched to match.
func divide(rate ratelimit.Config, n int) ratelimit.Config {
	const longest = float64(10 * 365 * 24 * time.Hour) // within what ratelimit accepts
	part := rate
	part.Limit, part.Burst = (rate.Limit+n-1)/n, (rate.Burst+n-1)/n
	if rate.Algorithm == ratelimit.LeakyBucket { // whose burst is only the length of its queue
		part.Burst = rate.Burst
	}
	stretched := float64(rate.Per) * (float64(part.Limit) * float64(n) / float64(rate.Limit))
	part.Per = max(time.Duration(min(stretched, longest/max(1, float64(part.Burst)/float64(part.Limit)))), 1)
	return part
}

// reserve also admits a cost that fits the whole limit but not this share. It needs all of the
// share's burst, and later calls wait for the rest to be earned.
func (s *share) reserve(now time.Time, r request) (ratelimit.Decision, spending) {
	if r.rate != s.whole {
		s.setRate(r.rate)
		_ = s.limiter.Update(now.Add(s.shift), s.part)
	}
	d, made := s.limiter.Charge(now.Add(s.shift), min(r.cost, s.part.Burst), r.maxWait)
	if !d.OK {
		return d, nil
	}
	return d, s.spend(spending{made}, now, r.cost-s.part.Burst)
}

func (s *share) inherit(at time.Time, calls int) { s.inherited = s.spend(s.inherited, at, calls) }

// correct adds to a spending, or takes from it, and returns what is left of it.
func (s *share) correct(now time.Time, spent spending, more int) spending {
	now = now.Add(s.shift)
	if len(spent) == 0 && more > 0 {
		_, made := s.limiter.Charge(now, 0, 0)
		spent = spending{made}
	}
	for more != 0 && len(spent) > 0 {
		last := spent[len(spent)-1]
		change := max(more, -last.Cost())
		last.Settle(now, last.Cost()+change)
		if more -= change; more != 0 {
			spent = spent[:len(spent)-1]
		}
	}
	return spent
}

// spend counts calls, however long they would have to wait, and adds them to a spending.
func (s *share) spend(spent spending, at time.Time, calls int) spending {
	for ; calls > 0; calls -= s.part.Burst {
		d, made := s.limiter.Charge(at.Add(s.shift), min(calls, s.part.Burst), forever)
		if !d.OK {
			break
		}
		spent = append(spent, made)
	}
	return spent
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
