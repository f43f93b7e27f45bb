package bench

import (
	"context"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/failsafe-go/failsafe-go/failsafegrpc"
	grpcretry "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/retry"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundgrpc"
)

func grpcRows() []Row {
	direct := func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		return invoke(ctx, method, req, reply, conn, opts...)
	}
	guard, _ := reboundgrpc.NewServer(rebound.MustParse("BULKHEAD(10)")) // it fails only for a line that a server cannot run
	return []Row{
		{Name: "gRPC unary under TIMEOUT > RETRY, added", Floor: invoked(direct), Targets: []Target{{"go-grpc-middleware", 2}}, Contenders: []Contender{
			{"rebound", invoked(reboundgrpc.UnaryClient(rebound.MustParse("TIMEOUT(3s) > RETRY(3)")))},
			{"go-grpc-middleware", invoked(grpcretry.UnaryClientInterceptor(grpcretry.WithMax(3), grpcretry.WithPerRetryTimeout(3*time.Second)))},
		}, Bare: []Contender{{"context.WithTimeout alone", invoked(timeLimitOnly)}}},
		{Name: "gRPC server under BULKHEAD", Targets: []Target{{Fastest, 1}}, Contenders: []Contender{
			{"rebound", handled(guard.Unary)},
			{"failsafe", handled(failsafegrpc.NewUnaryServerInterceptor(bulkhead.New[any](10)))},
		}},
	}
}

// timeLimitOnly is the least that any interceptor with a time limit does.
func timeLimitOnly(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return invoke(ctx, method, req, reply, conn, opts...)
}

// invoked calls a stub that, as grpc-go does, asks for the context's Done. The connection never dials.
func invoked(intercept grpc.UnaryClientInterceptor) func(*testing.B) {
	return func(b *testing.B) {
		conn, err := grpc.NewClient("passthrough:///127.0.0.1:1", grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			b.Fatal(err)
		}
		defer func() { _ = conn.Close() }()
		calls := 0
		invoke := func(ctx context.Context, _ string, _, _ any, _ *grpc.ClientConn, _ ...grpc.CallOption) error {
			_ = ctx.Done()
			return flaky(&calls, 1)
		}
		b.ResetTimer()
		for range b.N {
			_ = intercept(background, "/shop.Orders/Get", nil, nil, conn, invoke)
		}
		expect(b, calls, 1)
	}
}

func handled(intercept grpc.UnaryServerInterceptor) func(*testing.B) {
	return func(b *testing.B) {
		calls, info := 0, &grpc.UnaryServerInfo{FullMethod: "/shop.Orders/Get"}
		handle := func(context.Context, any) (any, error) { return nil, flaky(&calls, 1) }
		for range b.N {
			_, _ = intercept(b.Context(), nil, info, handle)
		}
		expect(b, calls, 1)
	}
}
