package sim

import (
	"container/list"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/status"
	"github.com/rebound-go/rebound/ratelimit"
)

const statusOK, statusUnavailable = 200, 503

var errRefused = errors.New("the server refused the connection")

// A server is the model of one in a trial.
type server struct {
	*trial
	rng     *rand.Rand         // for the requests that are only counted
	limiter *ratelimit.Limiter // nil without a limit

	// Requests whose callers have left are only counted, so that a queue of any length takes little memory.
	queue     list.List // of *request
	abandoned int       // those at the back, behind every request in the queue
	waiting   int       // both kinds
	busy      int
	callers   int // who are waiting for an answer
	left      int // callers who have gone without one
}

type request struct {
	answered       seam.Signal // nil once the caller has left
	work, luck     float64     // its service time over the mean, and its draw against the rate of failure
	abandonedAhead int         // between it and the request before it in the queue
	status         int
	started        bool
}

func newServer(t *trial) *server {
	s := &server{trial: t, rng: t.dice(abandonedStream)}
	if limit := t.Server.Limit; limit.Count > 0 {
		s.limiter, _ = ratelimit.New(ratelimit.Config{Limit: limit.Count, Per: limit.Per})
	}
	for _, f := range t.Faults {
		if f.Kind == "stall" {
			t.clock.After(f.end(), s.dispatch)
		}
	}
	return s
}

// send returns the answer to a request, and the wait that it asks for. Its luck is drawn from rng.
func (s *server) send(ctx context.Context, rng *rand.Rand) (code int, wait time.Duration, err error) {
	if s.timeLeft("down") > 0 {
		return 0, 0, errRefused
	}
	if s.limiter != nil {
		if d := s.limiter.Take(s.clock.Now(), 1); !d.OK && s.Server.RetryAfter {
			return status.TooManyRequests, (d.RetryAfter + time.Second - 1).Truncate(time.Second), nil
		} else if !d.OK {
			return status.TooManyRequests, 0, nil
		}
	}
	free := s.busy < s.Server.Workers && s.timeLeft("stall") == 0 && s.waiting == 0
	if !free && s.Server.Queue >= 0 && s.waiting >= s.Server.Queue {
		return statusUnavailable, 0, nil
	}
	code, err = s.await(ctx, rng)
	return code, 0, err
}

// await queues a request, and waits for its answer.
func (s *server) await(ctx context.Context, rng *rand.Rand) (code int, err error) {
	r := &request{answered: seam.NewSignal(), work: s.drawWork(rng), luck: rng.Float64(), abandonedAhead: s.abandoned}
	place := s.queue.PushBack(r)
	s.abandoned = 0
	s.waiting++
	s.callers++
	s.dispatch()
	err = s.world.Wait(ctx, seam.Forever, r.answered)
	s.callers--
	if r.answered = nil; r.status != 0 {
		return r.status, nil
	}
	s.left++
	if !r.started {
		s.abandon(place)
	}
	return 0, err
}

// abandon takes out a request whose caller has left. Unless the server drops it, its work stays in its place.
func (s *server) abandon(place *list.Element) {
	behind := &s.abandoned
	if next := place.Next(); next != nil {
		behind = &next.Value.(*request).abandonedAhead
	}
	r := s.queue.Remove(place).(*request)
	if s.Server.DropAbandoned {
		s.waiting--
	} else {
		*behind += r.abandonedAhead + 1
	}
}

// dispatch gives queued requests to free workers.
func (s *server) dispatch() {
	for s.waiting > 0 && s.busy < s.Server.Workers && s.timeLeft("stall") == 0 && s.ctx.Err() == nil {
		r := s.next()
		r.started = true
		s.waiting--
		s.busy++
		s.clock.After(s.serviceTime(r), func() { s.finish(r) })
	}
}

// next takes the request that has waited longest.
func (s *server) next() *request {
	ahead, front := &s.abandoned, s.queue.Front()
	if front != nil {
		ahead = &front.Value.(*request).abandonedAhead
	}
	if *ahead == 0 {
		return s.queue.Remove(front).(*request)
	}
	*ahead--
	return &request{work: s.drawWork(s.rng)}
}

func (s *server) finish(r *request) {
	if left := s.timeLeft("stall"); left > 0 {
		s.clock.After(left, func() { s.finish(r) })
		return
	}
	failure, now := s.Server.FailureRate, s.clock.Elapsed()
	for i := range s.Faults {
		if f := &s.Faults[i]; f.Kind == "errors" && f.holds(now) {
			failure = 1 - (1-failure)*(1-f.Rate)
		}
	}
	if r.status = statusOK; r.luck < failure {
		r.status = statusUnavailable
	}
	if s.busy--; r.answered != nil {
		s.world.Notify(r.answered)
	}
	s.dispatch()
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
	switch sigma := s.Server.Sigma; s.Server.Service {
	case "exponential":
		return rng.ExpFloat64()
	case "lognormal":
		return math.Exp(sigma*rng.NormFloat64() - sigma*sigma/2)
	}
	return 1
}

// serviceTime has the mean at which the workers together reach the capacity.
func (s *server) serviceTime(r *request) time.Duration {
	factor, _ := s.factor("slow", s.clock.Elapsed())
	return time.Duration(min(factor*r.work*float64(s.Server.Workers)/s.Server.Capacity.perSecond()*1e9, float64(2*maxDuration)))
}
