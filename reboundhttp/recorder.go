package reboundhttp

import (
	"bufio"
	"io"
	"net"
	"net/http"
)

// A recorder notes a handler's status, and passes everything else through.
type recorder struct {
	http.ResponseWriter
	status int // zero until the response has begun
}

func (r *recorder) begin(status int) {
	if r.status == 0 {
		r.status = status
	}
}

func (r *recorder) WriteHeader(status int) {
	if status >= 200 || status == http.StatusSwitchingProtocols { // the other 1xx come before a final status
		r.begin(status)
	}
	r.ResponseWriter.WriteHeader(status)
}

func (r *recorder) Write(p []byte) (int, error) {
	r.begin(http.StatusOK)
	return r.ResponseWriter.Write(p)
}

// ReadFrom keeps sendfile working.
func (r *recorder) ReadFrom(source io.Reader) (int64, error) {
	n, err := io.Copy(r.ResponseWriter, source)
	if n > 0 {
		r.begin(http.StatusOK)
	}
	return n, err
}

func (r *recorder) Flush() { _ = r.FlushError() }

func (r *recorder) FlushError() error {
	r.begin(http.StatusOK)
	return http.NewResponseController(r.ResponseWriter).Flush()
}

func (r *recorder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffer, err := http.NewResponseController(r.ResponseWriter).Hijack()
	if err == nil {
		r.begin(http.StatusSwitchingProtocols)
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
