package reboundtest

import (
	"cmp"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"
)

// A Reply is what the server does with one request. The zero value is a 200.
type Reply struct {
	Status int // 200 if zero
	Header http.Header
	// Body is sent as it is. If it is empty, the status's text is sent, as a line.
	Body string
	// Delay passes between reading the request and acting on the rest.
	Delay time.Duration
	Fault Fault
}

// A Fault is a way to fail that is not a status.
type Fault uint8

// The faults. Each strikes after the request has been read in full.
const (
	NoFault   Fault = iota
	Reset           // reset the connection, with no reply
	Stall           // send nothing until the client leaves
	StallBody       // send the headers and half of the body, then stall
	Truncate        // send the headers and half of the body, then close
)

var faultNames = [...]string{"", "reset", "stall", "stall-body", "truncate"}

func (f Fault) String() string {
	if int(f) >= len(faultNames) {
		return "unknown"
	}
	return faultNames[f]
}

// Statuses returns one plain Reply for each status.
func Statuses(codes ...int) []Reply {
	replies := make([]Reply, len(codes))
	for i, code := range codes {
		replies[i].Status = code
	}
	return replies
}

// ServeHTTP acts out the reply, so that it can serve in any handler.
func (r Reply) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	// The server notices that a client has left only once the body is read.
	_, _ = io.Copy(io.Discard, req.Body)
	if r.Delay > 0 {
		timer := time.NewTimer(r.Delay)
		defer timer.Stop()
		select {
		case <-timer.C:
		case <-req.Context().Done():
			panic(http.ErrAbortHandler)
		}
	}
	switch r.Fault {
	case NoFault:
		r.write(w, 1)
		return
	case Reset:
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			if tcp, ok := conn.(*net.TCPConn); ok {
				_ = tcp.SetLinger(0)
			}
			_ = conn.Close()
			return
		}
	case StallBody, Truncate:
		r.write(w, 2)
		_ = http.NewResponseController(w).Flush()
	case Stall:
	}
	if r.Fault == Stall || r.Fault == StallBody {
		<-req.Context().Done()
	}
	panic(http.ErrAbortHandler)
}

// write sends the headers, and the first of the body's equal parts.
func (r Reply) write(w http.ResponseWriter, parts int) {
	status := cmp.Or(r.Status, http.StatusOK)
	body := cmp.Or(r.Body, cmp.Or(http.StatusText(status), strconv.Itoa(status))+"\n")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	for name, values := range r.Header {
		w.Header()[http.CanonicalHeaderKey(name)] = values
	}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body[:len(body)/parts])
}
