package reboundhttp

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/adapter"
	"github.com/rebound-go/rebound/internal/spec"
)

// An exchange is one request, over all of its attempts.
type exchange struct {
	transport    *Transport
	req          *http.Request
	spool        *spool      // keeps a body that has no GetBody
	bodyTaken    atomic.Bool // req.Body went to the base transport, which closes it
	mayHaveActed atomic.Bool // an attempt with ownKey had no clear outcome
	ownKey       bool        // the Idempotency-Key was added here
}

func (e *exchange) prepare() {
	if e.transport.keyedHosts != nil {
		e.addKey()
	}
	if req := e.req; hasBody(req.Body) && req.GetBody == nil {
		e.spool = newSpool(req.Body, req.ContentLength, e.transport.replayLimit)
	}
}

func (e *exchange) finish() {
	if e.spool != nil {
		e.spool.finish()
	} else if e.req.Body != nil && !e.bodyTaken.Load() {
		closeBody(e.req.Body)
	}
}

func (e *exchange) method() string { return cmp.Or(e.req.Method, http.MethodGet) }
func (e *exchange) Key() string    { return e.transport.key(e.req) }

func (e *exchange) Target() adapter.Target {
	target := adapter.Target{Method: e.method(), Host: e.req.URL.Host}
	if e.transport.paths {
		target.Path = e.req.URL.EscapedPath()
	}
	return target
}

// An attempt is one sending of the request.
type attempt struct {
	*exchange
	steps    spec.Policy
	watchdog *watchdog
	trace    *sendTrace // set for a write that must not go out twice
	upload   *spoolReader
}

func (e *exchange) Attempt(ctx context.Context, asked adapter.Attempt) adapter.Result {
	a := attempt{exchange: e, steps: asked.Steps}
	guarded := !e.repeatable() && !listedEverywhere(asked.Steps, e.method())
	if guarded || asked.Timeout > 0 {
		ctx, a.watchdog = watch(ctx, asked.Timeout)
		defer a.watchdog.endUnlessKept()
	}
	if guarded || e.ownKey {
		ctx, a.trace = traceSend(ctx, a.watchdog, guarded)
	}
	out, err := a.request(ctx, guarded)
	if err != nil {
		return adapter.Result{Err: rebound.Permanent(err), Verdict: &adapter.Verdict{Counts: breaker.Neither}}
	}

	resp, err := e.transport.base.RoundTrip(out)
	timedOut := a.watchdog.headersArrived()
	if err == nil && timedOut && !guarded {
		// The body is lost with the context. For a write, the status is still worth having.
		closeBody(resp.Body)
		err = rebound.ErrTimeout
	}
	if err != nil {
		return a.failed(ctx, err, timedOut)
	}
	if resp.Request == nil {
		resp.Request = out
	}
	a.watchdog.keepFor(resp, asked.Idle)
	if resp.StatusCode < 400 && e.transport.classify == nil {
		return adapter.Result{Value: resp, Status: resp.StatusCode}
	}
	return a.answered(resp)
}

// request returns what to send. The caller's own request serves when nothing
// about it needs to change.
func (a *attempt) request(ctx context.Context, guarded bool) (*http.Request, error) {
	req := a.req
	if !hasBody(req.Body) {
		if ctx == req.Context() {
			return req, nil
		}
		return req.WithContext(ctx), nil
	}
	out := req.WithContext(ctx)
	switch {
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

func (e *exchange) Hold(value any, release func()) { hold(value.(*http.Response), release) }

func (e *exchange) Discard(value any) {
	keepCopy(value.(*http.Response))
	if e.spool != nil {
		e.spool.detach()
	}
}

func hasBody(body io.ReadCloser) bool { return body != nil && body != http.NoBody }

func closeBody(body io.ReadCloser) {
	if body != nil {
		_ = body.Close()
	}
}
