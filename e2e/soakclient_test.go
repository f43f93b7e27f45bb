package e2e

import (
	"context"
	"net/http"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/config"
	"github.com/rebound-go/rebound/reboundhttp"
)

func TestSoakOfOneServer(t *testing.T) {
	s := newSoak(t, newFaultyService(t, 1, 20), soakProfile)
	s.runInProcess(newMeter())
	s.report("event update", "event timeout", "event breaker-change")
}

// No request is throttled at random here, since LIMIT(auto) would rightly slow down for that.
func TestSoakOfEndpointsAndAdaptiveSteps(t *testing.T) {
	s := newSoak(t, newFaultyService(t, 3, 0), adaptiveProfile)
	urls, out := s.service.urls, newMeter()
	s.runInProcess(out, reboundhttp.WithSpread(), reboundhttp.WithEndpoints(
		reboundhttp.Endpoint{URL: urls[0]}, reboundhttp.Endpoint{URL: urls[1], Replica: true}, reboundhttp.Endpoint{URL: urls[stranger], Transport: out}))
	s.report("event update", "event timeout", "event fault", "shadow refusal", "shadow breaker-change")
}

// A meter is a base transport that watches what the policy lets out to each server.
type meter struct {
	bothVersions
	mu        sync.Mutex
	servers   map[string]*outflow
	mostBusy  int
	mostAhead float64
}

func newMeter() *meter {
	return &meter{bothVersions: newBothVersions(), servers: map[string]*outflow{}}
}

type outflow struct {
	inFlight int
	last     time.Time
	ahead    float64 // attempts, over what the rate allows
}

func (m *meter) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodOptions { // it retires a connection, and is never sent
		return m.bothVersions.RoundTrip(req)
	}
	m.mu.Lock()
	if m.servers[req.URL.Host] == nil {
		m.servers[req.URL.Host] = &outflow{}
	}
	out, now := m.servers[req.URL.Host], time.Now()
	out.inFlight++
	out.ahead, out.last = max(out.ahead-now.Sub(out.last).Seconds()*float64(*soakRate), 0)+1, now
	m.mostBusy, m.mostAhead = max(m.mostBusy, out.inFlight), max(m.mostAhead, out.ahead)
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		out.inFlight--
	}()
	return m.bothVersions.RoundTrip(req)
}

type endingsKey struct{}

func (s *soak) observe(ctx context.Context, e rebound.Event) {
	if e.Kind == rebound.EventCall {
		ctx.Value(endingsKey{}).(*atomic.Int32).Add(1)
	}
	if e.Shadow {
		s.count("shadow " + e.Kind.String())
	} else {
		s.count("event " + e.Kind.String())
	}
}

func measureUsage() usage {
	var memory runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&memory)
	descriptors, _ := os.ReadDir("/dev/fd")
	return usage{runtime.NumGoroutine(), len(descriptors), int(memory.HeapAlloc >> 10)}
}

// runInProcess sends the calls through reboundhttp's transport.
func (s *soak) runInProcess(out *meter, opts ...reboundhttp.Option) {
	profiles := must(config.Load(s.path, config.OnError(func(error) { s.count("rubbish refused") })))
	transport := reboundhttp.NewTransport(out, must(profiles.Policy("default", rebound.WithObserver(s.observe))), opts...)
	s.send = func(req *http.Request) (*http.Response, func(), error) {
		var endings atomic.Int32
		resp, err := transport.RoundTrip(req.WithContext(context.WithValue(req.Context(), endingsKey{}, &endings)))
		return resp, func() { // a call ends with its response's body
			if n := endings.Load(); n > 1 || n == 0 && req.Context().Err() == nil {
				s.t.Errorf("call %s ended %d times, with %v and %v", req.URL.Path, n, resp, err)
			}
		}, err
	}
	before := measureUsage()
	ctx, stop := context.WithCancel(s.t.Context())
	var watcher sync.WaitGroup
	watcher.Go(func() { profiles.Watch(ctx, 20*time.Millisecond) })
	s.run()
	stop()
	watcher.Wait()

	// The runtime keeps the record of each goroutine that it ever had at once, which takes heap.
	s.awaitRest(before, usage{heapKiB: 1024}, func() usage {
		out.closeIdle()
		return measureUsage()
	})
	runtime.KeepAlive(transport) // so that what it holds was measured
	// Attempts that LIMIT has passed can bunch up before they reach the meter, but only as many as hold a slot.
	if s.t.Logf("most in flight %d, most ahead of the rate %.0f", out.mostBusy, out.mostAhead); out.mostBusy > soakSlots || out.mostAhead > soakBurst+soakSlots {
		s.t.Error("a limit did not hold")
	}
}
