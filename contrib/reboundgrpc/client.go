// Package reboundgrpc runs gRPC calls under a rebound policy. [UnaryClient] and
// [StreamClient] are interceptors for a client, and [NewServer] makes those for a server.
//
//	conn, err := grpc.NewClient(target, credentials, grpc.WithChainUnaryInterceptor(reboundgrpc.UnaryClient(policy)))
//
// A client retries only the codes in RETRY's codes, which by default is UNAVAILABLE,
// and obeys server pushback and RetryInfo. A call that was sent and got no clear answer
// is not repeated unless it is [Idempotent]; see [OutcomeUnknown]. Each target has its own
// breaker and limits. Errors keep a status code, and errors.Is and errors.As find
// rebound's errors in them.
package reboundgrpc

import (
	"context"
	"io"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

// A ClientOption adjusts UnaryClient or StreamClient.
type ClientOption func(*client)

type client struct {
	fallback      *rebound.Policy // for the calls that pick has none for
	pick          func(context.Context, *grpc.ClientConn, string) *rebound.Policy
	idempotent    []string
	sendsPriority bool
}

func newClient(p *rebound.Policy, opts []ClientOption) *client {
	if p == nil {
		p = rebound.Default()
	}
	c := &client{fallback: p}
	for _, apply := range opts {
		apply(c)
	}
	return c
}

// rpc is what a unary call and a stream have in common.
type rpc struct {
	*client
	policy  *rebound.Policy
	conn    *grpc.ClientConn
	method  string
	inDoubt atomic.Bool // some attempt may have been carried out
}

func (r *rpc) Key(any) string { return r.conn.Target() }

func (r *rpc) Describe(_, _ any) driver.Target {
	return driver.Target{Method: r.method, Host: r.conn.Target()}
}

// UnaryClient returns an interceptor for unary calls. A nil policy means rebound.Default.
func UnaryClient(p *rebound.Policy, opts ...ClientOption) grpc.UnaryClientInterceptor {
	c := newClient(p, opts)
	return func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		call := &unary{ctx: ctx, req: req, reply: reply, invoke: invoke, opts: opts}
		call.client, call.policy, call.conn, call.method = c, c.policyFor(ctx, conn, method), conn, method
		_, interrupted, err := call.policy.Engine().Call(c.outgoing(ctx), call, nil, driver.Mode{HostKey: true})
		return withStatus(err, interrupted)
	}
}

// A unary is one call. Its attempts never overlap.
type unary struct {
	rpc
	ctx        context.Context // the caller's
	req, reply any
	invoke     grpc.UnaryInvoker
	opts       []grpc.CallOption

	first sending
	sent  bool
}

// A sending is what grpc-go is given to fill in. Each has its own, in case an interceptor beneath leaves one running.
type sending struct {
	header, trailer metadata.MD
	reached         peer.Peer // filled in only if the call got a stream

	room [5]grpc.CallOption // for ours, and the few that generated code and callers add
}

func (u *unary) Attempt(ctx context.Context, _ any, rules *driver.Rules) (any, *driver.Outcome) {
	return nil, u.attempt(ctx, rules, func() (*driver.Outcome, ending) { return u.send(ctx) })
}

func (u *unary) send(ctx context.Context) (*driver.Outcome, ending) {
	s := &u.first
	if u.sent {
		s = &sending{}
	}
	u.sent = true
	opts := append(append(s.room[:0], grpc.Header(&s.header), grpc.Trailer(&s.trailer), grpc.Peer(&s.reached)), u.opts...)
	told := withPatience(ctx, driver.WillWait(u.ctx, 0)) // TIMEOUT travels as the deadline
	err := u.invoke(told, u.method, u.req, u.reply, u.conn, opts...)
	if err == nil {
		return nil, ending{}
	}
	end := ending{err: err, opened: s.reached.Addr != nil, headers: s.header != nil, trailer: s.trailer}
	// grpc-go resends a refused stream once, and returns a bare io.EOF if the new one ends before the request is written.
	if err == io.EOF && end.opened && !end.heard() { //nolint:errorlint // a wrapped one is somebody else's
		end = ending{err: status.Error(codes.Unavailable, endedUnsent)}
	}
	return u.failed(ctx, end), end
}
