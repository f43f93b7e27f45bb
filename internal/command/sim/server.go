package sim

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/status"
	"github.com/rebound-go/rebound/internal/virtual"
	"github.com/rebound-go/rebound/ratelimit"
)

const statusOK, statusUnavailable = 200, 503

var (
	errRefused = errors.New("the server refused the connection")
	errSilence = errors.New("the server did not answer in time")
)

// A reply is what came of a request: a status with its headers, or an error.
type reply struct {
	code      int
	wait      time.Duration // Retry-After
	forbidden bool          // X-Should-Retry: false
	refused   bool          // by a guard, whose RateLimit header says that nothing is left until the wait is over
	err       error
}

// A server is the model of one in a trial. In a chain it is the last tier.
type server struct {
	*trial
	limiter *ratelimit.Limiter // nil without a limit
	workers workers
	spare   virtual.Spares[request]
	callers int // who are waiting for an answer
	left    int // callers who have gone without one
}

// workers are a way to serve requests: a *queue or a *crowd. They tell the server when each is finished.
type workers interface {
	add(*request)
	// drop takes out a request, unless it is too late for that.
	drop(*request) bool
	// forget says that nobody waits for a request, which must still be served.
	forget(*request)
	// backlog counts the requests that have no worker of their own, and free says whether the next would have one.
	backlog() int
	free() bool
}

type request struct {
	caller     *virtual.Task // nil once nobody waits for it
	work, luck float64       // its service time over the mean, and its draw against the rate of failure
	status     int32
	holders    int32 // its caller and the workers, until each is done with it

	inLine  *place // in a queue
	inCrowd virtual.Node[*request]
}

// newRequest draws the work of a request that the workers are to hold.
func (s *server) newRequest(rng *rand.Rand) *request {
	r := s.spare.Take()
	r.work, r.status, r.holders = s.drawWork(rng), 0, 1
	return r
}

// letGo says that one of a request's holders is done with it.
func (s *server) letGo(r *request) {
	if r.holders--; r.holders == 0 {
		s.spare.Put(r)
	}
}

func newServer(t *trial) *server {
	s := &server{trial: t}
	if limit := t.Server.Limit; limit.Count > 0 {
		s.limiter, _ = ratelimit.New(ratelimit.Config{Limit: limit.Count, Per: limit.Per})
	}
	if t.Server.Crowded {
		s.workers = newCrowd(s)
	} else {
		s.workers = newQueue(s)
	}
	return s
}

// turnAway answers a request that gets no further than the door, and so meets no guard.
func (s *server) turnAway(luck *rand.Rand) (r reply, turned bool) {
	if s.timeLeft("down") > 0 {
		return reply{err: errRefused}, true
	}
	for i := range s.Faults {
		if f := &s.Faults[i]; f.holds(s.clock.Elapsed()) && f.Kind == "throttle" && luck.Float64() < f.Rate {
			return reply{code: status.TooManyRequests, wait: f.RetryAfter}, true
		}
	}
	if s.limiter == nil {
		return reply{}, false
	}
	d := s.limiter.Take(s.clock.Now(), 1)
	if s.Server.RetryAfter {
		r.wait = wholeSeconds(d.RetryAfter)
	}
	r.code = status.TooManyRequests
	return r, !d.OK
}

// wholeSeconds rounds a wait up, as Retry-After must.
func wholeSeconds(d time.Duration) time.Duration { return (d + time.Second - 1).Truncate(time.Second) }

// serve gives a request to the workers, and waits for its answer or the timeout. Its luck is drawn from rng.
//
// If ctx ends first and the work goes on, a handler that has a linger calls it, and then stays until the work is done.
func (s *server) serve(ctx context.Context, rng *rand.Rand, timeout time.Duration, linger func()) reply {
	if !s.workers.free() && s.Server.Queue >= 0 && s.workers.backlog() >= s.Server.Queue {
		return reply{code: statusUnavailable}
	}
	r := s.newRequest(rng)
	r.caller, r.luck = s.clock.Running(), rng.Float64()
	r.holders++
	s.callers++
	s.workers.add(r)
	err := s.clock.Sleep(ctx, timeout)
	if r.status == 0 && err == nil {
		err = cmp.Or(s.clock.Sleep(ctx, 0), errSilence) // an answer that is due at this very time still counts
	}
	s.callers--
	if r.status == 0 {
		s.abandon(r, linger)
	}
	code := int(r.status)
	r.caller = nil
	s.letGo(r)
	if code == 0 {
		return reply{err: err}
	}
	return reply{code: code}
}

func (s *server) abandon(r *request, linger func()) {
	switch s.left++; {
	case s.Server.DropAbandoned && s.workers.drop(r):
		s.letGo(r)
	case linger != nil:
		linger()
		_ = s.clock.Sleep(s.ctx, seam.Forever)
	default:
		s.workers.forget(r)
	}
}

// finish answers a request whose work is done.
func (s *server) finish(r *request) {
	failure, now := s.Server.FailureRate, s.clock.Elapsed()
	for i := range s.Faults {
		if f := &s.Faults[i]; f.Kind == "errors" && f.holds(now) {
			failure = 1 - (1-failure)*(1-f.Rate)
		}
	}
	if r.status = statusOK; r.luck < failure {
		r.status = statusUnavailable
	}
	if r.caller != nil {
		s.clock.Wake(r.caller)
	}
	s.letGo(r)
}

// timeLeft returns how much longer a fault of the kind holds, or 0 if none does.
func (s *server) timeLeft(kind string) time.Duration {
	now := s.clock.Elapsed()
	for i := range s.Faults {
		if f := &s.Faults[i]; f.holds(now) && f.Kind == kind {
			return f.end() - now
		}
	}
	return 0
}

// drawWork returns a service time whose mean is 1.
func (s *server) drawWork(rng *rand.Rand) float64 {
	if l := s.Server.Latency; l != nil {
		return l.at(rng.NormFloat64()) / float64(l.mean)
	}
	switch sigma := s.Server.Sigma; s.Server.Service {
	case "exponential":
		return rng.ExpFloat64()
	case "lognormal":
		return math.Exp(sigma*rng.NormFloat64() - sigma*sigma/2)
	}
	return 1
}

// longestService is past the end of any run, and keeps a duration from overflowing.
const longestService = float64(2 * maxDuration)
