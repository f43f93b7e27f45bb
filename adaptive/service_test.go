package adaptive_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rebound-go/rebound/adaptive"
)

// A service has workers and a queue, and clients that each limit their own calls. Its time is in whole milliseconds.
type service struct {
	workers  int
	takes    int     // on average
	offered  float64 // calls in a millisecond, over all clients
	patience int     // after which a caller leaves, although its call is still worked on

	clients        []adaptive.Concurrency
	rng            *rand.Rand
	now, busy      int
	due            float64
	queue          []*call
	ending, expiry map[int][]*call
}

type call struct {
	client *adaptive.Concurrency
	permit adaptive.Permit
	began  int
}

// A stretch is what callers saw: the shares of the capacity and of their calls that were served, and the mean latency in calls' own times.
type stretch struct{ used, served, latency float64 }

func newService(clients, workers, takes int, offered float64) *service {
	return &service{
		workers: workers, takes: takes, offered: offered, patience: 1000,
		clients: make([]adaptive.Concurrency, clients), rng: rand.New(rand.NewPCG(1, 2)),
		ending: map[int][]*call{}, expiry: map[int][]*call{},
	}
}

func (s *service) time() time.Time { return start.Add(time.Duration(s.now) * time.Millisecond) }

// end reports whether the caller was still there.
func (s *service) end(c *call, outcome adaptive.Outcome) bool {
	if !c.permit.OK() {
		return false
	}
	c.client.Release(s.time(), c.permit, outcome)
	c.permit = adaptive.Permit{}
	return true
}

func (s *service) run(seconds int) stretch {
	var calls, served, waited float64
	for range 1000 * seconds {
		s.now++
		for _, c := range s.ending[s.now] {
			if s.busy--; s.end(c, adaptive.Served) {
				served, waited = served+1, waited+float64(s.now-c.began)
			}
		}
		for _, c := range s.expiry[s.now] {
			s.end(c, adaptive.Abandoned)
		}
		delete(s.ending, s.now)
		delete(s.expiry, s.now)
		for s.due += s.offered; s.due >= 1; s.due-- {
			calls++
			client := &s.clients[s.rng.IntN(len(s.clients))]
			if permit := client.Acquire(s.time()); permit.OK() {
				c := &call{client, permit, s.now}
				s.queue, s.expiry[s.now+s.patience] = append(s.queue, c), append(s.expiry[s.now+s.patience], c)
			}
		}
		for ; s.busy < s.workers && len(s.queue) > 0; s.busy++ {
			at := s.now + s.takes/2 + s.rng.IntN(s.takes+1)
			s.ending[at], s.queue = append(s.ending[at], s.queue[0]), s.queue[1:]
		}
	}
	takes := float64(s.takes)
	return stretch{served * takes / float64(1000*seconds*s.workers), served / calls, waited / served / takes}
}

func (s *service) wantBusyWithAShortQueue(t *testing.T, when string) {
	t.Helper()
	s.run(10)
	if got := s.run(10); got.used < 0.9 || got.latency > 1.6 {
		t.Errorf("%s: %+v, at a limit of %d", when, got, s.clients[0].Limit())
	}
}

func (s *service) wantNoneRefused(t *testing.T, when string) {
	t.Helper()
	s.run(10)
	if got := s.run(5); got.served < 0.995 {
		t.Errorf("%s: %+v, at a limit of %d", when, got, s.clients[0].Limit())
	}
}

func TestAConcurrencyKeepsAnOverloadedServiceBusyAndItsQueueShort(t *testing.T) {
	for _, workers := range []int{4, 16, 100} {
		newService(1, workers, 40, float64(workers)/20).wantBusyWithAShortQueue(t, "from the start")
	}
}

func TestAConcurrencyFollowsAServiceThatChanges(t *testing.T) {
	s := newService(1, 40, 40, 0.5)
	s.wantNoneRefused(t, "at half its capacity")
	s.offered = 2.5
	s.wantBusyWithAShortQueue(t, "in a surge")
	s.workers = 10
	s.wantBusyWithAShortQueue(t, "with fewer workers")
	s.workers = 80
	s.wantBusyWithAShortQueue(t, "with more workers")
	s.takes = 120
	s.wantBusyWithAShortQueue(t, "with slower calls")
	s.takes, s.offered = 40, 1
	s.wantNoneRefused(t, "after the surge")
}

func TestAConcurrencyCutsDeepInAHangAndComesBackAfterIt(t *testing.T) {
	s := newService(1, 60, 40, 1)
	s.run(5)
	s.workers = 0
	s.run(10)
	if limit := s.clients[0].Limit(); limit > 2 {
		t.Errorf("the limit is %d while no call is answered", limit)
	}
	s.workers = 60
	s.run(2)
	if got := s.run(1); got.served < 0.99 {
		t.Errorf("two seconds after the hang: %+v", got)
	}
}

func TestManyClientsKeepOneServiceUsefulThroughASurge(t *testing.T) {
	for _, clients := range []int{4, 20} {
		s := newService(clients, 40, 40, 0.5)
		s.run(30)
		s.offered = 2
		if got := s.run(60); got.used < 0.8 {
			t.Errorf("%d clients in a surge: %+v", clients, got)
		}
		s.offered = 0.5
		s.wantNoneRefused(t, "after it")
	}
}

func TestTheLimitGrowsBeforeAnyCallHasEndedButNotForEver(t *testing.T) {
	var c adaptive.Concurrency
	for step, want := range []int{20, 20, 40, 40, 80, 80, 160, 160, 320, 320, 640, 640, 1280, 1280, 1280, 1280} {
		now := start.Add(time.Duration(step) * 50 * time.Millisecond)
		for range 2000 {
			c.Acquire(now)
		}
		if limit := c.Limit(); limit != want {
			t.Fatalf("after %v the limit is %d, want %d", now.Sub(start), limit, want)
		}
	}
}
