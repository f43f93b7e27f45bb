package sim

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/status"
	"github.com/rebound-go/rebound/ratelimit"
)

const statusOK, statusUnavailable = 200, 503

// A server is the model of one in a trial.
type server struct {
	*trial
	rng     *rand.Rand
	limiter *ratelimit.Limiter // nil without a limit
	queue   []*request
	waiting int // those of the queue that take up room
	busy    int
}

type request struct {
	answered seam.Signal // nil once the caller has left
	status   int
	started  bool
}

func newServer(t *trial) *server {
	s := &server{trial: t, rng: t.chance(serverStream)}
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

// send returns the answer to a request, and the wait that it asks for.
func (s *server) send(ctx context.Context) (code int, wait time.Duration, err error) {
	if s.limiter != nil {
		if d := s.limiter.Take(s.clock.Now(), 1); !d.OK && s.Server.RetryAfter {
			return status.TooManyRequests, (d.RetryAfter + time.Second - 1).Truncate(time.Second), nil
		} else if !d.OK {
			return status.TooManyRequests, 0, nil
		}
	}
	free := s.busy < s.Server.Workers && s.stalledFor() == 0 && s.waiting == 0
	if !free && s.Server.Queue >= 0 && s.waiting >= s.Server.Queue {
		return statusUnavailable, 0, nil
	}
	r := &request{answered: seam.NewSignal()}
	s.queue, s.waiting = append(s.queue, r), s.waiting+1
	s.dispatch()
	err = s.world.Wait(ctx, seam.Forever, r.answered)
	if r.answered = nil; r.status != 0 {
		return r.status, 0, nil
	}
	if s.Server.DropAbandoned && !r.started {
		s.waiting--
	}
	return 0, 0, err
}

// dispatch gives queued requests to free workers.
func (s *server) dispatch() {
	for len(s.queue) > 0 && s.busy < s.Server.Workers && s.stalledFor() == 0 && s.ctx.Err() == nil {
		r := s.queue[0]
		if s.queue[0], s.queue = nil, s.queue[1:]; r.answered == nil && s.Server.DropAbandoned {
			continue
		}
		r.started, s.waiting, s.busy = true, s.waiting-1, s.busy+1
		s.clock.After(s.serviceTime(), func() { s.finish(r) })
	}
}

func (s *server) finish(r *request) {
	if left := s.stalledFor(); left > 0 {
		s.clock.After(left, func() { s.finish(r) })
		return
	}
	failure, now := s.Server.FailureRate, s.clock.Elapsed()
	for i := range s.Faults {
		if f := &s.Faults[i]; f.Kind == "errors" && now >= f.At && now < f.end() {
			failure = 1 - (1-failure)*(1-f.Rate)
		}
	}
	if r.status = statusOK; failure > 0 && s.rng.Float64() < failure {
		r.status = statusUnavailable
	}
	if s.busy--; r.answered != nil {
		s.world.Notify(r.answered)
	}
	s.dispatch()
}

func (s *server) stalledFor() time.Duration {
	now := s.clock.Elapsed()
	for i := range s.Faults {
		if f := &s.Faults[i]; now >= f.At && now < f.end() && f.Kind == "stall" {
			return f.end() - now
		}
	}
	return 0
}

// serviceTime has the mean at which the workers together reach the capacity.
func (s *server) serviceTime() time.Duration {
	factor, _ := s.factor("slow", s.clock.Elapsed())
	switch sigma := s.Server.Sigma; s.Server.Service {
	case "exponential":
		factor *= s.rng.ExpFloat64()
	case "lognormal":
		factor *= math.Exp(sigma*s.rng.NormFloat64() - sigma*sigma/2)
	}
	return time.Duration(min(factor*float64(s.Server.Workers)/s.Server.Capacity.perSecond()*1e9, float64(2*maxDuration)))
}
