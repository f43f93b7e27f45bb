// Package reboundmcp runs tool calls under a rebound policy, as middleware for the
// official Go SDK of the Model Context Protocol.
//
// It follows the rules of the rebound mcp command. Only tools that declare
// themselves read-only or idempotent are repeated, each tool has its own state, and
// giving up is a tool error that says what failed and when to try again.
package reboundmcp

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/tools"
)

// An Option adjusts Middleware.
type Option func(*options)

type options struct{ tools.Rules }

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
func Middleware(p *rebound.Policy, opts ...Option) mcp.Middleware {
	if p == nil {
		p = rebound.Default()
	}
	o := &options{tools.Rules{Policy: p, ByTool: map[string]*rebound.Policy{}}}
	for _, apply := range opts {
		apply(o)
	}
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			tool, ok := toolOf(req)
			if !ok {
				return next(ctx, method, req)
			}
			reply, failure := o.Do(ctx, tools.Call{
				Tool: tool,
				Send: func(ctx context.Context) *tools.Reply {
					result, err := next(ctx, method, req)
					return replyOf(ctx, req, result, err)
				},
				Repeatable: func(ctx context.Context) bool { return repeatable(ctx, next, req, tool) },
			})
			switch {
			case reply != nil:
				return reply.Value.(returned).result, reply.Value.(returned).err
			case ctx.Err() != nil:
				return nil, ctx.Err()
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

type returned struct {
	result mcp.Result
	err    error
}

func replyOf(ctx context.Context, req mcp.Request, result mcp.Result, err error) *tools.Reply {
	reply := &tools.Reply{Value: returned{result, err}}
	if called, ok := result.(*mcp.CallToolResult); err == nil && ok && called != nil && called.IsError {
		var texts []string
		for _, content := range called.Content {
			if text, ok := content.(*mcp.TextContent); ok {
				texts = append(texts, text.Text)
			}
		}
		reply.Kind, reply.Text = tools.ToolError, strings.Join(texts, "\n")
	}
	if err != nil {
		// On a server, an error without a code is the handler's own, and so an answer.
		reply.Kind, reply.Text = tools.RPCError, err.Error()
		if neverLeft(req, err) { // and never will, so the caller gets the error as it is
			reply.Code = jsonrpc.CodeInvalidRequest
		} else if coded, ok := errors.AsType[*jsonrpc.Error](err); ok {
			reply.Code = coded.Code
		} else if _, client := req.GetSession().(*mcp.ClientSession); client {
			reply.Kind = tools.Lost
		}
	}
	if reply.Kind != tools.Result && ctx.Err() != nil {
		reply.Kind = tools.Lost
	}
	return reply
}

// neverLeft reports whether a client's session was closed, or its arguments are not JSON.
func neverLeft(req mcp.Request, err error) bool {
	params, sent := req.GetParams().(*mcp.CallToolParams)
	if !sent {
		return false
	}
	_, unfit := json.Marshal(params.Arguments)
	return unfit != nil || errors.Is(err, mcp.ErrConnectionClosed)
}

// repeatable reads the tool's hints from the list of tools, since a call does not carry them.
func repeatable(ctx context.Context, next mcp.MethodHandler, call mcp.Request, name string) bool {
	meta := maps.Clone(call.GetParams().GetMeta()) // it says which revision is spoken
	delete(meta, "progressToken")
	for cursor := ""; ctx.Err() == nil; {
		params := &mcp.ListToolsParams{Meta: meta, Cursor: cursor}
		var req mcp.Request
		switch session := call.GetSession().(type) {
		case *mcp.ClientSession:
			req = &mcp.ClientRequest[*mcp.ListToolsParams]{Session: session, Params: params}
		case *mcp.ServerSession:
			req = &mcp.ListToolsRequest{Session: session, Params: params, Extra: call.GetExtra()}
		}
		result, err := next(ctx, "tools/list", req)
		list, ok := result.(*mcp.ListToolsResult)
		if err != nil || !ok {
			return false
		}
		for _, tool := range list.Tools {
			if tool.Name == name {
				return tool.Annotations != nil && (tool.Annotations.ReadOnlyHint || tool.Annotations.IdempotentHint)
			}
		}
		if cursor = list.NextCursor; cursor == "" {
			break
		}
	}
	return false
}
