package reboundgrpc_test

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundgrpc"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var unavailable = status.Error(codes.Unavailable, "busy")

// A handler gets the number of the call, from 1, and serves it as a stream, which is what any call is on the wire.
type handler func(n int, stream grpc.ServerStream) error

type server struct {
	net.Listener
	calls atomic.Int32
	conns sync.Map
}

func (s *server) Accept() (net.Conn, error) {
	conn, err := s.Listener.Accept()
	if err == nil {
		s.conns.Store(conn, true)
	}
	return conn, err
}

func (s *server) dropConnections() {
	for conn := range s.conns.Range {
		_ = conn.(net.Conn).Close()
		s.conns.Delete(conn)
	}
}

func serve(t *testing.T, handle handler, opts ...grpc.ServerOption) *server {
	s := &server{Listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	inner := grpc.NewServer(append(opts, grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		return handle(int(s.calls.Add(1)), stream)
	}))...)
	inner.RegisterService(&grpc.ServiceDesc{ServiceName: "test.Unary", Methods: []grpc.MethodDesc{{
		MethodName: "Call",
		Handler: func(_ any, ctx context.Context, _ func(any) error, guard grpc.UnaryServerInterceptor) (any, error) {
			return guard(ctx, nil, &grpc.UnaryServerInfo{}, func(ctx context.Context, _ any) (any, error) {
				return wrapperspb.String("ok"), handle(int(s.calls.Add(1)), contextOnly{ctx: ctx})
			})
		},
	}}}, nil)
	go func() { _ = inner.Serve(s) }()
	t.Cleanup(inner.Stop)
	return s
}

type contextOnly struct {
	grpc.ServerStream
	ctx context.Context
}

func (c contextOnly) Context() context.Context { return c.ctx }

func dial(t *testing.T, to net.Listener, p *rebound.Policy, opts ...reboundgrpc.ClientOption) *grpc.ClientConn {
	conn := must(grpc.NewClient(to.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithChainUnaryInterceptor(reboundgrpc.UnaryClient(p, opts...)), grpc.WithChainStreamInterceptor(reboundgrpc.StreamClient(p, opts...))))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// connect waits for a connection, so that no time limit is spent on making it.
func connect(t *testing.T, conn *grpc.ClientConn) {
	conn.Connect()
	for state := conn.GetState(); state != connectivity.Ready; state = conn.GetState() {
		conn.WaitForStateChange(t.Context(), state)
	}
}

// readAll joins the messages up to the end of a stream.
func readAll(from interface{ RecvMsg(any) error }) (all string, err error) {
	for {
		var m wrapperspb.StringValue
		if err := from.RecvMsg(&m); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return all, err
		}
		all += m.Value
	}
}

func echo(stream grpc.ServerStream) error {
	all, _ := readAll(stream)
	return stream.SendMsg(wrapperspb.String(all))
}

// failing answers with each error in turn, and then echoes.
func failing(errs ...error) handler {
	return func(n int, stream grpc.ServerStream) error {
		if n <= len(errs) {
			return errs[n-1]
		}
		return echo(stream)
	}
}

func hang(_ int, stream grpc.ServerStream) error {
	<-stream.Context().Done()
	return stream.Context().Err()
}

type caller func(ctx context.Context, conn *grpc.ClientConn, method string) (string, error)

func unary(ctx context.Context, conn *grpc.ClientConn, method string) (string, error) {
	var reply wrapperspb.StringValue
	err := conn.Invoke(ctx, method, wrapperspb.String("ab"), &reply)
	return reply.Value, err
}

var bidi = &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}

func streaming(ctx context.Context, conn *grpc.ClientConn, method string) (string, error) {
	stream, err := conn.NewStream(ctx, bidi, method)
	if err != nil {
		return "", err
	}
	m := wrapperspb.String("a")
	_ = stream.SendMsg(m)
	m.Value = "b" // a replay must not see this in the first message
	_, _ = stream.SendMsg(m), stream.CloseSend()
	return readAll(stream)
}

func bothKinds(t *testing.T, test func(*testing.T, caller)) {
	t.Run("unary", func(t *testing.T) { test(t, unary) })
	t.Run("stream", func(t *testing.T) { test(t, streaming) })
}

const method = "/test.Shop/Pay"
