package reboundhttp

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/rebound-go/rebound"
)

// hold has release called once, when the response's body ends or is closed.
func hold(resp *http.Response, release func()) {
	if !hasBody(resp.Body) {
		release()
		return
	}
	held := &heldBody{body: resp.Body, ctx: resp.Request.Context(), release: release}
	conn, upgraded := resp.Body.(io.ReadWriteCloser)
	if !upgraded || resp.StatusCode != http.StatusSwitchingProtocols {
		resp.Body = held
		return
	}
	// After a 101 net/http no longer watches the context. Callers end it once
	// they have dialled, so only a DEADLINE closes the connection.
	resp.Body = &heldConn{held, conn, context.AfterFunc(held.ctx, func() {
		if timedOut(held.ctx) {
			_ = held.Close()
		}
	})}
}

// timedOut reports whether one of a policy's time limits ended ctx.
func timedOut(ctx context.Context) bool { return errors.Is(context.Cause(ctx), rebound.ErrTimeout) }

type heldBody struct {
	body     io.ReadCloser
	ctx      context.Context
	release  func()
	released atomic.Bool
}

// Read names a time limit as the cause, which HTTP/2 does not.
func (b *heldBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if err == nil {
		return n, nil
	}
	if !errors.Is(err, io.EOF) && timedOut(b.ctx) {
		err = context.Cause(b.ctx)
	}
	b.end()
	return n, err
}

func (b *heldBody) Close() error {
	defer b.end()
	return b.body.Close()
}

func (b *heldBody) end() {
	if !b.released.Swap(true) {
		b.release()
	}
}

// A heldConn is the body of a 101, which can be written to as well.
type heldConn struct {
	*heldBody
	io.Writer
	stopWatching func() bool
}

// Read does not release at the end, since the other half may still be in use. A server can
// answer a DEADLINE's close with its own, which is then no orderly end.
func (c *heldConn) Read(p []byte) (int, error) {
	n, err := c.body.Read(p)
	if err != nil && timedOut(c.ctx) {
		err = context.Cause(c.ctx)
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
