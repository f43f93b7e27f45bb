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

// RetryMatch retries a tool's error if its text matches, in place of the usual rule.
func RetryMatch(pattern *regexp.Regexp) Option { return func(o *options) { o.Match = pattern } }

// ToolPolicy gives one tool a policy of its own.
func ToolPolicy(name string, p *rebound.Policy) Option {
	return func(o *options) { o.ByTool[name] = p }
}

// GuardClient runs a client's tool calls under a policy. A nil policy means rebound.Default.
// TIMEOUT stands still while the client answers a tool's question.
//
// If a tool that must not be repeated was called and gave no clear answer, any error
// that is returned matches rebound.ErrOutcomeUnknown, so no policy around the call repeats it.
func GuardClient(client *mcp.Client, p *rebound.Policy, opts ...Option) {
	g := newGuard(p, opts)
	g.seesQuestions = true
	client.AddSendingMiddleware(g.guardCalls)
	client.AddReceivingMiddleware(g.watchQuestions)
}

// GuardServer is [GuardClient] for the calls that a server handles. Time limits end the handler's context.
func GuardServer(server *mcp.Server, p *rebound.Policy, opts ...Option) {
	g := newGuard(p, opts)
	g.seesQuestions = true
	server.AddReceivingMiddleware(g.guardCalls)
	server.AddSendingMiddleware(g.watchQuestions)
}

// Middleware is the half of [GuardClient] and [GuardServer] that guards tools/call. Give it to a
// client's AddSendingMiddleware, or to a server's AddReceivingMiddleware.
//
// It does not see a tool's questions, so TIMEOUT runs on during them. An attempt
// that may have timed out over one is not repeated.
func Middleware(p *rebound.Policy, opts ...Option) mcp.Middleware {
	return newGuard(p, opts).guardCalls
}

type guard struct {
	options
	seesQuestions bool
	running       attempts
	askable       sessionSet // those to which a server may send a question at any time
	// closed are those whose connection is known to have closed. The SDK gives the same
	// error for a call that the closing cut off and for one made afterwards.
	closed sessionSet
}

func newGuard(p *rebound.Policy, opts []Option) *guard {
	if p == nil {
		p = rebound.Default()
	}
	g := &guard{options: options{toolcall.Rules{Policy: p, ByTool: map[string]*rebound.Policy{}}}}
	for _, apply := range opts {
		apply(&g.options)
	}
	return g
}

func (g *guard) guardCalls(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		tool, ok := toolOf(req)
		if !ok {
			g.noteHandshake(req)
			return next(ctx, method, req)
		}
		c := &call{guard: g, next: next, method: method, req: req, tool: tool}
		reply, failure := g.Do(ctx, toolcall.Call{Tool: tool, Arguments: c.arguments, Send: c.send, Repeatable: c.repeatable, Recheck: c.recheck})
		switch {
		case reply != nil:
			return reply.Value.(returned).result, c.mark(reply.Value.(returned).err)
		case ctx.Err() != nil:
			return nil, c.mark(ctx.Err())
		}
		return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: failure}}}, nil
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
