package reboundhttp

import (
	"cmp"
	"net/http"

	"github.com/rebound-go/rebound"
)

// WithPolicyBy picks the policy for each request. Nil means the policy that the client was made with.
// Each policy keeps its own state, so make them once.
func WithPolicyBy(pick func(*http.Request) *rebound.Policy) Option {
	return func(o *options) { o.pick = pick }
}

// WithRoutes is [WithPolicyBy] for the routes of a file of profiles.
func WithRoutes(routes rebound.Routes) Option { return WithPolicyBy(byRoute(routes)) }

// RouteBy is [PolicyBy] for the routes of a file of profiles. One with RETRY, HEDGE or
// LIMIT(auto) is an error, in Middleware and in later reloads.
func RouteBy(routes rebound.Routes) MiddlewareOption {
	return func(g *guard) { g.routes, g.pick = routes, byRoute(routes) }
}

func byRoute(routes rebound.Routes) func(*http.Request) *rebound.Policy {
	if routes == nil {
		return nil
	}
	return func(req *http.Request) *rebound.Policy {
		return routes.Match(methodOf(req), cmp.Or(req.URL.Host, req.Host), req.URL.EscapedPath())
	}
}
