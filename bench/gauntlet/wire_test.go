package gauntlet

import (
	"context"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc/test/bufconn"
)

type dialer func(context.Context) (net.Conn, error)

// listen returns the two ends of the trial's network: loopback TCP, or memory, where time can be virtual.
func (t *trial) listen() (net.Listener, dialer) {
	if t.sockets {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		return listener, func(ctx context.Context) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
		}
	}
	size := 256 << 10 // an HTTP/2 writer holds a lock, and so stops the virtual clock, if it has to wait
	if t.way == viaHTTP1 {
		size = 1 << 10
	}
	listener := bufconn.Listen(size)
	return listener, func(ctx context.Context) (net.Conn, error) {
		now := t.now()
		if t.wire == severed && now >= t.from && now < t.to {
			return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
		}
		raw, err := listener.DialContext(ctx)
		if err != nil {
			return nil, err
		}
		c := &conn{Conn: raw}
		if t.wire != noEvent && now < t.from {
			time.AfterFunc(t.from-now, func() { c.suffer(t.wire) })
		}
		return c, nil
	}
}

// A conn is a client's connection in memory, which fails as a socket does.
type conn struct {
	net.Conn
	mu    sync.Mutex
	event wireEvent
}

func (c *conn) suffer(event wireEvent) {
	c.mu.Lock()
	c.event = event
	c.mu.Unlock()
	if event == severed {
		_ = c.Close()
	}
}

func (c *conn) suffered(event wireEvent) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.event == event
}

func (c *conn) Read(p []byte) (int, error) {
	for {
		n, err := c.Conn.Read(p)
		if err != nil || !c.suffered(silenced) {
			return n, asSocketError("read", err)
		}
	}
}

func (c *conn) Write(p []byte) (int, error) {
	if c.suffered(silenced) {
		return len(p), nil
	}
	n, err := c.Conn.Write(p)
	return n, asSocketError("write", err)
}

func asSocketError(op string, err error) error {
	if err == io.ErrClosedPipe { //nolint:errorlint // bufconn returns it bare
		return &net.OpError{Op: op, Net: "tcp", Err: syscall.ECONNRESET}
	}
	return err
}
