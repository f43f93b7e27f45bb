package reboundgrpc

import (
	"context"
	"net/http"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

// WithPolicyBy picks the policy for each call, by its full method, such as "/shop.Orders/Get". Nil means
// the policy that the interceptor was made with. Each policy keeps its own state, so make them once.
func WithPolicyBy(pick func(ctx context.Context, method string) *rebound.Policy) ClientOption {
	return func(c *client) {
		if pick != nil {
			c.pick = func(ctx context.Context, _ *grpc.ClientConn, method string) *rebound.Policy { return pick(ctx, method) }
		}
	}
}

// WithRoutes picks it from the routes of a file of profiles. A call is matched as a POST of its full method to its target's host.
func WithRoutes(routes rebound.Routes) ClientOption {
	return func(c *client) {
		if routes != nil {
			c.pick = func(_ context.Context, conn *grpc.ClientConn, method string) *rebound.Policy {
				target := conn.Target() // such as dns:///orders:443
				return routes.Match(http.MethodPost, strings.TrimPrefix(target[strings.LastIndexByte(target, '/')+1:], "dns:"), method)
			}
		}
	}
}

func (c *client) policyFor(ctx context.Context, conn *grpc.ClientConn, method string) *rebound.Policy {
	if c.pick != nil {
		if picked := c.pick(ctx, conn, method); picked != nil {
			return picked
		}
	}
	return c.fallback
}

// PolicyBy picks the policy for each call to a server. Nil means the policy given to NewServer. Each policy keeps its own
// state, so make them once. One with RETRY, HEDGE or LIMIT(auto) fails the call with INTERNAL.
func PolicyBy(pick func(ctx context.Context, method string) *rebound.Policy) ServerOption {
	return func(s *Server) { s.pick = pick }
}

// RouteBy is [PolicyBy] for the routes of a file of profiles. A call is matched as a POST of its full method to its
// authority. A profile with RETRY, HEDGE or LIMIT(auto) is an error, in NewServer and in later reloads.
func RouteBy(routes rebound.Routes) ServerOption {
	return func(s *Server) {
		if s.routes = routes; routes != nil {
			s.pick = func(ctx context.Context, method string) *rebound.Policy {
				return routes.Match(http.MethodPost, strings.Join(metadata.ValueFromIncomingContext(ctx, ":authority"), ""), method)
			}
		}
	}
}

func (s *Server) engineFor(ctx context.Context, method string) (driver.Engine, error) {
	if s.pick != nil {
		if picked := s.pick(ctx, method); picked != nil {
			return picked.Engine(), picked.Engine().Serve()
		}
	}
	return s.engine, nil
}
