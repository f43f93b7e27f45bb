package gauntlet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/rebound-go/rebound/contrib/reboundgrpc"
)

var methods = map[shape]string{read: "/Service/Read", write: "/Service/Write", upload: "/Service/Upload", stream: "/Service/Stream"}

func (t *trial) openGRPC() sender {
	listener, dial := t.listen()
	server := grpc.NewServer(t.serverOptions()...)
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "Service",
		Methods:     []grpc.MethodDesc{t.unaryMethod("Read"), t.unaryMethod("Write")},
		Streams: []grpc.StreamDesc{
			{StreamName: "Upload", ClientStreams: true, Handler: t.serveStream},
			{StreamName: "Stream", ServerStreams: true, Handler: t.serveStream},
		},
	}, nil)
	go func() { _ = server.Serve(listener) }()
	conn, err := grpc.NewClient("passthrough:///127.0.0.1", append(t.clientOptions(),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		// grpc-go's own random wait before it reconnects would hide the policy's.
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 10 * ms, Multiplier: 1, MaxDelay: 10 * ms}, MinConnectTimeout: time.Minute}),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return dial(ctx) }))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = conn.Close()
		server.Stop()
	})
	return func(ctx context.Context, id int) error {
		c, ctx := t.calls[id], metadata.AppendToOutgoingContext(ctx, "call", strconv.Itoa(id))
		if c.pieces == 0 {
			return conn.Invoke(ctx, methods[c.shape], &emptypb.Empty{}, &emptypb.Empty{})
		}
		return sendStream(ctx, conn, c)
	}
}

func (t *trial) clientOptions() []grpc.DialOption {
	switch {
	case t.way.server || t.policy == none:
		return nil
	case t.policy.peer != nil:
		return []grpc.DialOption{grpc.WithUnaryInterceptor(t.policy.peer.grpcClient())}
	}
	p, reads := t.rebound(), reboundgrpc.Idempotent(methods[read], methods[stream])
	return []grpc.DialOption{
		grpc.WithUnaryInterceptor(reboundgrpc.UnaryClient(p, reads)),
		grpc.WithStreamInterceptor(reboundgrpc.StreamClient(p, reads)),
	}
}

func (t *trial) serverOptions() []grpc.ServerOption {
	options := []grpc.ServerOption{grpc.InTapHandle(func(ctx context.Context, info *tap.Info) (context.Context, error) {
		id, err := strconv.Atoi(info.Header.Get("call")[0])
		return context.WithValue(ctx, idKey{}, id), err
	})}
	if t.wire == recycled {
		options = append(options, grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: 20 * ms}))
	}
	switch {
	case !t.way.server || t.policy == none:
		return options
	case t.policy.peer != nil:
		return append(options, grpc.UnaryInterceptor(t.policy.peer.grpcServer()))
	}
	guard, err := reboundgrpc.NewServer(t.rebound(), reboundgrpc.LimitBy(func(ctx context.Context) string { return t.client(ctx.Value(idKey{}).(int)) }))
	if err != nil {
		t.Fatal(err)
	}
	return append(options, grpc.UnaryInterceptor(guard.Unary), grpc.StreamInterceptor(guard.Stream))
}

func sendStream(ctx context.Context, conn *grpc.ClientConn, c call) error {
	s, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: c.shape == upload, ServerStreams: c.shape == stream}, methods[c.shape])
	if err != nil {
		return err
	}
	// An error of a send comes from the next receive too.
	send := func() error { return s.SendMsg(&emptypb.Empty{}) }
	if c.shape == upload {
		_ = produce(ctx, c, send)
		_ = s.CloseSend()
		return s.RecvMsg(&emptypb.Empty{})
	}
	_ = send()
	_ = s.CloseSend()
	got, err := drain(s.RecvMsg)
	if err == nil && got != c.pieces {
		return fmt.Errorf("got %d pieces of %d", got, c.pieces)
	}
	return err
}

func drain(receive func(any) error) (int, error) {
	for n := 0; ; n++ {
		if err := receive(&emptypb.Empty{}); errors.Is(err, io.EOF) {
			return n, nil
		} else if err != nil {
			return n, err
		}
	}
}

func (t *trial) unaryMethod(name string) grpc.MethodDesc {
	serve := func(ctx context.Context, _ any) (any, error) {
		return &emptypb.Empty{}, t.serveGRPC(ctx, func(c call) error { return produce(ctx, c, func() error { return nil }) })
	}
	return grpc.MethodDesc{MethodName: name, Handler: func(_ any, ctx context.Context, decode func(any) error, guard grpc.UnaryServerInterceptor) (any, error) {
		req := &emptypb.Empty{}
		if err := decode(req); err != nil {
			return nil, err
		}
		if guard == nil {
			return serve(ctx, req)
		}
		return guard(ctx, req, &grpc.UnaryServerInfo{FullMethod: "/Service/" + name}, serve)
	}}
}

func (t *trial) serveStream(_ any, s grpc.ServerStream) error {
	reply := func() error { return s.SendMsg(&emptypb.Empty{}) }
	return t.serveGRPC(s.Context(), func(c call) error {
		if c.shape == stream {
			if err := s.RecvMsg(&emptypb.Empty{}); err != nil {
				return err
			}
			return produce(s.Context(), c, reply)
		}
		if _, err := drain(s.RecvMsg); err != nil {
			return err
		}
		return reply()
	})
}

func (t *trial) serveGRPC(ctx context.Context, work func(call) error) error {
	id := ctx.Value(idKey{}).(int)
	switch t.receive(ctx, id) {
	case failed:
		return status.Error(codes.Unavailable, "unavailable")
	case throttled:
		_ = grpc.SetTrailer(ctx, metadata.Pairs("grpc-retry-pushback-ms", "1000"))
		return status.Error(codes.ResourceExhausted, "too many requests")
	case hung:
		return ctx.Err()
	default:
		return work(t.calls[id])
	}
}
