package reboundgrpc_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundgrpc"
	"github.com/rebound-go/rebound/reboundhttp"
)

// A job is what a service does with a call, and also how one is called.
type job = func(context.Context) error

type dialer = func(context.Context, string) (net.Conn, error)

// A network opens a port, and says how to reach it.
type network func() (net.Listener, dialer)

func loopback() (net.Listener, dialer) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	return listener, func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
	}
}

// inMemory is the network for virtual time.
func inMemory() (net.Listener, dialer) {
	listener := bufconn.Listen(1 << 20)
	return listener, func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
}

// serveOn serves a job as the unary /test.Shop/Pay, and every other method with streams. It returns a way to connect.
func serveOn(t *testing.T, n network, guard *reboundgrpc.Server, do job, streams func(grpc.ServerStream) error) func(...grpc.DialOption) *grpc.ClientConn {
	listener, dial := n()
	server := grpc.NewServer(grpc.UnaryInterceptor(guard.Unary), grpc.StreamInterceptor(guard.Stream), grpc.WaitForHandlers(true),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error { return streams(stream) }))
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "test.Shop", Methods: []grpc.MethodDesc{{
		MethodName: "Pay",
		Handler: func(_ any, ctx context.Context, _ func(any) error, guard grpc.UnaryServerInterceptor) (any, error) {
			return guard(ctx, nil, &grpc.UnaryServerInfo{}, func(ctx context.Context, _ any) (any, error) { return wrapperspb.String("ok"), do(ctx) })
		},
	}}}, nil)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return func(opts ...grpc.DialOption) *grpc.ClientConn {
		conn := must(grpc.NewClient("passthrough:///shop", append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithContextDialer(dial))...))
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
}

func under(line string, opts ...reboundgrpc.ClientOption) []grpc.DialOption {
	p := rebound.MustParse(line)
	return []grpc.DialOption{grpc.WithUnaryInterceptor(reboundgrpc.UnaryClient(p, opts...)), grpc.WithStreamInterceptor(reboundgrpc.StreamClient(p, opts...))}
}

// asStream serves a job as a stream that has no messages.
func asStream(do job) func(grpc.ServerStream) error {
	return func(stream grpc.ServerStream) error { return do(stream.Context()) }
}

const streamMethod = "/test.Shop/Watch"

// callBy returns a call that is unary ('u') or a stream.
func callBy(kind byte, conn *grpc.ClientConn) job {
	call, name := streaming, streamMethod
	if kind == 'u' {
		call, name = unary, method
	}
	return func(ctx context.Context) error {
		_, err := call(ctx, conn, name)
		return err
	}
}

// A chain is a user and four guarded services in a row.
type chain struct {
	// kinds has a letter for each service: 'u' is unary gRPC, 's' a stream, 'e' one that sends its headers early, and 'h' HTTP.
	kinds    string
	network  network
	timeouts [4]time.Duration // of the calls to each service, if any
	writes   bool
	reworded bool // a handler fails with an error of its own, and not that of its call
	blips    [4]atomic.Int32
	reached  atomic.Int32 // the last service
}

var chainKinds = []string{"uuuu", "ssss", "hhhh", "uhsh", "hshu"}

// start returns the user's call.
func (c *chain) start(t *testing.T, last job) job {
	call := func(ctx context.Context) error {
		c.reached.Add(1)
		return last(ctx)
	}
	for hop := 3; hop >= 0; hop-- {
		next := call
		do := func(ctx context.Context) error {
			time.Sleep(time.Millisecond)
			if c.blips[hop].Add(-1) >= 0 {
				return unavailable
			}
			err := next(ctx)
			if err != nil && c.reworded {
				return unavailable
			}
			return err
		}
		if c.kinds[hop] == 'h' {
			call = c.startHTTP(t, hop, do)
		} else {
			call = c.startGRPC(t, hop, do)
		}
	}
	return call
}

func (c *chain) line(hop int) string {
	line := "RETRY(3, waitDuration:5ms)"
	if !c.writes {
		line = "RETRY(3, waitDuration:5ms, codes:UNAVAILABLE|DEADLINE_EXCEEDED)"
	}
	if c.timeouts[hop] > 0 {
		return fmt.Sprintf("TIMEOUT(%v) > %s", c.timeouts[hop], line)
	}
	return line
}

func (c *chain) startGRPC(t *testing.T, hop int, do job) job {
	guard := must(reboundgrpc.NewServer(rebound.MustParse("BULKHEAD(auto)"), reboundgrpc.PriorityBy(reboundgrpc.PriorityMetadata)))
	opts := []reboundgrpc.ClientOption{reboundgrpc.SendPriority()}
	if !c.writes {
		opts = append(opts, reboundgrpc.Idempotent("/"))
	}
	dial := serveOn(t, c.network, guard, do, func(stream grpc.ServerStream) error {
		if c.kinds[hop] == 'e' {
			_ = stream.SendHeader(nil)
		}
		return do(stream.Context())
	})
	return callBy(c.kinds[hop], dial(under(c.line(hop), opts...)...))
}

func (c *chain) startHTTP(t *testing.T, hop int, do job) job {
	listener, dial := c.network()
	guard := must(reboundhttp.Middleware(rebound.MustParse("BULKHEAD(auto)"), reboundhttp.PriorityBy(reboundhttp.PriorityHeader)))
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: guard(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if do(req.Context()) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	base := &http.Transport{DialContext: func(ctx context.Context, _, address string) (net.Conn, error) { return dial(ctx, address) }}
	t.Cleanup(base.CloseIdleConnections)
	client := &http.Client{Transport: reboundhttp.NewTransport(base, rebound.MustParse(c.line(hop)), reboundhttp.WithPropagation("127.0.0.1"))}
	verb := http.MethodGet
	if c.writes {
		verb = http.MethodPost
	}
	return func(ctx context.Context) error {
		resp, err := client.Do(must(http.NewRequestWithContext(ctx, verb, "http://127.0.0.1", nil)))
		if err != nil {
			return fmt.Errorf("%w: %w", unavailable, err)
		}
		_ = resp.Body.Close()
		if resp.StatusCode == http.StatusOK {
			return nil
		}
		return unavailable
	}
}

func down(context.Context) error { return unavailable }
func well(context.Context) error { return nil }

func stuck(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestOnlyOneHopRetriesAServiceThatIsDown(t *testing.T) {
	for _, kinds := range append([]string{"ueuu", "heeu"}, chainKinds...) {
		for _, reworded := range []bool{false, true} {
			c := &chain{kinds: kinds, network: loopback, reworded: reworded}
			if err := c.start(t, down)(t.Context()); err == nil || c.reached.Load() != 3 {
				t.Errorf("%s, reworded %v: %d requests reached the last, and the user got %v", kinds, reworded, c.reached.Load(), err)
			}
		}
	}
}

func TestABlipAtAnyHopIsStillRetried(t *testing.T) {
	for _, kinds := range chainKinds {
		c := &chain{kinds: kinds, network: loopback}
		call := c.start(t, well)
		for hop := range c.blips {
			c.blips[hop].Store(2)
			if err := call(t.Context()); err != nil || c.reached.Swap(0) != 1 {
				t.Errorf("%s, hop %d: %v", kinds, hop, err)
			}
		}
	}
}

func TestOnlyOneHopRetriesAServiceThatIsSlow(t *testing.T) {
	const s = time.Second
	for _, shape := range []struct {
		name     string
		timeouts [4]time.Duration
	}{
		{"the last alone", [4]time.Duration{3: s}},
		{"equal", [4]time.Duration{s, s, s, s}},
		{"growing", [4]time.Duration{s, 2 * s, 3 * s, 4 * s}},
		{"shrinking, with room for the last hop's retries", [4]time.Duration{6 * s, 5 * s, 4 * s, s}},
		{"shrinking by a second", [4]time.Duration{4 * s, 3 * s, 2 * s, s}},
		{"halving", [4]time.Duration{8 * s, 4 * s, 2 * s, s}},
		{"shrinking by a tenth", [4]time.Duration{1300 * s / 1000, 1200 * s / 1000, 1100 * s / 1000, s}},
		{"the user's and the last", [4]time.Duration{0: 2500 * s / 1000, 3: s}},
	} {
		var counts []string
		for _, kinds := range chainKinds {
			synctest.Test(t, func(t *testing.T) {
				c := &chain{kinds: kinds, network: inMemory, timeouts: shape.timeouts}
				err := c.start(t, stuck)(t.Context())
				time.Sleep(time.Minute)
				if n := c.reached.Load(); err == nil || n == 0 || n > 3 {
					t.Errorf("%s, %s: %d requests reached the last, and the user got %v", shape.name, kinds, n, err)
				}
				counts = append(counts, fmt.Sprint(kinds, " ", c.reached.Load()))
			})
		}
		t.Logf("%s: %s", shape.name, strings.Join(counts, ", "))
	}
}

func TestNoMixOfTimeoutsAndProtocolsMultipliesRetries(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 150 {
		c := &chain{network: inMemory, reworded: rng.IntN(2) == 0}
		for hop := range c.timeouts {
			c.kinds += string("ush"[rng.IntN(3)])
			if hop == 3 || rng.IntN(5) > 0 {
				c.timeouts[hop] = time.Duration(100+rng.IntN(3000*(4-hop))) * time.Millisecond
			}
		}
		synctest.Test(t, func(t *testing.T) {
			err := c.start(t, stuck)(t.Context())
			time.Sleep(time.Minute)
			if n := c.reached.Load(); err == nil || n > 3 {
				t.Errorf("%s, %v: %d requests reached the last, and the user got %v", c.kinds, c.timeouts, n, err)
			}
		})
	}
}

func TestACallThatIsJustInTimeIsNotLost(t *testing.T) {
	const ms = time.Millisecond
	for name, shape := range map[string]struct {
		timeouts [4]time.Duration
		takes    []time.Duration // at the last service, for each request
	}{
		"a first attempt":            {[4]time.Duration{1000 * ms, 1000 * ms, 1000 * ms, 1000 * ms}, []time.Duration{990 * ms}},
		"a retry by the last hop":    {[4]time.Duration{0: 2000 * ms, 3: 1000 * ms}, []time.Duration{time.Hour, 880 * ms}},
		"a retry that is the user's": {[4]time.Duration{1000 * ms, 1000 * ms, 1000 * ms, 1000 * ms}, []time.Duration{time.Hour, 990 * ms}},
	} {
		for _, kinds := range chainKinds {
			synctest.Test(t, func(t *testing.T) {
				c := &chain{kinds: kinds, network: inMemory, timeouts: shape.timeouts}
				err := c.start(t, func(ctx context.Context) error {
					select {
					case <-time.After(shape.takes[int(c.reached.Load()-1)%len(shape.takes)]):
					case <-ctx.Done():
					}
					return ctx.Err()
				})(t.Context())
				if err != nil || int(c.reached.Load()) != len(shape.takes) {
					t.Errorf("%s, %s: %v after %d requests", name, kinds, err, c.reached.Load())
				}
			})
		}
	}
}

func TestAStreamFlowsOnAfterItsHandlerHasRetried(t *testing.T) {
	for _, uploads := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			guard := must(reboundgrpc.NewServer(rebound.MustParse("BULKHEAD(auto)")))
			conn := serveOn(t, inMemory, guard, well, func(stream grpc.ServerStream) (err error) {
				_ = rebound.MustParse("RETRY(2, waitDuration:1ms)").Run(stream.Context(), down)
				for i := 0; i < 10 && err == nil; i++ {
					if uploads {
						err = stream.RecvMsg(new(wrapperspb.StringValue))
					} else {
						time.Sleep(time.Second / 2)
						err = stream.SendMsg(wrapperspb.String("row"))
					}
				}
				return err
			})(under("TIMEOUT(1s)")...)
			stream := must(conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, streamMethod))
			var err error
			for i := 0; uploads && i < 10 && err == nil; i++ {
				time.Sleep(time.Second / 2)
				err = stream.SendMsg(wrapperspb.String("row"))
			}
			for err == nil {
				err = stream.RecvMsg(new(wrapperspb.StringValue))
			}
			if !errors.Is(err, io.EOF) {
				t.Errorf("uploads %v: %v", uploads, err)
			}
		})
	}
}

func TestAWriteInDoubtAtTheEndOfAChainIsSentOnce(t *testing.T) {
	for _, kinds := range append([]string{"ueuu", "uuue"}, chainKinds...) {
		for _, reworded := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				c := &chain{kinds: kinds, network: inMemory, writes: true, reworded: reworded, timeouts: [4]time.Duration{3: time.Second}}
				call := c.start(t, func(context.Context) error {
					time.Sleep(2 * time.Second)
					return unavailable
				})
				if kinds[0] != 'h' { // whose 503 is a response, and its caller's to judge
					inner := call
					call = func(ctx context.Context) error { return rebound.MustParse(thrice).Run(ctx, inner) }
				}
				err := call(t.Context())
				time.Sleep(time.Minute)
				if c.reached.Load() != 1 || kinds[0] != 'h' && !reboundgrpc.OutcomeUnknown(err) {
					t.Errorf("%s, reworded %v: %d writes, and the user got %v", kinds, reworded, c.reached.Load(), err)
				}
			})
		}
	}
}

func TestAWriteThatClearlyFailedStaysClearUpTheChain(t *testing.T) {
	for _, kinds := range []string{"uuuu", "ssss"} {
		c := &chain{kinds: kinds, network: loopback, writes: true}
		if err := c.start(t, down)(t.Context()); !errors.Is(err, unavailable) || reboundgrpc.OutcomeUnknown(err) || c.reached.Load() != 3 {
			t.Errorf("%s: %d requests reached the last, and the user got %v", kinds, c.reached.Load(), err)
		}
	}
}

func TestTheDeadlineAndThePriorityReachTheLastService(t *testing.T) {
	for _, kinds := range chainKinds {
		var seen atomic.Value
		began := time.Now()
		call := (&chain{kinds: kinds, network: loopback}).start(t, func(ctx context.Context) error {
			deadline, _ := ctx.Deadline()
			seen.Store(fmt.Sprint(deadline.Sub(began).Round(time.Minute), " ", rebound.PriorityOf(ctx)))
			return nil
		})
		ctx, cancel := context.WithTimeout(rebound.WithPriority(t.Context(), rebound.High), time.Hour)
		if err := call(ctx); err != nil || seen.Load() != "1h0m0s high" {
			t.Errorf("%s: it saw %v, and the user got %v", kinds, seen.Load(), err)
		}
		cancel()
	}
}
