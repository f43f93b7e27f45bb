package reboundgrpc_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
)

var (
	watch  = &grpc.StreamDesc{ServerStreams: true}
	upload = &grpc.StreamDesc{ClientStreams: true}
)

// A journal keeps a policy's events.
type journal struct {
	mu     sync.Mutex
	events []rebound.Event
}

func (j *journal) observe(_ context.Context, e rebound.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.events = append(j.events, e)
}

// codes returns the code of each event of a kind.
func (j *journal) codes(kind rebound.EventKind) (all []codes.Code) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, e := range j.events {
		if e.Kind == kind {
			all = append(all, status.Code(e.Err))
		}
	}
	return all
}

func observed(line string) (*rebound.Policy, *journal) {
	j := new(journal)
	return rebound.MustParse(line, rebound.WithObserver(j.observe)), j
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(30 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("it never happened that", what)
		}
	}
}

func together(n int, f func()) {
	var all sync.WaitGroup
	for range n {
		all.Go(f)
	}
	all.Wait()
}

func stateOf(p *rebound.Policy, conn *grpc.ClientConn) breaker.State {
	return p.For(conn.Target()).BreakerState()
}

// ask opens a stream and sends one message.
func ask(ctx context.Context, conn *grpc.ClientConn, desc *grpc.StreamDesc, method string) (grpc.ClientStream, error) {
	stream, err := conn.NewStream(ctx, desc, method)
	if err == nil {
		_ = stream.SendMsg(wrapperspb.String("ab"))
	}
	return stream, err
}

// follow reads such a stream to its end.
func follow(ctx context.Context, conn *grpc.ClientConn, desc *grpc.StreamDesc, method string) error {
	stream, err := ask(ctx, conn, desc, method)
	if err == nil {
		_, err = readAll(stream)
	}
	return err
}

// byMethod serves the methods that these tests name, and echoes for any other.
func byMethod(n int, stream grpc.ServerStream) error {
	name, _ := grpc.MethodFromServerStream(stream)
	switch name {
	case "/test.Shop/Quiet":
		_ = stream.RecvMsg(&wrapperspb.StringValue{})
		return hang(n, stream)
	case "/test.Shop/Open":
		_ = stream.SendMsg(wrapperspb.String("first"))
		return hang(n, stream)
	case "/test.Shop/Flow":
		for stream.SendMsg(wrapperspb.String("more")) == nil {
			time.Sleep(5 * time.Millisecond)
		}
		return stream.Context().Err()
	case "/test.Shop/Break":
		_ = stream.SendMsg(wrapperspb.String("first"))
		return unavailable
	case "/test.Shop/Fail":
		return status.Error(codes.Internal, "broken")
	}
	return echo(stream)
}

func TestAStreamIsCountedOnceWhenItEndsWithItsRealOutcome(t *testing.T) {
	for name, c := range map[string]struct {
		last  error
		end   func(*server, *grpc.ClientConn, context.CancelFunc)
		code  codes.Code
		state breaker.State
	}{
		"it ends well":          {},
		"the server says no":    {last: status.Error(codes.NotFound, ""), code: codes.NotFound},
		"the server fails":      {last: unavailable, code: codes.Unavailable, state: breaker.Open},
		"the server throttles":  {last: status.Error(codes.ResourceExhausted, ""), code: codes.ResourceExhausted},
		"it is too long":        {last: status.Error(codes.DeadlineExceeded, ""), code: codes.DeadlineExceeded},
		"the connection breaks": {end: func(s *server, _ *grpc.ClientConn, _ context.CancelFunc) { s.dropConnections() }, code: codes.Unavailable, state: breaker.Open},
		"the caller cancels":    {end: func(_ *server, _ *grpc.ClientConn, cancel context.CancelFunc) { cancel() }},
		"the caller closes":     {end: func(_ *server, conn *grpc.ClientConn, _ context.CancelFunc) { _ = conn.Close() }},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, func(_ int, stream grpc.ServerStream) error {
				_ = stream.SendMsg(wrapperspb.String("first"))
				_, _ = readAll(stream)
				return c.last
			})
			p, log := observed("DEADLINE(1m) > CB(minCalls:1, wait:1h)")
			conn := dial(t, s, p)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			stream := must(conn.NewStream(ctx, bidi, method))
			must(0, stream.RecvMsg(&wrapperspb.StringValue{}))
			if early := append(log.codes(rebound.EventAttempt), log.codes(rebound.EventCall)...); early != nil {
				t.Error("counted while it was open:", early)
			}
			if c.end == nil {
				must(0, stream.CloseSend())
			} else {
				c.end(s, conn, cancel)
			}
			if c.end != nil && c.code == codes.OK {
				eventually(t, "it is counted without a read", func() bool { return log.codes(rebound.EventCall) != nil })
			}
			_, _ = readAll(stream)
			_, _ = readAll(stream)
			got := append(log.codes(rebound.EventAttempt), log.codes(rebound.EventCall)...)
			if !slices.Equal(got, []codes.Code{c.code, c.code}) || stateOf(p, conn) != c.state {
				t.Error(got, stateOf(p, conn))
			}
		})
	}
}

func TestAStreamsSlotIsFreeOnceItsEndIsRead(t *testing.T) {
	conn := dial(t, serve(t, byMethod), rebound.MustParse("BULKHEAD(1)"))
	for range 200 {
		must(streaming(t.Context(), conn, method))
		stream := must(ask(t.Context(), conn, upload, method))
		must(0, stream.CloseSend())
		must(0, stream.RecvMsg(&wrapperspb.StringValue{}))
	}
}

func TestAProbePassesAsSoonAsItsAnswerBegins(t *testing.T) {
	p := rebound.MustParse("CB(minCalls:1, halfOpen:1, wait:10ms)")
	conn := dial(t, serve(t, byMethod), p)
	_ = follow(t.Context(), conn, watch, "/test.Shop/Break")
	eventually(t, "it is half-open", func() bool { return stateOf(p, conn) == breaker.HalfOpen })
	must(must(ask(t.Context(), conn, watch, "/test.Shop/Open")).Header())
	if _, err := unary(t.Context(), conn, method); err != nil {
		t.Error(err)
	}
}

func TestStreamsThatAreMerelyQuietOrLongLeaveUnaryCallsServed(t *testing.T) {
	for name, c := range map[string]struct {
		limit, method string
		desc          *grpc.StreamDesc
	}{
		"a quiet watch":             {"TIMEOUT(50ms)", "/test.Shop/Quiet", watch},
		"a quiet conversation":      {"TIMEOUT(50ms)", "/test.Shop/Quiet", bidi},
		"an upload that pauses":     {"TIMEOUT(50ms)", method, upload},
		"a watch under DEADLINE":    {"DEADLINE(50ms)", "/test.Shop/Quiet", watch},
		"a download under DEADLINE": {"DEADLINE(50ms)", "/test.Shop/Flow", watch},
	} {
		t.Run(name, func(t *testing.T) {
			p := rebound.MustParse(c.limit + " > CB(50%, wait:1h)")
			conn := dial(t, serve(t, byMethod), p)
			connect(t, conn)
			together(5, func() {
				if err := follow(t.Context(), conn, c.desc, c.method); status.Code(err) != codes.DeadlineExceeded {
					t.Error(err)
				}
			})
			must(0, p.Update("CB(50%, wait:1h)"))
			must(unary(t.Context(), conn, method))
			// Had they counted as successes, five failures would not be 80%.
			must(0, p.Update("CB(80%, wait:1h)"))
			for range 5 {
				_, _ = unary(t.Context(), conn, "/test.Shop/Fail")
			}
			if stateOf(p, conn) != breaker.Open {
				t.Error("they counted as successes")
			}
		})
	}
}

func TestADeadOrHungServiceOpensTheBreaker(t *testing.T) {
	dead := must(net.Listen("tcp", "127.0.0.1:0"))
	_ = dead.Close()
	frozen := must(net.Listen("tcp", "127.0.0.1:0")) // the kernel accepts, and nothing answers
	t.Cleanup(func() { _ = frozen.Close() })
	hung := serve(t, hang, grpc.InitialWindowSize(1<<16))
	watching := func(method string) func(*grpc.ClientConn) {
		return func(conn *grpc.ClientConn) { _ = follow(t.Context(), conn, watch, method) }
	}
	uploading := func(size, messages int) func(*grpc.ClientConn) {
		return func(conn *grpc.ClientConn) {
			if stream, err := conn.NewStream(t.Context(), upload, method); err == nil {
				for range messages {
					_ = stream.SendMsg(wrapperspb.String(strings.Repeat("x", size)))
				}
				_ = stream.CloseSend()
				_, _ = readAll(stream)
			}
		}
	}
	for name, c := range map[string]struct {
		server net.Listener
		call   func(*grpc.ClientConn)
	}{
		"unary calls hang":       {hung, func(conn *grpc.ClientConn) { _, _ = unary(t.Context(), conn, method) }},
		"uploads get no reply":   {hung, uploading(1, 1)},
		"uploads are not read":   {hung, uploading(1<<17, 3)},
		"watches cannot connect": {dead, watching(method)},
		"watches meet silence":   {frozen, watching(method)},
		"watches all break":      {serve(t, byMethod), watching("/test.Shop/Break")},
	} {
		t.Run(name, func(t *testing.T) {
			p := rebound.MustParse("TIMEOUT(100ms) > CB(50%, wait:1h)")
			conn := dial(t, c.server, p)
			together(10, func() { c.call(conn) })
			if stateOf(p, conn) != breaker.Open {
				t.Error(stateOf(p, conn))
			}
		})
	}
}

func TestACallThatIsUnfitToSendIsNotRetriedAndOpensNoBreaker(t *testing.T) {
	large := wrapperspb.String(strings.Repeat("x", 100))
	for name, c := range map[string]struct {
		request any
		option  grpc.CallOption
		header  string
	}{
		"the request is too large": {large, grpc.MaxCallSendMsgSize(10), "fine"},
		"the reply is too large":   {large, grpc.MaxCallRecvMsgSize(10), "fine"},
		"the server's limit":       {wrapperspb.String(strings.Repeat("x", 2000)), grpc.EmptyCallOption{}, "fine"},
		"it is not protobuf":       {"text", grpc.EmptyCallOption{}, "fine"},
		"it is not UTF-8":          {wrapperspb.String("\xff"), grpc.EmptyCallOption{}, "fine"},
		"its metadata is illegal":  {large, grpc.EmptyCallOption{}, "\n"},
		"there is no compressor":   {large, grpc.UseCompressor("none"), "fine"},
	} {
		t.Run(name, func(t *testing.T) {
			p, log := observed("RETRY(3, waitDuration:1ms, codes:RESOURCE_EXHAUSTED|INTERNAL) > CB(minCalls:1, wait:1h)")
			conn := dial(t, serve(t, byMethod, grpc.MaxRecvMsgSize(1000)), p)
			ctx := metadata.AppendToOutgoingContext(t.Context(), "note", c.header)
			const read = "/test.Shop/Get"
			errs := []error{conn.Invoke(ctx, read, c.request, &wrapperspb.StringValue{}, c.option)}
			for _, desc := range []*grpc.StreamDesc{watch, upload, bidi} {
				stream, err := conn.NewStream(ctx, desc, read, c.option)
				if err == nil {
					_, _ = stream.SendMsg(c.request), stream.CloseSend()
					_, err = readAll(stream)
				}
				errs = append(errs, err)
			}
			if slices.Contains(errs, nil) || len(log.codes(rebound.EventAttempt)) != len(errs) || stateOf(p, conn) != breaker.Closed {
				t.Error(errs, log.codes(rebound.EventAttempt), stateOf(p, conn))
			}
		})
	}
}

func TestAMessageThatFailsToMarshalMidStreamOpensNoBreaker(t *testing.T) {
	p, log := observed("CB(minCalls:1, wait:1h)")
	conn := dial(t, serve(t, byMethod), p)
	stream := must(conn.NewStream(t.Context(), bidi, "/test.Shop/Open"))
	must(stream.Header())
	_ = stream.SendMsg("text")
	eventually(t, "it is counted", func() bool { return log.codes(rebound.EventCall) != nil })
	if got := log.codes(rebound.EventCall); got[0] != codes.Internal || stateOf(p, conn) != breaker.Closed {
		t.Error(got, stateOf(p, conn))
	}
}

func TestAThrottleOpensNoBreakerAndIsRetriedIfListed(t *testing.T) {
	bothKinds(t, func(t *testing.T, call caller) {
		s := serve(t, failing(slices.Repeat([]error{status.Error(codes.ResourceExhausted, "slow down")}, 10)...))
		conn := dial(t, s, rebound.MustParse("RETRY(11, waitDuration:0, codes:RESOURCE_EXHAUSTED) > CB(minCalls:1, wait:1h)"))
		if _, err := call(t.Context(), conn, method); err != nil {
			t.Error(err)
		}
	})
}

func TestACallThatTimesOutWaitingForAStreamIsRetriedAndOpensNoBreaker(t *testing.T) {
	bothKinds(t, func(t *testing.T, call caller) {
		p := rebound.MustParse("CB(minCalls:1, wait:1h)")
		conn := dial(t, serve(t, byMethod, grpc.MaxConcurrentStreams(1)), p)
		must(must(ask(t.Context(), conn, watch, "/test.Shop/Open")).Header())
		must(0, p.Update("TIMEOUT(20ms) > "+thrice+" > CB(minCalls:1, wait:1h)"))
		_, err := call(t.Context(), conn, method)
		gaveUp, _ := errors.AsType[*rebound.ExhaustedError](err)
		if gaveUp == nil || gaveUp.Attempts != 3 || errors.Is(err, rebound.ErrOutcomeUnknown) || stateOf(p, conn) != breaker.Closed {
			t.Error(err, stateOf(p, conn))
		}
	})
}
