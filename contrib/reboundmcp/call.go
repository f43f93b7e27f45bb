package reboundmcp

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/toolcall"
)

// codeTransport is the SDK's code for a network error, or an HTTP status in place of an answer.
const codeTransport = -32005

// A call is one tool call, over all of its attempts.
type call struct {
	next   mcp.MethodHandler
	method string
	req    mcp.Request
	tool   string
	*guard
	lastSent *toolcall.Reply
}

type returned struct {
	result mcp.Result
	err    error
}

func (c *call) send(ctx context.Context) *toolcall.Reply {
	wasClosed := c.closed.has(c.req.GetSession())
	defer c.running.add(ctx, c.req.GetSession())()
	var wire wire
	mayHaveAsked := c.watchUnseen(ctx)
	result, err := c.next(wire.watch(ctx), c.method, c.req)
	if mayHaveAsked(err) {
		toolcall.Asking(ctx)()
	}
	reply := &toolcall.Reply{Value: returned{result, err}}
	if err != nil {
		reply.Text = err.Error()
		reply.Kind, reply.Code = c.classify(err, wasClosed, &wire)
	} else if called, ok := result.(*mcp.CallToolResult); ok && called != nil && called.IsError {
		reply.Kind, reply.Text = toolcall.ToolError, textOf(called)
	}
	if reply.Kind != toolcall.Result && reply.Kind != toolcall.NotSent && ctx.Err() != nil {
		reply.Kind = toolcall.Lost
	}
	if reply.Kind != toolcall.NotSent {
		c.lastSent = reply
	}
	return reply
}

func textOf(result *mcp.CallToolResult) string {
	var texts []string
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			texts = append(texts, text.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// classify says how an attempt that returned an error ended. The caller gets the error of an
// RPCError itself, so that is also the kind of those that it must act on, such as a closed session.
func (c *call) classify(err error, wasClosed bool, wire *wire) (kind toolcall.Kind, code int64) {
	coded, isCoded := errors.AsType[*jsonrpc.Error](err)
	session, onClient := c.req.GetSession().(*mcp.ClientSession)
	switch {
	case !onClient && isCoded:
		return toolcall.RPCError, coded.Code
	case !onClient: // an error without a code is the handler's own, and so an answer
		return toolcall.RPCError, 0
	case errors.Is(err, mcp.ErrConnectionClosed):
		c.closed.add(session)
		if wasClosed || !hasCause(err) {
			return toolcall.RPCError, jsonrpc.CodeInvalidRequest
		}
		return toolcall.RPCError, 0 // its text is evidence of a lost connection
	case c.unfit(), errors.Is(err, mcp.ErrSessionMissing):
		return toolcall.RPCError, jsonrpc.CodeInvalidRequest
	case isCoded && coded.Code != codeTransport:
		return toolcall.RPCError, coded.Code
	case isCoded && wire.turnedAway(err):
		return toolcall.NotSent, 0
	case isCoded && !passing(err), inRoundTrip(err):
		return toolcall.RPCError, 0
	}
	return toolcall.Lost, 0
}

// hasCause reports whether the SDK's error for a closed connection names what broke it. It
// names nothing if the session was closed on purpose before the call.
func hasCause(err error) bool {
	_, several := errors.AsType[interface {
		error
		Unwrap() []error
	}](err)
	return several
}

// unfit reports whether a client's arguments are not JSON.
func (c *call) unfit() bool {
	_, err := argumentsOf(c.req)
	return err != nil
}

func (c *call) arguments() []byte {
	arguments, _ := argumentsOf(c.req) // the SDK reports those that are not JSON
	return arguments
}

func argumentsOf(req mcp.Request) ([]byte, error) {
	switch params := req.GetParams().(type) {
	case *mcp.CallToolParams:
		return json.Marshal(params.Arguments)
	case *mcp.CallToolParamsRaw:
		return params.Arguments, nil
	}
	return nil, nil
}

// mark returns the call's error, marked if its outcome is unknown. A server's own error
// that carries data is left alone, since the SDK would not send the data of a wrapped one.
func (c *call) mark(err error) error {
	if c.lastSent == nil || !c.lastSent.InDoubt {
		return err
	}
	_, onServer := c.req.GetSession().(*mcp.ServerSession)
	if coded, ok := errors.AsType[*jsonrpc.Error](err); ok && onServer && coded.Data != nil {
		return err
	}
	return rebound.Unknown(err)
}
