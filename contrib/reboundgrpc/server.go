package reboundgrpc

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	grpcpeer "google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/adapter"
	"github.com/rebound-go/rebound/internal/peer"
)

// A Server guards a gRPC server with LIMIT, BULKHEAD, CB and the time limits.
//
// LIMIT is for each client, does not wait unless it has a maxWait, and refuses with
// RESOURCE_EXHAUSTED. BULKHEAD and CB guard the whole server, and refuse with
// UNAVAILABLE. A refusal says when to come back, where that is known. Time limits end
// the handler's context, and for a stream cover all of it.
type Server struct {
	engine adapter.Engine
	key    func(context.Context) string
}

// A ServerOption adjusts a Server.
type ServerOption func(*Server)

// LimitBy chooses which calls share a LIMIT: those for which key returns the same
// string. To limit the server as a whole, return "". The default is the client's IP
// address, or its /64 in IPv6.
func LimitBy(key func(context.Context) string) ServerOption { return func(s *Server) { s.key = key } }

// NewServer returns the interceptors for a policy. One with RETRY or HEDGE is an
// error, here and in later updates.
func NewServer(p *rebound.Policy, opts ...ServerOption) (*Server, error) {
	if p == nil {
		return nil, errors.New("reboundgrpc: NewServer needs a policy")
	}
	s := &Server{adapter.Of(p), peerAddress}
	for _, apply := range opts {
		apply(s)
	}
	if err := s.engine.Serve(); err != nil {
		return nil, err
	}
	return s, nil
}

func peerAddress(ctx context.Context) string {
	if p, ok := grpcpeer.FromContext(ctx); ok && p.Addr != nil {
		return cmp.Or(peer.Network(p.Addr.String()), p.Addr.String())
	}
	return ""
}

// Unary is a grpc.UnaryServerInterceptor.
func (s *Server) Unary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
	err = s.guard(ctx, info.FullMethod, func(ctx context.Context) (err error) {
		reply, err = handle(ctx, req)
		return err
	})
	return reply, err
}

// Stream is a grpc.StreamServerInterceptor.
func (s *Server) Stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	return s.guard(stream.Context(), info.FullMethod, func(ctx context.Context) error { return handle(service, &boundedStream{stream, ctx}) })
}

type boundedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s *boundedStream) Context() context.Context { return s.ctx }

func (s *boundedStream) RecvMsg(m any) error { return s.within(s.ServerStream.RecvMsg, m) }
func (s *boundedStream) SendMsg(m any) error { return s.within(s.ServerStream.SendMsg, m) }

// within leaves a blocked transfer behind when a time limit strikes. The handler's return then ends it.
func (s *boundedStream) within(transfer func(any) error, m any) error {
	ours, _ := s.ctx.Deadline()
	if callers, _ := s.ServerStream.Context().Deadline(); ours.Equal(callers) {
		return transfer(m)
	}
	if s.ctx.Err() == nil {
		done := make(chan error, 1)
		go func() { done <- transfer(m) }()
		select {
		case err := <-done:
			return err
		case <-s.ctx.Done():
		}
	}
	return status.FromContextError(s.ctx.Err()).Err()
}

func (s *Server) guard(ctx context.Context, method string, handle func(context.Context) error) error {
	_, interrupted, err := s.engine.Call(ctx, &handler{method: method, handle: handle}, nil, adapter.Mode{Server: &adapter.Server{Peer: s.key(ctx), Caller: ctx}})
	if refusal, ok := errors.AsType[*rebound.RejectedError](err); ok && refusal.RetryAfter() > 0 {
		_ = grpc.SetTrailer(ctx, metadata.Pairs(pushbackKey, strconv.FormatInt(refusal.RetryAfter().Milliseconds()+1, 10)))
	} else if errors.Is(err, rebound.ErrOutcomeUnknown) { // the handler's own write may have taken effect
		_ = grpc.SetTrailer(ctx, metadata.Pairs(pushbackKey, "-1"))
	}
	return withStatus(err, interrupted)
}

type handler struct {
	adapter.Plain
	method string
	handle func(context.Context) error
}

func (h *handler) Target(any) adapter.Target { return adapter.Target{Method: h.method} }

func (h *handler) Attempt(ctx context.Context, _ any, _ *adapter.Rules) (any, int, *adapter.Verdict) {
	err := h.handle(ctx)
	if err == nil {
		return nil, 0, nil
	}
	verdict := judge(err, nil)
	if status.Code(err) == codes.ResourceExhausted { // one client's quota must not shut out the rest
		verdict.Counts = breaker.Success
	}
	return nil, 0, verdict
}
