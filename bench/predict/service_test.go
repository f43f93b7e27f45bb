package predict

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/command/sim"
	"github.com/rebound-go/rebound/reboundhttp"
)

// A network has one address, which can be listened on again after it was closed.
type network interface {
	listen() (net.Listener, error)
	dial(ctx context.Context, network, address string) (net.Conn, error)
}

type loopback struct{ address string }

func (l *loopback) listen() (net.Listener, error) {
	if l.address != "" {
		return net.Listen("tcp", l.address)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err == nil {
		l.address = listener.Addr().String()
	}
	return listener, err
}

func (l *loopback) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", l.address)
}

// pipes is a network in memory, on which time can be testing/synctest's.
type pipes struct {
	mu      sync.Mutex
	current *pipeListener
}

type pipeListener struct {
	conns  chan net.Conn
	closed context.Context
	close  func()
}

func (p *pipes) listen() (net.Listener, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current = &pipeListener{conns: make(chan net.Conn)}
	p.current.closed, p.current.close = context.WithCancel(context.Background())
	return p.current, nil
}

func (p *pipes) dial(context.Context, string, string) (net.Conn, error) {
	p.mu.Lock()
	l := p.current
	p.mu.Unlock()
	ours, theirs := net.Pipe()
	select {
	case l.conns <- theirs:
		return ours, nil
	case <-l.closed.Done():
		return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.close()
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

// A service is a scenario's server in net/http. It shares no code with the model.
type service struct {
	*sim.Scenario
	began   time.Time
	workers chan time.Duration // for each that is free, when its last work was due to end
	quota   *rate.Limiter

	mu   sync.Mutex
	luck *rand.Rand
	deck []float64
}

// fault returns the one of a kind that holds at a time, or the zero value.
func (s *service) fault(kind string, at time.Duration) sim.Fault {
	for _, f := range s.Faults {
		if f.Kind == kind && at >= f.At && at < f.At+f.For {
			return f
		}
	}
	return sim.Fault{}
}

func (s *service) afterStall(at time.Duration) time.Duration {
	stall := s.fault("stall", at)
	return max(at, stall.At+stall.For)
}

// draw deals service times from a shuffled deck of their quantiles, so that a short run has its due share of slow ones.
func (s *service) draw() (work time.Duration, chance float64) {
	const cards = 500
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.deck) == 0 {
		for _, card := range s.luck.Perm(cards) {
			s.deck = append(s.deck, (float64(card)+0.5)/cards)
		}
	}
	seconds := float64(s.Server.Workers) / s.Server.Capacity.PerSecond()
	if sigma := s.Server.Sigma; s.Server.Service == "lognormal" {
		seconds *= math.Exp(sigma*math.Sqrt2*math.Erfinv(2*s.deck[0]-1) - sigma*sigma/2)
	}
	s.deck = s.deck[1:]
	return time.Duration(seconds * float64(time.Second)), s.luck.Float64()
}

func (s *service) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	if s.quota != nil && !s.quota.Allow() {
		if s.Server.RetryAfter {
			w.Header().Set("Retry-After", "1")
		}
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	work, chance := s.draw()
	// A sleep lasts a little too long. A worker keeps to a timetable, or that would lower the capacity.
	arrived := time.Since(s.began)
	due := s.afterStall(s.afterStall(max(arrived, <-s.workers)) + work)
	time.Sleep(due - time.Since(s.began))
	s.workers <- due
	if chance < 1-(1-s.Server.FailureRate)*(1-s.fault("errors", due).Rate) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

// serve starts a scenario's service, whose clock starts now. During a down fault nothing listens.
func serve(t *testing.T, scenario *sim.Scenario, on network) (stop func()) {
	s := &service{Scenario: scenario, began: time.Now(), workers: make(chan time.Duration, scenario.Server.Workers), luck: rand.New(rand.NewPCG(1, 1))}
	for range s.Server.Workers {
		s.workers <- 0
	}
	if limit := s.Server.Limit; limit.Count > 0 {
		s.quota = rate.NewLimiter(rate.Limit(limit.PerSecond()), limit.Count)
	}
	var handler http.Handler = s
	if len(s.Guards) > 0 {
		guard, err := reboundhttp.Middleware(rebound.MustParse(s.Guards[0].Steps.String()))
		if err != nil {
			t.Fatal(err)
		}
		handler = guard(s)
	}
	var server *http.Server
	var running sync.WaitGroup
	start := func() {
		listener, err := on.listen()
		if err != nil {
			t.Error(err)
			return
		}
		this := &http.Server{Handler: handler}
		server = this
		running.Go(func() {
			if err := this.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				t.Error(err)
			}
		})
	}
	start()
	var faults sync.WaitGroup
	faults.Go(func() {
		for _, f := range s.Faults {
			if f.Kind == "down" {
				time.Sleep(f.At - time.Since(s.began))
				_ = server.Shutdown(context.Background())
				time.Sleep(f.At + f.For - time.Since(s.began))
				start()
			}
		}
	})
	return func() {
		faults.Wait()
		_ = server.Shutdown(context.Background())
		running.Wait()
	}
}
