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
type sendTrace struct {
	hooks  httptrace.ClientTrace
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

func (t *sendTrace) start(ctx context.Context) context.Context {
	t.hooks.GotConn = t.gotConn
	return httptrace.WithClientTrace(ctx, &t.hooks)
}

// followWrite adds the hooks for a write. The base transport may change its method, so any request may be the write.
func (t *sendTrace) followWrite() {
	t.hooks.GetConn = func(string) { t.asked.Store(true) }
	t.hooks.WroteHeaderField = func(name string, _ []string) {
		if name == ":method" || name == "Host" {
			t.overHTTP2.Store(name == ":method")
			t.wrote.Store(true)
			t.unanswered.Store(true)
		}
	}
	t.hooks.GotFirstResponseByte = func() { t.unanswered.Store(false) }
	t.hooks.Got1xxResponse = t.gotInterim
}

func (t *sendTrace) gotConn(info httptrace.GotConnInfo) {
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

func (t *sendTrace) gotInterim(int, textproto.MIMEHeader) error {
	t.unanswered.Store(true)
	if t.interim.Add(1) > maxInterim {
		return errInterim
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
