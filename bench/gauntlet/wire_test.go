package gauntlet

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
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
	return memoryListener{listener}, func(ctx context.Context) (net.Conn, error) {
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

type memoryListener struct{ net.Listener }

func (l memoryListener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &serverConn{Conn: raw}, nil
}

// A serverConn hides a race in bufconn, where a read deadline can fire just after it was lifted. An HTTP/1.1 server
// sets and lifts one between requests, and would then cancel every later request on that connection.
type serverConn struct {
	net.Conn
	mu       sync.Mutex
	deadline time.Time
}

func (c *serverConn) SetReadDeadline(at time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.deadline = at
	return c.Conn.SetReadDeadline(at)
}

func (c *serverConn) SetDeadline(at time.Time) error {
	return errors.Join(c.SetReadDeadline(at), c.SetWriteDeadline(at))
}

func (c *serverConn) Read(p []byte) (int, error) {
	for {
		n, err := c.Conn.Read(p)
		if !os.IsTimeout(err) || !c.clearStaleTimeout() {
			return n, err
		}
	}
}

// clearStaleTimeout reports whether the deadline has yet to pass.
func (c *serverConn) clearStaleTimeout() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return (c.deadline.IsZero() || time.Now().Before(c.deadline)) && c.Conn.SetReadDeadline(c.deadline) == nil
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
