// Package reboundhttp puts a rebound policy under an HTTP client, or with
// [Middleware] in front of a server's handler.
//
//	client := reboundhttp.NewClient(rebound.MustParse("TIMEOUT(3s) > RETRY(3) > CB(50%)"))
//
// The client retries transient network errors, timeouts and the statuses in RETRY's
// status list, and obeys Retry-After. It never resends a write by accident: a POST or
// PATCH goes out again only if it has an Idempotency-Key, is listed in RETRY's
// methods, provably never left, or the server said that it did not act.
//
// When it gives up on a status, you get that last response, readable, with a nil error.
// Each host has a breaker, limiter, bulkhead and budget of its own. TIMEOUT limits the
// time without progress, so it does not cut a long transfer that keeps flowing.
// DEADLINE limits the whole request, its response's body included.
package reboundhttp

import (
	"errors"
	"net/http"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/status"
)

// A Transport is an http.RoundTripper that sends each request under a policy. It
// is safe for concurrent use.
type Transport struct {
	engine driver.Engine
	options
	carrier
}

// NewTransport returns a Transport over base. A nil base means
// http.DefaultTransport, and a nil policy means rebound.Default.
func NewTransport(base http.RoundTripper, p *rebound.Policy, opts ...Option) *Transport {
	if base == nil {
		base = http.DefaultTransport
	}
	if p == nil {
		p = rebound.Default()
	}
	t := &Transport{engine: p.Engine(), options: options{replayLimit: defaultReplayLimit, key: hostKey}}
	t.use(base)
	for _, apply := range opts {
		apply(&t.options)
	}
	for _, each := range t.services {
		each.start((*sender)(t))
	}
	return t
}

// NewClient returns a client whose transport is NewTransport(nil, p, opts...).
func NewClient(p *rebound.Policy, opts ...Option) *http.Client {
	return &http.Client{Transport: NewTransport(nil, p, opts...), CheckRedirect: checkRedirect}
}

// RoundTrip implements http.RoundTripper. It leaves the request unchanged, and
// closes its body.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL == nil {
		closeBody(req.Body)
		return nil, errors.New("reboundhttp: the request has no URL")
	}
	if retires(req) {
		return t.base.RoundTrip(req)
	}
	if req.Body == nil && req.Response == nil && status.ReadOnly(methodOf(req)) {
		return t.call(req, req)
	}
	e, err := t.newExchange(req)
	if err != nil {
		closeBody(req.Body)
		return nil, err
	}
	defer e.finish()
	return e.conclude(t.call(req, e))
}

// run makes a request, which is req itself or its exchange, under its policy.
func (s *sender) run(req *http.Request, request any) (answer any, interrupted bool, err error) {
	engine := s.engine
	if s.pick != nil {
		if picked := s.pick(req); picked != nil {
			engine = picked.Engine()
		}
	}
	if service := s.serviceFor(req); service != nil {
		return service.call(req.Context(), engine, request)
	}
	return engine.Call(req.Context(), s, request, s.mode())
}

// serviceFor returns nil for a request that has only one place to go.
func (s *sender) serviceFor(req *http.Request) (found service) {
	for _, each := range s.services {
		if each.owns(req) {
			return each
		}
		if found == nil && each.covers(req) {
			found = each
		}
	}
	return found
}

func (s *sender) mode() driver.Mode { return driver.Mode{OwnTimeout: true, HostKey: !s.ownKeys} }

// call is run, with its result as RoundTrip's.
func (t *Transport) call(req *http.Request, request any) (*http.Response, error) {
	value, interrupted, err := (*sender)(t).run(req, request)
	resp, _ := value.(*http.Response)
	if resp == nil {
		return nil, err
	}
	if interrupted {
		closeBody(resp.Body)
		return nil, err
	}
	if t.resume != nil && err == nil {
		t.resume((*sender)(t), req, resp)
	}
	return resp, nil
}

// CloseIdleConnections passes http.Client's method of that name on to the base, and to each endpoint's own Transport.
func (t *Transport) CloseIdleConnections() {
	t.closeIdleConnections()
	for _, each := range t.services {
		each.closeIdle()
	}
}
