package reboundgrpc_test

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundgrpc"
)

// The server answers UNAVAILABLE twice, and the caller sees only the success that follows.
func ExampleUnaryClient_unavailable() {
	var requests atomic.Int32
	server := grpc.NewServer(grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if requests.Add(1) <= 2 {
			return nil, status.Error(codes.Unavailable, "starting up")
		}
		return handle(ctx, req)
	}))
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	ctx, target := context.Background(), listener.Addr().String()

	policy := rebound.MustParse("TIMEOUT(3s) > RETRY(4, waitDuration:100ms, backoff:2, jitter:full) > CB(50%)")
	conn, err := grpc.NewClient(target, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithChainUnaryInterceptor(reboundgrpc.UnaryClient(policy)),
		grpc.WithChainStreamInterceptor(reboundgrpc.StreamClient(policy)))
	if err != nil {
		panic(err)
	}
	defer func() { _ = conn.Close() }()

	reply, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	fmt.Println(reply.GetStatus(), err, "after", requests.Load(), "requests")
	// Output: SERVING <nil> after 3 requests
}
