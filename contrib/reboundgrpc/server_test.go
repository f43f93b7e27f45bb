package reboundgrpc_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundgrpc"
)

func Example() {
	guard, err := reboundgrpc.NewServer(rebound.MustParse("DEADLINE(5s) > LIMIT(100/s) > BULKHEAD(50)"))
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer(grpc.ChainUnaryInterceptor(guard.Unary), grpc.ChainStreamInterceptor(guard.Stream))

	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	target, credentials := listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())

	policy := rebound.MustParse("TIMEOUT(3s) > RETRY(4, waitDuration:100ms, backoff:2, jitter:full) > CB(50%)")
	conn, err := grpc.NewClient(target, credentials,
		grpc.WithChainUnaryInterceptor(reboundgrpc.UnaryClient(policy)),
		grpc.WithChainStreamInterceptor(reboundgrpc.StreamClient(policy)))

	fmt.Println(must(grpc_health_v1.NewHealthClient(must(conn, err)).Check(context.Background(), nil)).GetStatus(), conn.Close())
	// Output: SERVING <nil>
}

// guarded runs a test against the unary interceptor and the stream one.
func guarded(t *testing.T, line string, handle handler, test func(*testing.T, *server, func(context.Context, *rebound.Policy) error), opts ...reboundgrpc.ServerOption) {
	for _, method := range []string{"/test.Unary/Call", method} {
		t.Run(method, func(t *testing.T) {
			guard := must(reboundgrpc.NewServer(rebound.MustParse(line), opts...))
			s := serve(t, handle, grpc.UnaryInterceptor(guard.Unary), grpc.StreamInterceptor(guard.Stream))
			test(t, s, func(ctx context.Context, p *rebound.Policy) error {
				_, err := unary(ctx, dial(t, s, p), method)
				return err
			})
		})
	}
}

var once = rebound.MustParse("RETRY(1)")

func TestAServerLimitsEachClientAndSaysWhenToComeBack(t *testing.T) {
	tenant := reboundgrpc.LimitBy(func(ctx context.Context) string { return fmt.Sprint(metadata.ValueFromIncomingContext(ctx, "tenant")) })
	notFound := func(int, grpc.ServerStream) error { return status.Error(codes.NotFound, "") }
	guarded(t, "LIMIT(1/h)", notFound, func(t *testing.T, s *server, call func(context.Context, *rebound.Policy) error) {
		_, _ = call(t.Context(), once), call(metadata.AppendToOutgoingContext(t.Context(), "tenant", "b"), once)
		err := call(t.Context(), rebound.MustParse("RETRY(codes:RESOURCE_EXHAUSTED)"))
		gaveUp, _ := errors.AsType[*rebound.ExhaustedError](err)
		if status.Code(err) != codes.ResourceExhausted || gaveUp == nil || gaveUp.RetryAfter() < 59*time.Minute || s.calls.Load() != 2 {
			t.Error(err, s.calls.Load())
		}
	}, tenant)
}

func TestAServersTimeLimitEndsTheHandlerAndOpensTheBreaker(t *testing.T) {
	guarded(t, "TIMEOUT(20ms) > CB(minCalls:1)", hang, func(t *testing.T, s *server, call func(context.Context, *rebound.Policy) error) {
		first, second := call(t.Context(), once), call(t.Context(), once)
		if status.Code(first) != codes.DeadlineExceeded || status.Code(second) != codes.Unavailable || reboundgrpc.OutcomeUnknown(second) || s.calls.Load() != 1 {
			t.Error(first, second, s.calls.Load())
		}
	})
}

func TestAServerRefusesStepsThatWouldRunAHandlerTwice(t *testing.T) {
	p := rebound.MustParse("CB")
	must(reboundgrpc.NewServer(p))
	if _, err := reboundgrpc.NewServer(rebound.Default()); err == nil || p.Update("RETRY") == nil {
		t.Error("RETRY was accepted")
	}
}

func TestAServersTimeLimitEndsAStreamThatIsBlocked(t *testing.T) {
	guard := must(reboundgrpc.NewServer(rebound.MustParse("DEADLINE(50ms)")))
	s := serve(t, func(_ int, stream grpc.ServerStream) error { return stream.RecvMsg(&emptypb.Empty{}) }, grpc.StreamInterceptor(guard.Stream))
	if _, err := readAll(must(dial(t, s, once).NewStream(t.Context(), bidi, method))); status.Code(err) != codes.DeadlineExceeded {
		t.Error(err)
	}
}

func TestAnUnknownOutcomeStopsRetriesUpstreamToo(t *testing.T) {
	var backend atomic.Pointer[server]
	backend.Store(serve(t, func(int, grpc.ServerStream) error {
		backend.Load().dropConnections()
		return nil
	}))
	conn := dial(t, backend.Load(), rebound.MustParse(thrice))
	forward := func(_ int, stream grpc.ServerStream) error {
		_, err := unary(stream.Context(), conn, method)
		return err
	}
	guarded(t, "CB", forward, func(t *testing.T, s *server, call func(context.Context, *rebound.Policy) error) {
		if err := call(t.Context(), rebound.MustParse(thrice)); !reboundgrpc.OutcomeUnknown(err) || s.calls.Load() != 1 {
			t.Error(err, s.calls.Load())
		}
	})
}

func TestAHandlerThatFailsAfterItsTimeLimitIsNotRunAgain(t *testing.T) {
	late := func(_ int, stream grpc.ServerStream) error {
		<-stream.Context().Done()
		return unavailable
	}
	guarded(t, "DEADLINE(20ms)", late, func(t *testing.T, s *server, call func(context.Context, *rebound.Policy) error) {
		err := call(t.Context(), rebound.MustParse(thrice))
		if st := status.Convert(err); st.Code() != codes.DeadlineExceeded || st.Message() != "busy" || !reboundgrpc.OutcomeUnknown(err) || s.calls.Load() != 1 {
			t.Error(err, s.calls.Load())
		}
	})
}

func TestARefusalIsClearEvenAfterHeaders(t *testing.T) {
	p := rebound.MustParse("CB")
	p.ForceOpen()
	headersFirst := func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		_ = stream.SendHeader(nil)
		return handle(service, stream)
	}
	s := serve(t, hang, grpc.ChainStreamInterceptor(headersFirst, must(reboundgrpc.NewServer(p)).Stream))
	bothKinds(t, func(t *testing.T, call caller) {
		if _, err := call(t.Context(), dial(t, s, once), method); status.Code(err) != codes.Unavailable || reboundgrpc.OutcomeUnknown(err) {
			t.Error(err)
		}
	})
}
