package reboundgrpc_test

import (
	"context"
	"flag"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/contrib/reboundgrpc"
)

var recycleCalls = flag.Int("recycle.calls", 1000, "how many calls each case of the recycling test makes")

const headline = "TIMEOUT(3s) > RETRY(3) > CB(50%)"

func dialWith(t *testing.T, target string, p *rebound.Policy, opts ...grpc.DialOption) *grpc.ClientConn {
	opts = append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithUnaryInterceptor(reboundgrpc.UnaryClient(p)), grpc.WithStreamInterceptor(reboundgrpc.StreamClient(p)))
	conn := must(grpc.NewClient(target, opts...))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// A relay is one port, whose connections go to whichever server is listening, as under socket activation.
type relay struct {
	net.Listener
	conns  chan net.Conn
	closed chan struct{}
}

func (r relay) Accept() (net.Conn, error) {
	select {
	case conn := <-r.conns:
		return conn, nil
	case <-r.closed:
		return nil, net.ErrClosed
	}
}

func (r relay) Close() error {
	close(r.closed)
	return nil
}

// serveInRelays replaces its server after each hundred calls, until the test ends.
func serveInRelays(t *testing.T, handle handler) net.Listener {
	listener, conns := must(net.Listen("tcp", "127.0.0.1:0")), make(chan net.Conn, 16)
	var running sync.WaitGroup
	running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conns <- conn
		}
	})
	running.Go(func() {
		for t.Context().Err() == nil {
			var calls atomic.Int32
			due := make(chan struct{})
			server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
				if calls.Add(1) == 100 {
					close(due)
				}
				return handle(0, stream)
			}))
			running.Go(func() { _ = server.Serve(relay{listener, conns, make(chan struct{})}) })
			select {
			case <-due:
			case <-t.Context().Done():
			}
			running.Go(server.GracefulStop)
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return listener
}

func TestAServerThatRecyclesItsConnectionsLosesNoCall(t *testing.T) {
	aged := grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: 10 * time.Millisecond})
	for name, start := range map[string]func(*testing.T, handler) net.Listener{
		"MaxConnectionAge": func(t *testing.T, handle handler) net.Listener { return serve(t, handle, aged) },
		"MaxConcurrentStreams": func(t *testing.T, handle handler) net.Listener {
			return serve(t, handle, aged, grpc.MaxConcurrentStreams(2))
		},
		"GracefulStop": serveInRelays,
	} {
		for line, p := range map[string]*rebound.Policy{"default": rebound.Default(), headline: rebound.MustParse(headline)} {
			t.Run(name+"/"+line, func(t *testing.T) {
				var ran sync.Map
				listener := start(t, func(_ int, stream grpc.ServerStream) error {
					if _, twice := ran.LoadOrStore(incoming(stream.Context(), "id"), true); twice {
						t.Error("a write ran twice")
					}
					return echo(stream)
				})
				conn := dialWith(t, listener.Addr().String(), p)
				var next, lost atomic.Int64
				together(50, func() {
					for id := int(next.Add(1)); id <= *recycleCalls; id = int(next.Add(1)) {
						call := []caller{unary, streaming}[id%2]
						reply, err := call(metadata.AppendToOutgoingContext(t.Context(), "id", strconv.Itoa(id)), conn, method)
						if reply != "ab" && lost.Add(1) == 1 {
							t.Log("the first call lost:", err)
						}
					}
				})
				if lost.Load() > 0 {
					t.Error(lost.Load(), "lost")
				}
			})
		}
	}
}

// refuseAndLeave answers a request with a GOAWAY that leaves it unprocessed.
func refuseAndLeave(conn net.Conn) {
	const goAway = 7
	answerHeaders(conn, func([]byte) []byte { return []byte{0, 0, 8, goAway, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0} })
}

// A refuser has its first connections turn their streams away.
type refuser struct {
	net.Listener
	left atomic.Int32
}

func (r *refuser) Accept() (net.Conn, error) {
	for {
		conn, err := r.Listener.Accept()
		if err != nil || r.left.Add(-1) < 0 {
			return conn, err
		}
		go refuseAndLeave(conn)
	}
}

func TestACallThatIsTurnedAwayUnreadCostsNoAttemptOrFailure(t *testing.T) {
	bothKinds(t, func(t *testing.T, call caller) {
		listener := &refuser{Listener: must(net.Listen("tcp", "127.0.0.1:0"))}
		listener.left.Store(4) // grpc-go gives up after two
		var ran atomic.Int32
		server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
			ran.Add(1)
			return echo(stream)
		}))
		go func() { _ = server.Serve(listener) }()
		defer server.Stop()
		p, log := observed("CB(minCalls:1, wait:1h)")
		reply, err := call(t.Context(), dial(t, listener, p), method)
		if got := log.codes(rebound.EventAttempt); reply != "ab" || ran.Load() != 1 || !slices.Equal(got, []codes.Code{codes.OK}) {
			t.Error(reply, err, ran.Load(), got)
		}
	})
}

func TestStreamsThatOutlastTheirConnectionsAgeOpenNoBreaker(t *testing.T) {
	s := serve(t, byMethod, grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: 50 * time.Millisecond, MaxConnectionAgeGrace: 200 * time.Millisecond}))
	p := rebound.MustParse("CB(minCalls:1, wait:1h)")
	conn := dial(t, s, p)
	var started atomic.Int32
	together(6, func() {
		name := []string{"/test.Shop/Open", "/test.Shop/Quiet"}[started.Add(1)%2]
		if err := follow(t.Context(), conn, watch, name); status.Code(err) != codes.Unavailable {
			t.Error(err)
		}
	})
	if stateOf(p, conn) != breaker.Closed {
		t.Error(stateOf(p, conn))
	}
}

// A site is a server in virtual time, which can be stopped and started.
type site struct {
	listener atomic.Pointer[bufconn.Listener]
	server   *grpc.Server
	dials    atomic.Int32
}

func (s *site) start(opts ...grpc.ServerOption) {
	listener := bufconn.Listen(1 << 16)
	server := grpc.NewServer(append(opts, grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error { return echo(stream) }))...)
	s.server = server
	s.listener.Store(listener)
	go func() { _ = server.Serve(listener) }()
}

func (s *site) dial(ctx context.Context, _ string) (net.Conn, error) {
	s.dials.Add(1)
	return s.listener.Load().DialContext(ctx)
}

// restartUnder makes 100 calls a second, while the server stops and another starts after a gap. It returns
// how long after the stop the last call that was lost began, or 0, and how many dials there were.
func restartUnder(t *testing.T, line string, call caller, gap time.Duration) (lastLost time.Duration, dials int) {
	synctest.Test(t, func(t *testing.T) {
		var s site
		s.start()
		conn := dialWith(t, "passthrough:///shop", rebound.MustParse(line), grpc.WithContextDialer(s.dial))
		for range 100 {
			must(call(t.Context(), conn, method))
		}
		s.server.GracefulStop()
		var calls sync.WaitGroup
		var mu sync.Mutex
		calls.Go(func() {
			time.Sleep(gap)
			s.start()
		})
		for at := 10 * time.Millisecond; at < 2*gap+1200*time.Millisecond; at += 10 * time.Millisecond {
			time.Sleep(10 * time.Millisecond)
			calls.Go(func() {
				if _, err := call(t.Context(), conn, method); err != nil {
					mu.Lock()
					defer mu.Unlock()
					lastLost = max(lastLost, at)
				}
			})
		}
		calls.Wait()
		s.server.Stop()
		dials = int(s.dials.Load())
	})
	return lastLost, dials
}

func TestAQuickRestartLosesNoCall(t *testing.T) {
	bothKinds(t, func(t *testing.T, call caller) {
		for _, line := range []string{rebound.Default().String(), headline, "CB(50%)"} {
			for _, gap := range []time.Duration{15 * time.Millisecond, 140 * time.Millisecond} {
				if lastLost, _ := restartUnder(t, line, call, gap); lastLost != 0 {
					t.Errorf("%s, with a gap of %v: a call was lost at %v", line, gap, lastLost)
				}
			}
		}
	})
}

func TestAfterAnOutageCallsFlowWithinItsLengthOrASecond(t *testing.T) {
	bothKinds(t, func(t *testing.T, call caller) {
		for _, gap := range []time.Duration{600 * time.Millisecond, 1200 * time.Millisecond, 2800 * time.Millisecond, 5 * time.Second} {
			lastLost, dials := restartUnder(t, headline, call, gap)
			t.Logf("a gap of %v: the last call was lost at %v, after %d dials", gap, lastLost, dials)
			if lastLost > gap+max(gap, time.Second) || dials > 20 {
				t.Fail()
			}
		}
	})
}

// A muteConn can be made to lose all that is written to it.
type muteConn struct {
	net.Conn
	muted atomic.Bool
}

func (c *muteConn) Write(p []byte) (int, error) {
	if c.muted.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

// The settings are those of docs/grpc.md.
func TestKeepaliveReplacesAConnectionThatHasGoneSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s site
		s.start(grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}))
		defer s.server.Stop()
		var conns []*muteConn
		conn := dialWith(t, "passthrough:///shop", rebound.MustParse(headline),
			grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 3 * time.Second, PermitWithoutStream: true}),
			grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
				conns = append(conns, &muteConn{Conn: must(s.dial(ctx, ""))})
				return conns[len(conns)-1], nil
			}))
		must(unary(t.Context(), conn, method))
		time.Sleep(10 * time.Minute)
		must(unary(t.Context(), conn, method))
		synctest.Wait()
		if len(conns) != 1 {
			t.Fatal("the server did not put up with the pings")
		}
		conns[0].muted.Store(true)
		began := time.Now()
		for _, err := unary(t.Context(), conn, method); err != nil; _, err = unary(t.Context(), conn, method) {
			if time.Sleep(10 * time.Millisecond); time.Since(began) > 20*time.Second {
				t.Fatal(err)
			}
		}
		t.Log("calls flow again after", time.Since(began))
	})
}
