package proxy

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/status"
)

// buffered is how much of a response net/http takes without touching the connection.
const buffered = 2048

// A visit is one request to the proxy. It is the context and the ResponseWriter of all that serves that, outside
// the guard, and so has the last word on the response.
type visit struct {
	context.Context
	http.ResponseWriter
	req    *http.Request // as the server made it
	hop    driver.Hop
	policy *rebound.Policy

	upload  upload
	writing silence

	hasAnswer bool      // from an upstream
	length    int64     // of that answer's body, or -1
	upgraded  io.Closer // its connection, after a 101
	failure   string
	refused   bool // nothing was sent
	inDoubt   bool
	abandoned bool // the client left before there was an answer

	status   int // zero until the response has begun
	written  int64
	attempts attemptRecord
}

func newVisit(w http.ResponseWriter, req *http.Request, patience time.Duration) *visit {
	v := &visit{Context: req.Context(), ResponseWriter: w, req: req}
	v.writing.limit, v.writing.writer, v.writing.cut = patience, w, (*http.ResponseController).SetWriteDeadline
	if req.ContentLength != 0 {
		v.upload.start(w, req, patience)
	}
	if isGRPC(req) { // whose client may have nothing to say for hours
		v.upload.silence.end()
	}
	return v
}

type visitKey struct{}

func (v *visit) Value(key any) any {
	if key == (visitKey{}) {
		return v
	}
	return v.Context.Value(key)
}

// visitOf returns nil for a context that is no request's.
func visitOf(ctx context.Context) *visit {
	v, _ := ctx.Value(visitKey{}).(*visit)
	return v
}

// request returns a copy of the request to pass on.
func (v *visit) request(ctx context.Context) *http.Request {
	req := v.req.WithContext(ctx)
	if v.upload.body != nil {
		req.Body = &v.upload
	}
	return req
}

func (v *visit) answered(resp *http.Response) {
	v.hasAnswer, v.length = true, resp.ContentLength
	v.attempts.noteAnswer(resp)
	v.upload.silence.end() // the rest of the request, if any, is one half of a conversation
	if resp.StatusCode == http.StatusSwitchingProtocols {
		v.upgraded = resp.Body
	}
}

func (v *visit) clientLeft() bool {
	return v.Err() != nil && !v.upload.silence.struck() && !errors.Is(context.Cause(v), errDrained)
}

// forbidsRetry reports whether a retry by the client would multiply the proxy's own, risk a write, or press on a policy that has refused the request.
func (v *visit) forbidsRetry() bool { return v.inDoubt || v.hop.Spent() }

func (v *visit) WriteHeader(code int) {
	if code < http.StatusOK {
		v.interim(code)
		return
	}
	v.status = code
	header := v.Header()
	if v.refused {
		header.Set(status.Refused, "true")
	}
	if (v.refused || status.Failure(code)) && v.forbidsRetry() {
		forbidRetry(header)
	}
	if header["Content-Type"] == nil {
		header["Content-Type"] = nil // or net/http would guess one
	}
	if v.req.ProtoMajor == 1 && v.upload.unfinished() && (v.hasAnswer || !v.upload.decline()) {
		header.Set("Connection", "close") // or net/http would take the rest of the body away from the upstream
	}
	v.ResponseWriter.WriteHeader(code)
}

// forbidRetry also overrules an upstream that has asked for a retry, since it has had those.
func forbidRetry(header http.Header) {
	for i, name := range status.ShouldRetryHeaders {
		if i == 0 || header[name] != nil {
			header.Set(name, "false")
		}
	}
}

// interim passes on a 1xx. net/http sends a 100 of its own when the body is first read, which no other may overlap.
func (v *visit) interim(code int) {
	if code != http.StatusContinue && v.req.ProtoAtLeast(1, 1) && v.req.Header["Expect"] == nil {
		v.writing.begin()
		defer v.writing.pause()
		v.ResponseWriter.WriteHeader(code)
	}
}

// Write holds back no part of a body but its last. ReverseProxy sees to that only if the length is unknown.
func (v *visit) Write(p []byte) (int, error) {
	if v.status == 0 {
		v.WriteHeader(http.StatusOK)
	}
	if v.written+int64(len(p)) >= buffered {
		v.writing.begin()
		defer v.writing.pause()
	}
	n, err := v.ResponseWriter.Write(p)
	v.written += int64(n)
	if err == nil && v.written < v.length {
		err = v.FlushError()
	}
	return n, err
}

func (v *visit) FlushError() error {
	v.writing.begin()
	defer v.writing.pause()
	return http.NewResponseController(v.ResponseWriter).Flush()
}

func (v *visit) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffer, err := http.NewResponseController(v.ResponseWriter).Hijack()
	if err == nil {
		v.status = http.StatusSwitchingProtocols
	}
	return conn, buffer, err
}

// Unwrap is how http.ResponseController reaches the rest.
func (v *visit) Unwrap() http.ResponseWriter { return v.ResponseWriter }

// end leaves the connection to net/http. If the handler has not returned, it is panicking because its response was cut.
func (v *visit) end(returned bool) {
	if !returned {
		v.breakOff()
	}
	if v.upgraded != nil { // ReverseProxy leaves it open if it was for another protocol than was asked for
		_ = v.upgraded.Close()
	}
	v.writing.end()
	v.upload.end(v.req.ProtoMajor == 1)
	if returned && v.status != http.StatusSwitchingProtocols { // for what is still in the buffer
		_ = http.NewResponseController(v.ResponseWriter).SetWriteDeadline(time.Now().Add(v.writing.limit))
	}
}

// breakOff makes sure that the client sees a response that began and was cut.
func (v *visit) breakOff() {
	switch {
	case v.writing.struck() || v.upload.silence.struck():
		v.failure = slowClient.name
	case v.clientLeft():
		v.failure = clientLeft
	default:
		v.failure = "cut"
	}
	if v.status == 0 {
		return
	}
	_ = v.FlushError() // a client that gets nothing at all may send the request again by itself
	if v.req.ProtoAtLeast(1, 1) {
		return
	}
	// In HTTP/1.0 an orderly close is how a whole response ends.
	if conn, _, err := http.NewResponseController(v.ResponseWriter).Hijack(); err == nil {
		if tcp, ok := conn.(*net.TCPConn); ok {
			_ = tcp.SetLinger(0)
		}
		_ = conn.Close()
	}
}
