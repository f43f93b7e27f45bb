package reboundhttp

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/adapter"
	"github.com/rebound-go/rebound/internal/spec"
)

// An exchange is what a request keeps from one attempt to the next.
type exchange struct {
	original  *http.Request // the caller's, or a copy with an added key
	spool     *spool        // keeps a body that has no GetBody
	bodyTaken atomic.Bool   // the body went to the base transport, which closes it
	// mayHaveActed is nil unless the Idempotency-Key was added here. It is set once an
	// attempt has had no clear outcome.
	mayHaveActed *atomic.Bool
}

// bare is the exchange of every request that has nothing to keep. It is never written.
var bare exchange

func (t *Transport) newExchange(req *http.Request) *exchange {
	e := &exchange{original: withKey(req, t.keyedHosts)}
	if e.original != req {
		e.mayHaveActed = new(atomic.Bool)
	}
	if hasBody(req.Body) && req.GetBody == nil {
		e.spool = newSpool(req.Body, req.ContentLength, t.replayLimit)
	}
	return e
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
	trace    *sendTrace // set for a write that must not go out twice
	upload   *spoolReader
}

func (s *sender) Attempt(ctx context.Context, request any, rules *adapter.Rules) (any, int, *adapter.Verdict) {
	var a attempt
	a.req, a.exchange = unpack(request)
	a.steps = rules.Steps
	guarded := !repeatable(a.req) && !listedEverywhere(rules.Steps, methodOf(a.req))
	if guarded || rules.Timeout > 0 {
		ctx, a.watchdog = watch(ctx, rules.Timeout)
		defer a.watchdog.endUnlessKept()
	}
	if guarded || a.mayHaveActed != nil {
		ctx, a.trace = traceSend(ctx, a.watchdog, guarded)
	}
	out, err := a.request(ctx, guarded)
	if err != nil {
		return nil, 0, &adapter.Verdict{Err: err, Retry: adapter.Never, Counts: breaker.Neither}
	}

	resp, err := s.base.RoundTrip(out) //nolint:bodyclose // the engine returns or discards it
	timedOut := a.watchdog.headersArrived()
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
	shared := &exchange{original: req.Clone(req.Context()), mayHaveActed: e.mayHaveActed}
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
