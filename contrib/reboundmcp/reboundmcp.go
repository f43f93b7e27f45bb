// Package reboundmcp runs tool calls under a rebound policy, as middleware for the
// official Go SDK of the Model Context Protocol.
//
// It follows the rules of the rebound mcp command. Only tools that declare
// themselves read-only or idempotent are repeated, each tool has its own state, and
// giving up is a tool error that says what failed and when to try again.
package reboundmcp

import (
	"context"
	"regexp"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/toolcall"
)

// An Option adjusts Middleware.
type Option func(*options)

type options struct{ toolcall.Rules }

// RetryTools lets the named tools be repeated, although they do not say that they may be.
func RetryTools(names ...string) Option {
	return func(o *options) { o.Retry = append(o.Retry, names...) }
}

// NoRetryTools keeps the named tools from being repeated, whatever else is said of them.
func NoRetryTools(names ...string) Option {
	return func(o *options) { o.NoRetry = append(o.NoRetry, names...) }
}

// RetryMatch retries a tool's error if its text matches, in place of the usual pattern.
func RetryMatch(pattern *regexp.Regexp) Option { return func(o *options) { o.Match = pattern } }

// ToolPolicy gives one tool a policy of its own.
func ToolPolicy(name string, p *rebound.Policy) Option {
	return func(o *options) { o.ByTool[name] = p }
}

// Middleware guards tools/call. Give it to a client's AddSendingMiddleware, or to a
// server's AddReceivingMiddleware, where time limits end the handler's context. A nil
// policy means rebound.Default.
//
// If a tool that must not be repeated was called and gave no clear answer, any error
// that is returned matches rebound.ErrOutcomeUnknown, so no policy around the call repeats it.
func Middleware(p *rebound.Policy, opts ...Option) mcp.Middleware {
	if p == nil {
		p = rebound.Default()
	}
	o := &options{toolcall.Rules{Policy: p, ByTool: map[string]*rebound.Policy{}}}
	for _, apply := range opts {
		apply(o)
	}
	closed := &closedSessions{}
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			tool, ok := toolOf(req)
			if !ok {
				return next(ctx, method, req)
			}
			c := &call{next: next, method: method, req: req, tool: tool, closed: closed}
			reply, failure := o.Do(ctx, toolcall.Call{Tool: tool, Send: c.send, Repeatable: c.repeatable, Recheck: c.recheck})
			switch {
			case reply != nil:
				return reply.Value.(returned).result, c.mark(reply.Value.(returned).err)
			case ctx.Err() != nil:
				return nil, c.mark(ctx.Err())
			}
			return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: failure}}}, nil
		}
	}
}

func toolOf(req mcp.Request) (name string, ok bool) {
	switch params := req.GetParams().(type) {
	case *mcp.CallToolParams:
		if params != nil {
			return params.Name, true
		}
	case *mcp.CallToolParamsRaw:
		if params != nil {
			return params.Name, true
		}
	}
	return "", false
}
