package reboundgrpc_test

import (
	"context"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundgrpc"
)

// A fault is what the ledger does between an attempt's write and its answer.
type fault string

const (
	noFault        fault = "none"
	stall          fault = "stall"
	dropConnection fault = "drop the connection"
	resetStream    fault = "reset the stream"
	pastClientSize fault = "reply too large for the client"
	pastServerSize fault = "reply too large for the server"
	handlerInDoubt fault = "the handler is in doubt"
)

const (
	clientSizeLimit = 1 << 10
	serverSizeLimit = 2 << 10
	headerSizeLimit = 4 << 10
	ledgerAnswer    = "the ledger's answer"
	receipt         = "receipt"
)

// An attempt is one trip to the ledger: what it is to meet, and what came of it.
type attempt struct {
	Acts, Headers bool
	Fault         fault
	Code          codes.Code
	Pushback      []string

	Outer      int            // the number of the outer policy's attempt
	Seen       *status.Status // by the client, beneath the policy
	Ran, Wrote bool
	Cut        bool // a guard's time limit stopped the handler
}

// An entry is one write that a client wants made.
type entry struct {
	scenario
	mu       sync.Mutex
	attempts []*attempt
	keys     map[string]bool
	reply    string
	err      error
}

// A ledger is a server that records each write that it carries out.
type ledger struct {
	server
	grpc    *grpc.Server
	entries sync.Map
}

var ledgerStreams = []grpc.StreamDesc{
	{StreamName: "Download", ServerStreams: true},
	{StreamName: "Upload", ClientStreams: true},
	{StreamName: "Both", ServerStreams: true, ClientStreams: true},
}

func newLedger() *ledger {
	l := &ledger{grpc: grpc.NewServer(grpc.MaxSendMsgSize(serverSizeLimit), grpc.WaitForHandlers(true))}
	l.Listener = must(net.Listen("tcp", "127.0.0.1:0"))
	service := &grpc.ServiceDesc{ServiceName: "test.Ledger", Methods: []grpc.MethodDesc{{MethodName: "Unary", Handler: l.serveUnary}}}
	for _, desc := range ledgerStreams {
		desc.Handler = func(_ any, stream grpc.ServerStream) error { return l.serveStream(desc, stream) }
		service.Streams = append(service.Streams, desc)
	}
	l.grpc.RegisterService(service, nil)
	go func() { _ = l.grpc.Serve(&l.server) }()
	return l
}

func incoming(ctx context.Context, key string) string {
	return strings.Join(metadata.ValueFromIncomingContext(ctx, key), "")
}

func (l *ledger) find(ctx context.Context) (*entry, *attempt) {
	found, _ := l.entries.Load(incoming(ctx, "entry"))
	e := found.(*entry)
	e.mu.Lock()
	defer e.mu.Unlock()
	return e, e.attempts[must(strconv.Atoi(incoming(ctx, "attempt")))]
}

func (l *ledger) serveUnary(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // the signature is grpc.MethodHandler
	if err := decode(&wrapperspb.StringValue{}); err != nil {
		return nil, err
	}
	e, a := l.find(ctx)
	handle := func(ctx context.Context, _ any) (any, error) {
		reply, err := l.carryOut(ctx, e, a)
		return wrapperspb.String(reply), err
	}
	if e.guard == nil {
		return handle(ctx, nil)
	}
	return e.guard.Unary(ctx, nil, &grpc.UnaryServerInfo{}, handle)
}

func (l *ledger) serveStream(desc grpc.StreamDesc, stream grpc.ServerStream) error {
	e, a := l.find(stream.Context())
	handle := func(_ any, stream grpc.ServerStream) error {
		if err := stream.RecvMsg(&wrapperspb.StringValue{}); err != nil {
			return err
		}
		if a.Headers && desc.ServerStreams {
			_ = stream.SendMsg(wrapperspb.String("")) // so that the fault cuts a stream that has begun
		}
		reply, err := l.carryOut(stream.Context(), e, a)
		if err != nil || a.Cut { // like many handlers, it returns nil when its context ends
			return err
		}
		return stream.SendMsg(wrapperspb.String(reply))
	}
	if e.guard == nil {
		return handle(nil, stream)
	}
	return e.guard.Stream(nil, stream, &grpc.StreamServerInfo{IsClientStream: desc.ClientStreams, IsServerStream: desc.ServerStreams}, handle)
}

func (l *ledger) carryOut(ctx context.Context, e *entry, a *attempt) (reply string, err error) {
	e.record(a, incoming(ctx, "idempotency-key"))
	if a.Headers {
		_ = grpc.SendHeader(ctx, nil)
	}
	_ = grpc.SetTrailer(ctx, metadata.MD{"grpc-retry-pushback-ms": a.Pushback})
	answer := status.Error(a.Code, ledgerAnswer)
	switch a.Fault {
	case noFault:
	case stall:
		select {
		case <-ctx.Done():
			a.Cut = e.guard != nil
		case <-time.After(40 * time.Millisecond):
		}
	case dropConnection:
		l.dropConnections()
	case resetStream: // grpc-go resets a stream whose trailer is more than the client accepts
		_ = grpc.SetTrailer(ctx, metadata.Pairs("padding", strings.Repeat("x", headerSizeLimit)))
	case pastClientSize:
		return strings.Repeat("x", clientSizeLimit), nil
	case pastServerSize:
		return strings.Repeat("x", serverSizeLimit), nil
	case handlerInDoubt:
		return "", rebound.Unknown(status.Error(max(a.Code, codes.Unknown), ledgerAnswer))
	}
	return receipt, answer
}

// record makes the attempt's write, unless its key has been seen.
func (e *entry) record(a *attempt, key string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	a.Ran = true
	a.Wrote = a.Acts && !e.keys[key]
	if a.Wrote && key != "" {
		e.keys[key] = true
	}
}

func newGuard(line string) *reboundgrpc.Server {
	if line == "" {
		return nil
	}
	return must(reboundgrpc.NewServer(rebound.MustParse(line)))
}
