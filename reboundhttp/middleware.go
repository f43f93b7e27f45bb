package reboundhttp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
	attempts "github.com/rebound-go/rebound/internal/attempt"
	"github.com/rebound-go/rebound/internal/fault"
	"github.com/rebound-go/rebound/internal/status"
)

// Middleware guards a server with LIMIT, BULKHEAD, CB and the time limits. It
// answers a refused request with 429 for LIMIT or else 503, and with the headers Retry-After,
// RateLimit and Rebound-Refused, which tells a client that even a write may be sent again.
//
// LIMIT is for each client, by its address unless [LimitBy] says otherwise, and
// does not wait unless it has a maxWait. BULKHEAD guards the whole server. CB opens for a client
// whose requests fail, and for all if many clients' do; a 5xx or a timeout is a failure.
// Time limits end the request's context, which handlers
// must honour, and its blocked reads and writes. A response that they cut short is broken off.
// So does the time that a caller sends in Rebound-Timeout and, until the response begins, the time in Envoy's header.
//
// If a call that the handler makes under the request's context gives up, and the handler then fails, the response
// says X-Should-Retry: false. So that this arrives in time, the context of a handler whose calls have had to retry
// ends a little before the caller has said that it will leave. A policy with RETRY, HEDGE or LIMIT(auto) is an error, here and in later updates.
func Middleware(p *rebound.Policy, opts ...MiddlewareOption) (func(http.Handler) http.Handler, error) {
	if p == nil {
		return nil, errors.New("reboundhttp: Middleware needs a policy")
	}
	if err := p.Engine().Serve(); err != nil {
		return nil, err
	}
	g := guard{policy: p, peer: PeerAddress}
	for _, apply := range opts {
		apply(&g)
	}
	if g.routes != nil {
		if err := g.routes.Serve(); err != nil {
			return nil, err
		}
	}
	return func(next http.Handler) http.Handler {
		g := g
		g.next = next
		return &g
	}, nil
}

// A MiddlewareOption adjusts Middleware.
type MiddlewareOption func(*guard)

// LimitBy chooses which requests are one client, with one LIMIT and one breaker: those for which key returns the
// same string, such as an API key. To limit the server as a whole, return "". The
// default is [PeerAddress]; behind a proxy, use [ForwardedFor].
func LimitBy(key func(*http.Request) string) MiddlewareOption {
	return func(g *guard) {
		if key != nil {
			g.peer = key
		}
	}
}

// PolicyBy picks the policy for each request, as for tiers of customers. Nil means
// the policy given to Middleware. Each policy keeps its own state, so make them
// once. One with RETRY or HEDGE is logged, and answered with 500.
func PolicyBy(pick func(*http.Request) *rebound.Policy) MiddlewareOption {
	return func(g *guard) { g.pick = pick }
}

type guard struct {
	policy   *rebound.Policy
	peer     func(*http.Request) string
	pick     func(*http.Request) *rebound.Policy
	routes   rebound.Routes
	priority func(*http.Request) rebound.Priority
	next     http.Handler
}

// A visit is one request to the server.
type visit struct {
	recorder
	outer  *limit       // of a guard around this one, or nil
	inner  http.Request // the handler's copy, when there is no limit
	broken bool         // a time limit cut the response short
}

func (g *guard) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	engine := g.policy.Engine()
	if g.pick != nil {
		if picked := g.pick(req); picked != nil {
			engine = picked.Engine()
		}
	}
	if err := engine.Serve(); err != nil {
		slog.ErrorContext(req.Context(), "reboundhttp: PolicyBy picked a policy that cannot be used", "error", err)
		http.Error(w, http.StatusText(http.StatusInternalServerError), http.StatusInternalServerError)
		return
	}
	v := &visit{recorder: recorder{ResponseWriter: w, req: req}}
	v.server.Client = g.peer(req)
	if v.server.Client == "" {
		v.server.Client, v.server.Pooled = PeerAddress(req), true
	}
	v.outer, _ = req.Context().Value(limitKey{}).(*limit)
	v.outer.mute(true)
	defer v.outer.mute(false)
	ctx := req.Context()
	if g.priority != nil {
		ctx = rebound.WithPriority(ctx, g.priority(req))
	}
	if limit, ok := millis(req.Header[timeoutHeader]); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, attempts.ErrCallersTime)
		defer cancel()
		v.timed = true
	}
	if v.patience = await(ctx, req, v.timed); v.patience != nil {
		ctx = v.patience
		defer v.patience.End()
	}
	v.asked = ctx
	if v.outer != nil { // looking must not pass for the handler's having looked
		v.asked = v.outer.Context
	}
	_, _, err := engine.Call(ctx, g, v, driver.Mode{Server: &v.server})
	switch {
	case v.broken:
		breakOff(w, req)
	case err != nil && v.status == 0:
		v.forbidRetry(http.StatusServiceUnavailable)
		refuse(w, err)
	}
}

func (g *guard) Attempt(ctx context.Context, request any, rules *driver.Rules) (any, *driver.Outcome) {
	v := request.(*visit)
	v.timed = v.timed || rules.Timeout > 0 || rules.Deadline > 0
	v.serve(ctx, g.next)
	err := ctx.Err()
	if v.status >= 500 {
		err = &StatusError{v.status}
	}
	if err == nil || v.status != 0 && v.status < 400 && !v.broken && !v.late {
		return nil, nil
	}
	failure := &driver.Outcome{Err: err, Effect: driver.Repeatable, Trouble: driver.Failing}
	if v.broken || v.late && v.status < 400 || v.limit.waitedForUpload() { // a stream that is merely long, or a client that is slow or gone
		failure.Trouble = driver.Ours
	}
	return nil, failure
}

// serve runs the handler, under ctx's time limit if there is one.
func (v *visit) serve(ctx context.Context, handler http.Handler) {
	var req *http.Request
	returned := false
	// The server removes an upload's files, and outer handlers look, through the original.
	defer func() { v.req.MultipartForm, v.req.Pattern = req.MultipartForm, req.Pattern }()
	v.hop.Context = ctx
	if !v.timed && v.patience == nil {
		v.inner = *v.req.WithContext(&v.hop)
		req = &v.inner
		v.outer.mute(false)
		defer v.outer.mute(true)
	} else {
		v.limit, req = newLimit(&v.hop, v.outer, v.ResponseWriter, v.req)
		if v.patience != nil && v.limit.body != nil {
			req.Body = &awaitedBody{ReadCloser: req.Body, patience: v.patience, left: req.ContentLength}
		}
		defer func() {
			v.limit.end()
			if !returned && v.status >= 200 && v.limit.expired() { // as when ReverseProxy loses its upstream
				endConnection(v.ResponseWriter, v.req)
			}
		}()
	}
	handler.ServeHTTP(&v.recorder, req)
	returned = true
	if v.status == 0 {
		v.prepareHeader()
		return
	}
	v.broken = v.cutShort()
	if v.broken {
		v.Flush() // a client that gets nothing at all would send the request again by itself
	}
}

func (*guard) Describe(request, _ any) driver.Target {
	v := request.(*visit)
	// The method is the client's to choose, so only the usual ones reach logs and metrics.
	switch v.req.Method {
	case "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "CONNECT", "QUERY":
		return driver.Target{Method: v.req.Method, Status: v.status}
	}
	return driver.Target{Method: "_OTHER", Status: v.status}
}

// refuse answers a request that the handler did not.
func refuse(w http.ResponseWriter, err error) {
	code, header := http.StatusServiceUnavailable, w.Header()
	seconds := func(d time.Duration) int64 { return max(int64((d+time.Second-1)/time.Second), 1) }
	if refusal, ok := errors.AsType[*rebound.RejectedError](err); ok {
		wait := seconds(refusal.RetryAfter())
		if rate := fault.DetailOf(refusal); rate.Limit > 0 {
			code = http.StatusTooManyRequests
			window := seconds(rate.Per)
			quota := float64(rate.Limit) * float64(window) / rate.Per.Seconds()
			header.Set("RateLimit-Policy", fmt.Sprintf(`"default";q=%d;w=%d`, int64(quota+1e-6), window))
		}
		header.Set(status.Refused, "true")
		header.Set("Retry-After", strconv.FormatInt(wait, 10))
		header.Set("RateLimit", fmt.Sprintf(`"default";r=0;t=%d`, wait))
	}
	http.Error(w, http.StatusText(code), code)
}
