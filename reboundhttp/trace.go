package reboundhttp

import (
	"context"
	"errors"
	"net"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rebound-go/rebound/internal/seam"
)

// maxInterim is how many 1xx responses may come before the final one. net/http leaves that
// limit to whoever watches them.
const maxInterim = 100_000

var (
	errResendStopped = errors.New("http2: the server dropped the stream")
	errInterim       = errors.New("reboundhttp: the server sent too many 1xx responses")
)

// A sendTrace notes a request's connection, and watches a write on its way out. A nil one has seen nothing.
//
// An error's type cannot prove that a request never left: net/http may have sent
// it on one connection and then failed to dial the next. Asking for a connection
// and never getting one does prove it.
//
// A new connection for a request that is written and unanswered means that net/http is
// resending it. HTTP/2 does so for any request whose stream is reset with PROTOCOL_ERROR,
// which a proxy can do after the server has acted, so for a write without a key that ends
// the attempt. A connection that follows an answer is another request: the base transport
// may have fetched a token first.
//
// net/http gives a connection no more requests after a PROTOCOL_ERROR. So a resend of its own
// on the same connection follows a REFUSED_STREAM, and is safe.
//
// It is also the context that net/http is given, and finds the hooks in.
type sendTrace struct {
	context.Context
	hooks  httptrace.ClientTrace
	theirs *httptrace.ClientTrace  // the caller's hooks, which run after ours
	stop   context.CancelCauseFunc // if set, it is called to prevent a resend
	direct bool                    // the base is net/http's own, so nothing else resends
	write  *write
	outer  *sendTrace // of a Transport that has this one as its base, or nil

	mu   sync.Mutex
	conn net.Conn // the latest

	asked, connected atomic.Bool
	wrote            atomic.Bool // some request's header was written
	unanswered       atomic.Bool // the latest request is written, and has no final answer
	overHTTP2        atomic.Bool // it went over HTTP/2
	resent, stopped  atomic.Bool
	interim          atomic.Int32
}

// hooksKey is the key that package httptrace asks a context for. Its own way to join two sets of hooks is by reflection, which is slow.
var hooksKey = func() any {
	var asked keyNoter
	httptrace.ContextClientTrace(&asked)
	return asked.key
}()

type keyNoter struct {
	context.Context
	key any
}

func (n *keyNoter) Value(key any) any {
	n.key = key
	return nil
}

// noHooks is never written.
var noHooks httptrace.ClientTrace

func (t *sendTrace) start(ctx context.Context) {
	t.Context, t.theirs = ctx, &noHooks
	if theirs := httptrace.ContextClientTrace(ctx); theirs != nil {
		t.theirs, t.hooks = theirs, *theirs
	}
	t.hooks.GotConn = t.gotConn
	if t.write != nil {
		t.outer, _ = ctx.Value(writeKey{}).(*sendTrace)
	}
}

func (t *sendTrace) Value(key any) any {
	if key == hooksKey {
		return &t.hooks
	}
	if key == (writeKey{}) && t.write != nil {
		return t
	}
	return t.Context.Value(key)
}

func (t *sendTrace) String() string { return seam.Describe(t.Context) }

// followWrite adds the hooks for a write. The base transport may change its method, so any request may be the write.
func (t *sendTrace) followWrite() {
	t.hooks.GetConn = t.getConn
	t.hooks.WroteHeaderField = t.wroteField
	t.hooks.GotFirstResponseByte = t.gotFirstByte
	t.hooks.Got1xxResponse = t.gotInterim
}

func (t *sendTrace) getConn(address string) {
	t.asked.Store(true)
	if hook := t.theirs.GetConn; hook != nil {
		hook(address)
	}
}

func (t *sendTrace) wroteField(name string, values []string) {
	if name == ":method" || name == "Host" {
		t.overHTTP2.Store(name == ":method")
		t.wrote.Store(true)
		t.unanswered.Store(true)
	}
	if hook := t.theirs.WroteHeaderField; hook != nil {
		hook(name, values)
	}
}

func (t *sendTrace) gotFirstByte() {
	t.unanswered.Store(false)
	if hook := t.theirs.GotFirstResponseByte; hook != nil {
		hook()
	}
}

func (t *sendTrace) gotConn(info httptrace.GotConnInfo) {
	if hook := t.theirs.GotConn; hook != nil {
		defer hook(info)
	}
	t.mu.Lock()
	refused := t.direct && t.overHTTP2.Load() && t.conn == info.Conn
	t.conn = info.Conn
	t.mu.Unlock()
	t.connected.Store(true)
	switch {
	case !t.unanswered.Load():
	case refused:
		t.excuse()
	case t.stop == nil:
		t.resent.Store(true)
	case t.overHTTP2.Load():
		t.stopped.Store(true)
		t.stop(errResendStopped)
	}
}

// excuse tells the Transports around this one that the latest request was not processed, so that they let it be resent.
func (t *sendTrace) excuse() {
	for ; t != nil; t = t.outer {
		t.unanswered.Store(false)
	}
}

// underWay reports whether net/http has been given a request, and has had no answer to it.
func (t *sendTrace) underWay() bool {
	return t.unanswered.Load() || (t.asked.Load() || t.connected.Load()) && !t.wrote.Load()
}

func (t *sendTrace) connection() net.Conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.conn
}

func (t *sendTrace) gotInterim(code int, header textproto.MIMEHeader) error {
	t.unanswered.Store(true)
	if t.interim.Add(1) > maxInterim {
		return errInterim
	}
	if hook := t.theirs.Got1xxResponse; hook != nil {
		return hook(code, header)
	}
	return nil
}

// neverLeft reports whether a request that failed with this kind of error was
// never on a connection. A malformed one is turned away before it asks for one.
func (t *sendTrace) neverLeft(kind errorKind) bool {
	return t != nil && !t.connected.Load() && (t.asked.Load() || kind == malformed)
}

func (t *sendTrace) stoppedResend() bool { return t != nil && t.stopped.Load() }

// turnedAway reports whether an HTTP/2 server said that it did not process the stream (RFC 9113,
// section 8.7), or its connection was closing and took none. net/http would resend such a request if it had
// GetBody, and tells the cause only in the error's text.
func (t *sendTrace) turnedAway(err error) bool {
	if cause, ok := strings.CutPrefix(err.Error(), "http2: Transport: cannot retry err ["); ok {
		return strings.Contains(cause, "; REFUSED_STREAM") || strings.Contains(cause, "graceful shutdown GOAWAY")
	}
	return t != nil && t.asked.Load() && !t.wrote.Load() && err.Error() == "net/http: cannot rewind body after connection loss"
}
