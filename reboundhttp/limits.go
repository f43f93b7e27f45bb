package reboundhttp

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/internal/seam"
)

const (
	// buffered is how much of a response net/http takes without touching the connection.
	buffered = 2048
	// lateWrite is how long a write that starts after the time limit may wait for the client.
	// An answer that is late is still worth sending.
	lateWrite = time.Second
)

// longAgo, as a deadline, ends a transfer at once.
var longAgo = time.Unix(1, 0)

// A limit carries a server's time limit to the request's connection, where it ends blocked
// reads and writes. It is also the handler's context, so that it can tell whether the handler
// may have stopped early. A nil one limits nothing.
type limit struct {
	context.Context
	writer http.ResponseWriter
	body   io.ReadCloser // nil if the request has none

	outer *limit // of a guard around this one, or nil

	watched atomic.Bool // the handler has asked for Done, and so may have seen the context end
	sawEnd  atomic.Bool // Err has told it so
	muted   atomic.Bool // an inner guard, and not the handler, is using the context

	mu        sync.Mutex
	disarm    func() bool
	unread    bool // the request's body has not ended
	reading   bool
	writing   bool
	wroteLate bool // the latest write began after the limit
	responded bool
	over      bool // the handler has returned, or has taken over the connection
	readCut   bool
	readLost  bool // a read that began in time has failed
	broken    bool // the response cannot be finished
}

// newLimit returns a limit, and the copy of the request that the handler is to get.
func newLimit(ctx context.Context, outer *limit, w http.ResponseWriter, req *http.Request) (*limit, *http.Request) {
	l := &limit{Context: ctx, writer: w, outer: outer}
	req = req.WithContext(l)
	if hasBody(req.Body) && req.ContentLength != 0 {
		l.body, l.unread = req.Body, true
		req.Body = (*limitedBody)(l)
		l.disarm = context.AfterFunc(ctx, l.strike)
	}
	return l, req
}

// limitKey finds the limit of the nearest guard that has one.
type limitKey struct{}

func (l *limit) Value(key any) any {
	if key == (limitKey{}) {
		return l
	}
	return l.Context.Value(key)
}

func (l *limit) Done() <-chan struct{} {
	if !l.muted.Load() {
		for each := l; each != nil; each = each.outer {
			each.watched.Store(true)
		}
	}
	return l.Context.Done()
}

func (l *limit) Err() error {
	err := l.Context.Err()
	if err != nil && !l.muted.Load() {
		for each := l; each != nil; each = each.outer {
			each.sawEnd.Store(true)
		}
	}
	return err
}

func (l *limit) mute(muted bool) {
	if l != nil {
		l.muted.Store(muted)
	}
}

func (l *limit) String() string { return seam.Describe(l.Context) }

func (l *limit) expired() bool { return l.Context.Err() != nil && timedOut(l.Context) }

// strike ends the transfers that are under way when the limit passes.
func (l *limit) strike() {
	if l.expired() {
		l.cutRead()
		l.cutWrite(false)
	}
}

// cutRead ends the request's body. That spoils an HTTP/1 connection for later requests, which
// only a response that has yet to begin can announce. After that it cuts only a read in progress.
func (l *limit) cutRead() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unread && !l.over && (l.reading || !l.responded) {
		l.readCut = true
		l.broken = l.broken || l.responded
		_ = http.NewResponseController(l.writer).SetReadDeadline(longAgo)
	}
}

// cutWrite ends a write that began late, or else one that began in time. It ends reads too, since HTTP/1 drains the request before it writes.
func (l *limit) cutWrite(late bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.writing && l.wroteLate == late && !l.over {
		l.broken = true
		control := http.NewResponseController(l.writer)
		_ = control.SetWriteDeadline(longAgo)
		_ = control.SetReadDeadline(longAgo)
	}
}

// beginResponse reports whether the request's body has been cut.
//
// Most handlers ask for Done at some point, and a response that begins late is then their word on what
// they have seen. That does not hold if a compressor has kept back a response that began in time.
func (l *limit) beginResponse(compressed bool) (readCut bool) {
	if l == nil {
		return false
	}
	if l.expired() {
		l.watched.Store(compressed && l.watched.Load())
		l.cutRead()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.responded = true
	return l.readCut
}

// send runs a write that may block.
func (l *limit) send(write func()) {
	if l == nil {
		write()
		return
	}
	l.mu.Lock()
	late := l.expired()
	l.writing, l.wroteLate = true, late
	if l.disarm == nil && !late {
		l.disarm = context.AfterFunc(l.Context, l.strike)
	}
	l.mu.Unlock()
	if late {
		defer time.AfterFunc(lateWrite, func() { l.cutWrite(true) }).Stop()
	}
	write()
	l.mu.Lock()
	l.writing = false
	l.mu.Unlock()
}

// end leaves the connection alone from now on.
func (l *limit) end() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.over = true
	if l.disarm != nil {
		l.disarm()
	}
}

// brokeResponse reports whether the limit ended a transfer after the response had begun.
func (l *limit) brokeResponse() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.broken
}

// waitedForUpload reports whether the handler failed for want of the request's body.
func (l *limit) waitedForUpload() bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.readLost || l.reading
}

type limitedBody limit

func (b *limitedBody) Read(p []byte) (int, error) {
	l := (*limit)(b)
	l.mu.Lock()
	l.reading = true
	l.mu.Unlock()
	inTime := !l.expired()
	if !inTime {
		l.cutRead()
	}
	n, err := l.body.Read(p)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reading = false
	l.unread = l.unread && err == nil
	failed := err != nil && err != io.EOF //nolint:errorlint // readers return it bare
	l.readLost = l.readLost || failed && inTime
	if l.readCut && failed {
		err = context.Cause(l.Context)
	}
	return n, err
}

func (b *limitedBody) Close() error { return b.body.Close() }

// breakOff ends a response so that the client cannot take it for whole.
func breakOff(w http.ResponseWriter, req *http.Request) {
	endConnection(w, req)
	if req.Context().Value(http.ServerContextKey) != nil { // only a server knows this panic
		panic(http.ErrAbortHandler)
	}
}

// endConnection is needed beside a panic, which a handler further out could swallow and then finish the response.
func endConnection(w http.ResponseWriter, req *http.Request) {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(longAgo)
	if !req.ProtoAtLeast(1, 1) { // where an orderly close is how a whole response ends
		if conn, _, err := control.Hijack(); err == nil {
			reset(conn)
		}
	}
}

func reset(conn net.Conn) {
	if secure, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secure.NetConn()
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}
