package reboundhttp

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"time"
)

// retireTime bounds retiring a connection, which takes no round trip.
const retireTime = 250 * time.Millisecond

// A retirer takes connections that have gone silent out of use.
//
// net/http closes an HTTP/1 connection whose request times out, but goes on using an HTTP/2 one,
// which may be dead. Closing that would end the other requests on it, if it is alive. A request that asks
// to close it does not: net/http lets the others finish, and gives it no new ones. It does so before it
// encodes the request, so one that cannot be encoded retires the connection, and sends nothing.
type retirer struct {
	mu      sync.Mutex
	retired [64]*retirement // the latest, since all the requests on a dead connection time out
	next    int
}

type retirement struct {
	conn net.Conn
	once sync.Once
}

// retire takes a connection out of use, after a request on it has timed out. It waits for that unless the call is over.
func (r *retirer) retire(base http.RoundTripper, req *http.Request, conn net.Conn, callIsOver bool) {
	if conn == nil || conn.SetReadDeadline(time.Time{}) != nil { // it is closed already
		return
	}
	if secure, ok := conn.(*tls.Conn); ok && secure.ConnectionState().NegotiatedProtocol != "h2" {
		return
	}
	claimed := r.claim(conn)
	if callIsOver { // the caller may then change its request
		req = req.Clone(req.Context())
	}
	ask := func() { askToClose(base, req, conn) }
	if callIsOver {
		go claimed.once.Do(ask)
	} else {
		claimed.once.Do(ask)
	}
}

// unsendableEncoding, as a Transfer-Encoding, is one that HTTP/2 refuses.
const unsendableEncoding = "rebound-retire"

// retires reports whether a request is only there to retire a connection, and so is no call.
func retires(req *http.Request) bool {
	return req.Close && req.Header.Get("Transfer-Encoding") == unsendableEncoding
}

func (r *retirer) claim(conn net.Conn) *retirement {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, known := range r.retired {
		if known != nil && known.conn == conn {
			return known
		}
	}
	claimed := &retirement{conn: conn}
	r.retired[r.next] = claimed
	r.next = (r.next + 1) % len(r.retired)
	return claimed
}

func askToClose(base http.RoundTripper, req *http.Request, conn net.Conn) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(req.Context()), retireTime)
	defer cancel()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		if got.Conn != conn { // then the next attempt will not get it either
			cancel()
		}
	}})
	// It is the same request in all else, so that a base which routes by path or by header picks the same connection.
	unsendable := req.Clone(ctx)
	unsendable.Method, unsendable.Close = http.MethodOptions, true
	unsendable.Body, unsendable.GetBody, unsendable.ContentLength = nil, nil, 1 // which HTTP/1 refuses
	if unsendable.Header == nil {
		unsendable.Header = http.Header{}
	}
	unsendable.Header.Set("Transfer-Encoding", unsendableEncoding)
	if resp, err := base.RoundTrip(unsendable); err == nil { //nolint:bodyclose // closeBody does
		closeBody(resp.Body)
	}
}
