package reboundhttp

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/status"
)

// An exchange is what a request keeps from one attempt to the next.
type exchange struct {
	original  *http.Request // the caller's, or a copy with an added key
	spool     *spool        // keeps a body that has no GetBody
	bodyTaken atomic.Bool   // the body went to the base transport, which closes it
	write     *write        // nil if the request is simply safe to repeat
	keyed     bool          // it is a write with an Idempotency-Key

	move func(*http.Request) *http.Request // to an endpoint, unless it is nil
	via  *carrier                          // that endpoint's own, or nil
}

// addressed returns a request of the exchange as it is to be sent.
func (e *exchange) addressed(req *http.Request) *http.Request {
	if e.move == nil {
		return req
	}
	return e.move(req)
}

// bare is the exchange of every request that has nothing to keep. It is never written.
var bare exchange

var errKeyLost = errors.New("reboundhttp: the resend was redirected to a host that WithIdempotencyKeys does not list")

func (t *Transport) newExchange(req *http.Request) (*exchange, error) {
	writes := !status.ReadOnly(methodOf(req))
	parts := new(struct { // in one allocation
		exchange exchange
		write    write
	})
	e := &parts.exchange
	e.original, e.keyed = req, writes && hasKey(req.Header)
	addKey := writes && !e.keyed && req.Header != nil && isListed(req, t.keyedHosts)
	e.write = writeBefore(req)
	if method := methodOf(req); e.write == nil && (e.keyed || addKey || !status.Idempotent(method)) {
		e.write, parts.write.method = &parts.write, method
	}
	switch w := e.write; {
	case addKey:
		if w.addedKey == "" {
			w.addedKey = newKey()
		}
		e.original, e.keyed = withKey(req, w.addedKey), true
	case writes && !e.keyed && w.inDoubt() && w.addedKey != "":
		return nil, w.unknown(errKeyLost)
	}
	if hasBody(req.Body) && req.GetBody == nil {
		e.spool = newSpool(req.Body, req.ContentLength, t.replayLimit)
		e.setTrailerAside()
	}
	return e, nil
}

// setTrailerAside leaves the caller's Trailer to the spool. Reading the body fills it in, which may happen
// while a later attempt is writing its header.
func (e *exchange) setTrailerAside() {
	if e.original.Trailer == nil {
		return
	}
	e.spool.trailer = e.original.Trailer
	e.original = e.original.WithContext(e.original.Context())
	e.original.Trailer = e.spool.trailer.Clone()
}

// conclude makes sure that the caller of a write that may have taken effect gets either a
// clear answer or an unknown outcome.
func (e *exchange) conclude(resp *http.Response, err error) (*http.Response, error) {
	w := e.write
	switch {
	case !w.mayHaveActed() && errors.Is(err, rebound.ErrRejected) && redirectedWrite(e.original) != nil:
		err = errors.New("after a redirect: " + err.Error()) // it is safe to repeat, but it was sent
	case !w.mayHaveActed():
	case err != nil:
		err = w.unknown(err)
	case w.misleads(resp, methodOf(e.original), e.keyed), e.redirectsPastProxy(resp):
		closeBody(resp.Body)
		return nil, w.unknown(&StatusError{resp.StatusCode})
	case redirectError(resp) != nil:
		closeBody(resp.Body)
		return nil, w.unknown(redirectError(resp))
	case hasBody(resp.Body) && resp.StatusCode != http.StatusSwitchingProtocols:
		resp.Body = &writeBody{resp.Body, w}
	}
	return resp, err
}

// redirectsPastProxy reports whether a write in doubt is being redirected, and a proxy is to pass that
// on. Its client would follow the redirect as if nothing had happened. Only a proxy sends a RequestURI.
func (e *exchange) redirectsPastProxy(resp *http.Response) bool {
	return forwards(resp) && e.original.RequestURI != "" && e.write.inDoubt()
}

// writes reports whether sending a request of the exchange has an effect that is followed.
func (e *exchange) writes(req *http.Request) bool {
	return e.keyed || !status.Idempotent(methodOf(req))
}

func (e *exchange) finish() {
	if e.spool != nil {
		e.spool.finish()
	} else if !e.bodyTaken.Load() {
		closeBody(e.original.Body)
	}
}

// unpack reads what RoundTrip gave the engine: an exchange, or a bare request.
func unpack(request any) (*http.Request, *exchange) {
	if e, ok := request.(*exchange); ok {
		return e.original, e
	}
	return request.(*http.Request), &bare
}

func methodOf(req *http.Request) string {
	if req.Method == "" {
		return http.MethodGet
	}
	return req.Method
}

func hasBody(body io.ReadCloser) bool { return body != nil && body != http.NoBody }

func closeBody(body io.ReadCloser) {
	if body != nil {
		_ = body.Close()
	}
}
