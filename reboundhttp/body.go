package reboundhttp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"reflect"
	"sync/atomic"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
	attempts "github.com/rebound-go/rebound/internal/attempt"
)

// onEnd has f called once, when the response's body ends or is closed. It reports false if there is no body.
func onEnd(resp *http.Response, f func(*driver.Outcome)) bool {
	if !hasBody(resp.Body) {
		return false
	}
	held, ok := resp.Body.(*heldBody)
	if !ok || held.ended.Load() {
		held = hold(resp)
	}
	held.atEnd = append(held.atEnd, f)
	return true
}

// dropEmptyBody gives an HTTP/2 response that has already ended the body that HTTP/1 would, so that nothing waits for it
// to be closed. net/http marks such a response with a reader that has no state.
func dropEmptyBody(resp *http.Response) {
	empty := resp.ContentLength == 0 || resp.Request.Method == http.MethodHead
	if resp.ProtoMajor == 2 && empty && resp.Body != nil && reflect.TypeOf(resp.Body).Size() == 0 {
		resp.Body = http.NoBody
	}
}

func hold(resp *http.Response) *heldBody {
	held := &heldBody{body: resp.Body, ctx: resp.Request.Context(), sized: resp.ContentLength >= 0}
	held.atEnd = held.room[:0]
	conn, upgraded := resp.Body.(io.ReadWriteCloser)
	if !upgraded || resp.StatusCode != http.StatusSwitchingProtocols {
		resp.Body = held
		return held
	}
	// After a 101 net/http no longer watches the context. Callers end it once
	// they have dialled, so only a DEADLINE closes the connection.
	resp.Body = &heldConn{held, conn, context.AfterFunc(held.ctx, func() {
		if timedOut(held.ctx) {
			_ = conn.Close()
		}
	})}
	return held
}

// timedOut reports whether one of a policy's time limits ended ctx, or the one that a server's caller sent.
func timedOut(ctx context.Context) bool {
	cause := context.Cause(ctx)
	return errors.Is(cause, rebound.ErrTimeout) || errors.Is(cause, attempts.ErrCallersTime)
}

type heldBody struct {
	body     io.ReadCloser
	watchdog *watchdog // of the attempt, if this is the body that ends it
	ctx      context.Context
	sized    bool // its length is declared
	atEnd    []func(*driver.Outcome)
	room     [4]func(*driver.Outcome) // for an endpoint, a breaker, and the events of the attempt and the call
	ended    atomic.Bool

	reported  atomic.Pointer[driver.Outcome] // a failure that the body itself has told of
	resumable bool                           // another request will go on from a break
	moved     bool                           // some of it has been read
}

// Read names a time limit as the cause, which HTTP/2 does not. An end that follows the limit is not to be
// trusted: the server may have seen the connection close, and finished its response early.
func (b *heldBody) Read(p []byte) (int, error) {
	n, err := b.watchdog.read(b.body, p)
	b.moved = b.moved || n > 0
	switch {
	case err == nil:
	case errors.Is(err, io.EOF) && (b.sized || b.ended.Load() || !timedOut(b.ctx)):
		b.end(nil)
	default:
		if timedOut(b.ctx) {
			err = context.Cause(b.ctx)
		}
		b.end(b.broke(err))
	}
	return n, err
}

// broke says what it means that a read failed. A caller that has had enough is no failure, and a
// stream that outlasts a deadline is merely long.
func (b *heldBody) broke(err error) *driver.Outcome {
	failure := &driver.Outcome{Err: err, Trouble: driver.Failing}
	switch cause := context.Cause(b.ctx); {
	case cause == nil, errors.Is(cause, errAttemptOver), is[*idleError](cause):
		if b.resumable && b.moved {
			failure.Trouble = driver.Nobody
		}
	case errors.Is(b.ctx.Err(), context.DeadlineExceeded):
		failure.Trouble = driver.Ours
	default:
		return nil
	}
	return failure
}

func (b *heldBody) Close() error {
	// A read that Close interrupts must not pass for a break.
	if !b.ended.Swap(true) {
		defer b.announce(nil)
	}
	return b.body.Close()
}

func (b *heldBody) end(failure *driver.Outcome) {
	if !b.ended.Swap(true) {
		b.announce(failure)
	}
}

func (b *heldBody) announce(failure *driver.Outcome) {
	if b.watchdog != nil {
		b.watchdog.end()
	}
	failure = cmp.Or(b.reported.Load(), failure)
	for _, f := range b.atEnd {
		f(failure)
	}
}

// A heldConn is the body of a 101, which can be written to as well.
type heldConn struct {
	*heldBody
	io.Writer
	stopWatching func() bool
}

// Read does not end it at EOF, since the other half may still be in use. A server can
// answer a DEADLINE's close with its own, which is then no orderly end.
func (c *heldConn) Read(p []byte) (int, error) {
	n, err := c.body.Read(p)
	if err != nil && timedOut(c.ctx) {
		err = context.Cause(c.ctx)
		c.end(c.broke(err))
	}
	return n, err
}

func (c *heldConn) Close() error {
	c.stopWatching()
	return c.heldBody.Close()
}

// CloseWrite is how httputil.ReverseProxy passes on a half-close.
func (c *heldConn) CloseWrite() error {
	if conn, ok := c.Writer.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return http.ErrNotSupported
}
