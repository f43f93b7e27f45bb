package reboundhttp

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strconv"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/status"
)

// A recorder notes what a handler writes, and passes it all through.
type recorder struct {
	http.ResponseWriter
	req      *http.Request
	server   driver.Server
	hop      driver.Hop
	asked    context.Context // the request's, which ends when its caller leaves
	late     bool            // it had, when the response began
	timed    bool            // a time limit covers all of the response
	patience *driver.Patience
	limit    *limit
	status   int // zero until the response has begun
	written  int64
	document document // as far as it was written in time
}

func (r *recorder) begin(code int) {
	if r.status == 0 {
		r.patience.Answered()
		r.prepareHeader()
		r.forbidRetry(code)
		r.setStatus(code)
		if r.timed {
			r.document = documentOf(r.Header())
		}
	}
}

func (r *recorder) setStatus(code int) {
	r.status = code
	r.late = r.asked.Err() != nil
	if code < 400 && !r.late && r.server.Answered != nil {
		r.server.Answered()
	}
}

// prepareHeader is for every response that is sent after the handler has started.
func (r *recorder) prepareHeader() {
	// The handler may have copied it from a server of its own, after doing something else.
	delete(r.Header(), status.Refused)
	compressed := r.limit != nil && len(r.Header()["Content-Encoding"]) > 0
	if r.limit.beginResponse(compressed) && r.req.ProtoMajor == 1 { // the rest of the request is still on the connection
		r.Header().Set("Connection", "close")
	}
}

// cutShort reports whether a time limit may have kept the handler from finishing its response.
//
// A handler that writes some rows and stops when its context ends makes the very same calls as one that writes its whole
// answer and then does other work until its context ends. Only the response can tell them apart, by marking its own end.
func (r *recorder) cutShort() bool {
	if r.limit == nil || r.status < 200 || !r.limit.expired() {
		return false
	}
	if r.limit.brokeResponse() {
		return true
	}
	// The other statuses, such as 201 and 202, say what they have to say by themselves.
	carriesData := r.status == http.StatusOK || r.status == http.StatusPartialContent || r.status == http.StatusMultiStatus
	reachedItsEnd := r.document.complete() || r.Header().Get("Content-Length") == strconv.FormatInt(r.written, 10)
	mayHaveStopped := r.limit.watched.Load() || r.limit.sawEnd.Load()
	return mayHaveStopped && carriesData && !reachedItsEnd && r.req.Method != http.MethodHead
}

func (r *recorder) WriteHeader(code int) {
	if code >= 200 || code == http.StatusSwitchingProtocols { // the other 1xx come before a final status
		r.begin(code)
	}
	r.ResponseWriter.WriteHeader(code)
}

func (r *recorder) Write(p []byte) (n int, err error) {
	r.begin(http.StatusOK)
	r.follow(p)
	if r.written+int64(len(p)) < buffered {
		n, err = r.ResponseWriter.Write(p)
	} else {
		r.limit.send(func() { n, err = r.ResponseWriter.Write(p) })
	}
	r.written += int64(n)
	return n, err
}

// follow looks for the end of a JSON response. An end that comes after the limit proves nothing, since
// a handler that has stopped early may still close its brackets.
func (r *recorder) follow(p []byte) {
	switch {
	case r.document.state == noDocument:
	case r.document.complete() || !r.limit.expired():
		r.document.follow(p)
	default:
		r.document = document{}
	}
}

// ReadFrom keeps sendfile working. Under a time limit it copies, since a wait for the
// source is not a blocked write.
func (r *recorder) ReadFrom(source io.Reader) (int64, error) {
	if r.limit != nil && (r.timed || r.status == 0 || r.late) {
		return io.Copy(struct{ io.Writer }{r}, source)
	}
	if r.status == 0 {
		r.prepareHeader()
	}
	n, err := io.Copy(r.ResponseWriter, source)
	if n > 0 {
		r.begin(http.StatusOK)
	}
	return n, err
}

func (r *recorder) Flush() { _ = r.FlushError() }

func (r *recorder) FlushError() (err error) {
	r.begin(http.StatusOK)
	r.document = document{} // it may be one value of a stream
	r.limit.send(func() { err = http.NewResponseController(r.ResponseWriter).Flush() })
	return err
}

func (r *recorder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffer, err := http.NewResponseController(r.ResponseWriter).Hijack()
	if err == nil {
		r.patience.Answered()
		r.limit.end()
		r.setStatus(http.StatusSwitchingProtocols)
	}
	return conn, buffer, err
}

// CloseNotify is deprecated, but some routers assert it without checking.
func (r *recorder) CloseNotify() <-chan bool {
	if w, ok := r.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return w.CloseNotify()
	}
	return nil
}

// Unwrap is how http.ResponseController reaches the rest.
func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }
