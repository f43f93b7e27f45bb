package reboundgrpc

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/reboundhttp"
)

// A Server guards a gRPC server with LIMIT, BULKHEAD, CB and the time limits.
//
// LIMIT is for each client, does not wait unless it has a maxWait, and refuses with
// RESOURCE_EXHAUSTED. BULKHEAD guards the whole server. CB opens for a client whose calls
// fail, and for all if many clients' do. Both refuse with UNAVAILABLE. A refusal says when to
// come back, where that is known. Time limits end the handler's context, and for a stream
// cover all of it. A call that they cut short ends with DEADLINE_EXCEEDED.
//
// If a call that the handler makes under its context gives up, and the handler then fails, the
// trailer has negative pushback, so that the hops above do not retry as well. So that this arrives in time, the context
// of a handler whose calls have had to retry ends a little before its caller would leave.
type Server struct {
	engine   driver.Engine
	priority func(context.Context) rebound.Priority
	key      func(context.Context) string
	pick     func(context.Context, string) *rebound.Policy
	routes   rebound.Routes
}

// A ServerOption adjusts a Server.
type ServerOption func(*Server)

// LimitBy chooses which calls are one client, with one LIMIT and one breaker: those for which key
// returns the same string. To limit the server as a whole, return "". The default is the client's IP
// address, or its /64 in IPv6.
func LimitBy(key func(context.Context) string) ServerOption {
	return func(s *Server) {
		if key != nil {
			s.key = key
		}
	}
}

// NewServer returns the interceptors for a policy. One with RETRY, HEDGE or LIMIT(auto) is an
// error, here and in later updates.
func NewServer(p *rebound.Policy, opts ...ServerOption) (*Server, error) {
	if p == nil {
		return nil, errors.New("reboundgrpc: NewServer needs a policy")
	}
	s := &Server{engine: p.Engine(), key: peerAddress}
	for _, apply := range opts {
		apply(s)
	}
	if err := s.engine.Serve(); err != nil {
		return nil, err
	}
	if s.routes != nil {
		if err := s.routes.Serve(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Server) clientOf(ctx context.Context) *driver.Server {
	if client := s.key(ctx); client != "" {
		return &driver.Server{Client: client}
	}
	return &driver.Server{Client: peerAddress(ctx), Pooled: true}
}

func peerAddress(ctx context.Context) string {
	if p, ok := peer.FromContext(ctx); ok && p.Addr != nil {
		return reboundhttp.PeerAddress(&http.Request{RemoteAddr: p.Addr.String()})
	}
	return ""
}

// Unary is a grpc.UnaryServerInterceptor.
func (s *Server) Unary(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
	awaited, patience := await(s.prioritized(ctx))
	defer patience.End()
	err = s.guard(awaited, s.clientOf(ctx), &handler{method: info.FullMethod, handle: func(hop *driver.Hop) (err error) {
		reply, err = handle(hop, req)
		return err
	}})
	return reply, err
}

// Stream is a grpc.StreamServerInterceptor.
func (s *Server) Stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	awaited, patience := await(s.prioritized(stream.Context()))
	defer patience.End()
	bounded := newBoundedStream(awaited, patience, stream, info, s.clientOf(stream.Context()))
	return s.guard(&bounded.caller, bounded.call, &handler{method: info.FullMethod, stream: bounded, handle: func(hop *driver.Hop) error {
		stop := bounded.limitTo(hop)
		defer stop()
		err := handle(service, bounded)
		// A handler that stops when its context ends may return nil with replies still to send.
		if err == nil && expired(hop) && (info.IsServerStream || !bounded.replied.Load()) {
			return withStatus(rebound.ErrTimeout, true)
		}
		return err
	}})
}

func (s *Server) guard(ctx context.Context, call *driver.Server, h *handler) error {
	engine, err := s.engineFor(ctx, h.method)
	if err != nil {
		return status.Error(codes.Internal, err.Error())
	}
	_, interrupted, err := engine.Call(ctx, h, nil, driver.Mode{Server: call})
	if err == nil {
		return nil
	}
	_ = grpc.SetTrailer(ctx, h.failureTrailer(err))
	err = withStatus(err, interrupted)
	if !h.failedLate {
		return err
	}
	// The handler was stopped partway, and its own code could pass for word that nothing was done.
	st := status.Convert(err).Proto()
	st.Code = int32(codes.DeadlineExceeded)
	return &statusError{err, status.FromProto(st)}
}

// failureTrailer tells the client what became of a call, and whether and when to send it again.
func (h *handler) failureTrailer(err error) metadata.MD {
	refusal, refused := errors.AsType[*rebound.RejectedError](err)
	switch {
	case refused && refusal.RetryAfter() > 0:
		return metadata.Pairs(outcomeKey, outcomeRefused, pushbackKey, strconv.FormatInt(refusal.RetryAfter().Milliseconds()+1, 10))
	case refused, !h.ran:
		return metadata.Pairs(outcomeKey, outcomeRefused)
	case OutcomeUnknown(err):
		return metadata.Pairs(outcomeKey, outcomeUnknown, pushbackKey, noRetry)
	case h.hop.Spent() && h.passedOn:
		return metadata.Pairs(outcomeKey, outcomeFailed, outcomeKey, outcomeSpent, pushbackKey, noRetry)
	case h.hop.Spent() && h.troubled:
		return metadata.Pairs(outcomeKey, outcomeFailed, pushbackKey, noRetry)
	}
	// This overrules a refusal that the handler has copied from the trailer of a call of its own.
	return metadata.Pairs(outcomeKey, outcomeFailed)
}

// expired reports whether the deadline of ctx has passed. A call made under ctx can fail on
// that deadline a moment before ctx itself does.
func expired(ctx context.Context) bool {
	at, bounded := ctx.Deadline()
	return bounded && time.Until(at) <= 0 && !errors.Is(ctx.Err(), context.Canceled)
}

type handler struct {
	method     string
	handle     func(*driver.Hop) error
	hop        driver.Hop     // its context
	stream     *boundedStream // nil for a unary call
	ran        bool
	failedLate bool // it returned an error after its time had run out
	troubled   bool // its error is more than a plain no, such as NOT_FOUND
	passedOn   bool // its error holds that of a spent call of its own
}

func (h *handler) Describe(_, _ any) driver.Target { return driver.Target{Method: h.method} }

func (h *handler) Attempt(ctx context.Context, _ any, _ *driver.Rules) (any, *driver.Outcome) {
	h.hop.Context, h.ran = ctx, true
	err := h.handle(&h.hop)
	if err == nil {
		return nil, nil
	}
	h.failedLate = expired(ctx)
	failure := judge(withEnd(ctx, err), nil, false)
	h.troubled = h.failedLate || failure.Trouble != driver.Nobody
	h.passedOn = passedOn(err)
	if h.failedLate && h.stream != nil && h.stream.mayLast() {
		failure.Trouble = driver.Ours
	}
	return nil, failure
}
