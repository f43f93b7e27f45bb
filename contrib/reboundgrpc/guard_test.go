package reboundgrpc_test

import (
	"context"
	"net"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/contrib/reboundgrpc"
)

func serveGuarded(t *testing.T, p *rebound.Policy, handle handler, opts ...reboundgrpc.ServerOption) *server {
	guard := must(reboundgrpc.NewServer(p, opts...))
	return serve(t, handle, grpc.UnaryInterceptor(guard.Unary), grpc.StreamInterceptor(guard.Stream))
}

func TestStreamsThatReachAServersTimeLimitLeaveUnaryCallsServed(t *testing.T) {
	for _, name := range []string{"/test.Shop/Flow", "/test.Shop/Open", "/test.Shop/Quiet", method} {
		t.Run(name, func(t *testing.T) {
			p, log := observed("TIMEOUT(100ms) > CB(50%, wait:1h)")
			conn := dial(t, serveGuarded(t, p, byMethod), rebound.MustParse("CB(50%, wait:1h)"))
			together(5, func() {
				if err := follow(t.Context(), conn, bidi, name); status.Code(err) != codes.DeadlineExceeded {
					t.Error(err)
				}
			})
			eventually(t, "they are counted", func() bool { return len(log.codes(rebound.EventCall)) == 5 })
			if slices.Contains(log.codes(rebound.EventCall), codes.OK) {
				t.Error("a stream that was cut short is reported as a success")
			}
			must(0, p.Update("CB(50%, wait:1h)"))
			if _, err := unary(t.Context(), conn, method); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestAnUploadWhoseHandlerHangsOpensAServersBreaker(t *testing.T) {
	p := rebound.MustParse("TIMEOUT(200ms) > CB(minCalls:1, wait:1h)")
	server := grpc.NewServer(grpc.StreamInterceptor(must(reboundgrpc.NewServer(p)).Stream))
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "test.Shop", Streams: []grpc.StreamDesc{{
		StreamName: "Pay", ClientStreams: true,
		Handler: func(_ any, stream grpc.ServerStream) error {
			_, _ = readAll(stream)
			return hang(0, stream)
		},
	}}}, nil)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn := dial(t, listener, once)
	eventually(t, "it opens", func() bool {
		_, _ = unary(t.Context(), conn, method)
		return p.BreakerState() == breaker.Open
	})
}

func TestAServersProbePassesAsSoonAsItsAnswerBegins(t *testing.T) {
	for name, begin := range map[string]func(grpc.ServerStream) error{
		"headers": func(stream grpc.ServerStream) error { return stream.SendHeader(nil) },
		"a reply": func(stream grpc.ServerStream) error { return stream.SendMsg(wrapperspb.String("first")) },
	} {
		t.Run(name, func(t *testing.T) {
			p := rebound.MustParse("CB(minCalls:1, halfOpen:1, wait:10ms)")
			conn := dial(t, serveGuarded(t, p, func(n int, stream grpc.ServerStream) error {
				if n != 2 {
					return byMethod(n, stream)
				}
				_ = begin(stream)
				return hang(n, stream)
			}), once)
			_ = follow(t.Context(), conn, watch, "/test.Shop/Break")
			eventually(t, "it is half-open", func() bool { return p.BreakerState() == breaker.HalfOpen })
			must(must(ask(t.Context(), conn, watch, method)).Header())
			if _, err := unary(t.Context(), conn, method); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestOneClientsFailuresShutOutNoOther(t *testing.T) {
	tenant := func(ctx context.Context) string {
		return strings.Join(metadata.ValueFromIncomingContext(ctx, "tenant"), "")
	}
	for _, method := range []string{"/test.Unary/Call", method} {
		s := serveGuarded(t, rebound.MustParse("CB(50%, wait:1h)"), func(_ int, stream grpc.ServerStream) error {
			switch {
			case tenant(stream.Context()) == "bad":
				return status.Error(codes.Internal, "broken")
			case method == "/test.Unary/Call":
				return nil
			}
			return echo(stream)
		}, reboundgrpc.LimitBy(tenant))
		conn := dial(t, s, once)
		var last error
		for range 20 {
			for range 10 {
				_, last = unary(metadata.AppendToOutgoingContext(t.Context(), "tenant", "bad"), conn, method)
			}
			must(unary(metadata.AppendToOutgoingContext(t.Context(), "tenant", "good"), conn, method))
		}
		if status.Code(last) != codes.Unavailable {
			t.Error("the client that fails was never refused:", last)
		}
	}
}

func TestStalledStreamsGiveTheirSlotsBackAndOpenNoBreaker(t *testing.T) {
	for name, transfer := range map[string]func(grpc.ServerStream, any) error{"RecvMsg": grpc.ServerStream.RecvMsg, "SendMsg": grpc.ServerStream.SendMsg} {
		t.Run(name, func(t *testing.T) {
			p, log := observed("CB(50%, wait:1h) > BULKHEAD(5) > TIMEOUT(200ms)")
			conn := dial(t, serveGuarded(t, p, func(n int, stream grpc.ServerStream) (err error) {
				if n > 5 {
					return echo(stream)
				}
				for value := wrapperspb.String(strings.Repeat("x", 1<<16)); err == nil; {
					err = transfer(stream, value)
				}
				return err
			}), once)
			for range 5 { // which neither send nor read
				must(conn.NewStream(t.Context(), bidi, method))
			}
			eventually(t, "they end", func() bool { return len(log.codes(rebound.EventCall)) == 5 })
			must(0, p.Update("CB(50%, wait:1h) > BULKHEAD(5)"))
			if _, err := unary(t.Context(), conn, method); err != nil {
				t.Error(err)
			}
		})
	}
}
