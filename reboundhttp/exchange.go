package reboundhttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/adapter"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/status"
)

// An exchange is what a request keeps from one attempt to the next.
type exchange struct {
	original  *http.Request // the caller's, or a copy with an added key
	spool     *spool        // keeps a body that has no GetBody
	bodyTaken atomic.Bool   // the body went to the base transport, which closes it
	write     *write        // nil if the request is simply safe to repeat
	keyed     bool          // it is a write with an Idempotency-Key
}

// bare is the exchange of every request that has nothing to keep. It is never written.
var bare exchange

var errKeyLost = errors.New("reboundhttp: the resend was redirected to a host that WithIdempotencyKeys does not list")

func (t *Transport) newExchange(req *http.Request) (*exchange, error) {
	writes := !status.ReadOnly(methodOf(req))
	e := &exchange{original: req, keyed: writes && hasKey(req.Header)}
	addKey := writes && !e.keyed && req.Header != nil && honoursKeys(req, t.keyedHosts)
	e.write = writeOf(req, e.keyed || addKey)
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
	}
	return e, nil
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

// sender is a Transport as the engine sees it.
type sender Transport

func (s *sender) Key(request any) string {
	req, _ := unpack(request)
	return s.key(req)
}

func (s *sender) Target(request any) adapter.Target {
	req, _ := unpack(request)
	target := adapter.Target{Method: methodOf(req), Host: req.URL.Host}
	if s.paths {
		target.Path = req.URL.EscapedPath()
	}
	return target
}

// An attempt is one sending of a request.
type attempt struct {
	*exchange
	req      *http.Request
	steps    spec.Policy
	watchdog *watchdog
	trace    *sendTrace // set for a write whose effect is followed
	upload   *spoolReader
}

func (s *sender) Attempt(ctx context.Context, request any, rules *adapter.Rules) (any, int, *adapter.Verdict) {
	var a attempt
	a.req, a.exchange = unpack(request)
	a.steps = rules.Steps
	method := methodOf(a.req)
	guarded := !a.keyed && !status.Idempotent(method) && !listedEverywhere(rules.Steps, method)
	if guarded || rules.Timeout > 0 {
		ctx, a.watchdog = watch(ctx, rules.Timeout)
		defer a.watchdog.endUnlessKept()
	}
	if a.write != nil {
		ctx = context.WithValue(ctx, writeKey{}, a.write)
	}
	if guarded {
		ctx, a.trace = traceSend(ctx, method, a.watchdog.cancel)
	} else if a.keyed || !status.Idempotent(method) {
		ctx, a.trace = traceSend(ctx, method, nil)
	}
	out, err := a.request(ctx, guarded)
	if err != nil {
		return nil, 0, &adapter.Verdict{Err: err, Retry: adapter.Never, Counts: breaker.Neither}
	}

	if a.trace != nil {
		a.write.sent.Add(1)
	}
	resp, err := s.base.RoundTrip(out) //nolint:bodyclose // the engine returns or discards it
	timedOut := a.watchdog.headersArrived()
	if a.trace != nil && a.trace.resent.Load() {
		a.write.sent.Add(1)
		a.write.lost.Store(true)
	}
	if err == nil && timedOut && !guarded {
		// The body is lost with the context. For a write, the status is still worth having.
		closeBody(resp.Body)
		err = rebound.ErrTimeout
	}
	if err != nil {
		return nil, 0, a.failed(ctx, err, timedOut)
	}
	if resp.Request == nil {
		resp.Request = out
	}
	a.watchdog.keepFor(resp, rules.Idle)
	if a.trace != nil && forwards(resp) {
		a.write.forwarded.Add(1)
	}
	if resp.StatusCode < 400 && s.classify == nil {
		return resp, resp.StatusCode, nil
	}
	return resp, resp.StatusCode, a.answered(resp, s.classify)
}

// request returns what to send. The caller's own request serves when nothing
// about it needs to change.
func (a *attempt) request(ctx context.Context, guarded bool) (*http.Request, error) {
	req := a.req
	if ctx == req.Context() && !hasBody(req.Body) {
		return req, nil
	}
	out := req.WithContext(ctx)
	if guarded {
		out.Header = withoutReplayHints(out.Header)
	}
	switch {
	case !hasBody(req.Body):
		return out, nil
	case a.spool != nil:
		a.upload = a.spool.open(ctx)
		out.Body = a.upload
	case a.bodyTaken.Swap(true):
		var err error
		if out.Body, err = req.GetBody(); err != nil {
			return nil, fmt.Errorf("reboundhttp: the request's GetBody failed: %w", err)
		}
	}
	if guarded && req.URL.Scheme == "https" {
		// With GetBody, HTTP/2 resends by itself and does not say why. See sendTrace.
		out.GetBody = nil
	}
	a.watchdog.followUpload(out)
	return out, nil
}

// Overlap allows no upgrade, and no body that only one attempt at a time can read.
func (*sender) Overlap(request any, step *spec.Step) (any, bool) {
	req, e := unpack(request)
	if !slices.Contains(step.Methods, methodOf(req)) || e.spool != nil || req.Header.Get("Upgrade") != "" {
		return nil, false
	}
	shared := &exchange{original: req.Clone(req.Context()), write: e.write, keyed: e.keyed}
	shared.bodyTaken.Store(true) // each attempt gets its own from GetBody
	return shared, true
}

func (*sender) Hold(value any, release func()) { hold(value.(*http.Response), release) }

func (*sender) Discard(request, value any) {
	keepCopy(value.(*http.Response))
	if _, e := unpack(request); e.spool != nil {
		e.spool.detach()
	}
}

func hasBody(body io.ReadCloser) bool { return body != nil && body != http.NoBody }

func closeBody(body io.ReadCloser) {
	if body != nil {
		_ = body.Close()
	}
}
