package reboundmcp

import (
	"context"
	"errors"
	"maps"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func (c *call) repeatable(ctx context.Context) bool {
	repeatable, _ := c.readHint(ctx)
	return repeatable
}

// recheck lets an attempt on a closed session go ahead. It cannot leave, and its error tells the caller why.
func (c *call) recheck(ctx context.Context) (bool, error) {
	repeatable, err := c.readHint(ctx)
	if session, ok := c.req.GetSession().(*mcp.ClientSession); ok && errors.Is(err, mcp.ErrConnectionClosed) {
		c.closed.add(session)
		return true, nil
	}
	return repeatable, err
}

// readHint reads the tool's hints from the list of tools, since a call does not carry them.
//
// An empty cursor is a cursor, but the SDK cannot tell it from the end of the list. So a client
// that has not found the tool tries one. A server that meant the end refuses it, or starts over.
func (c *call) readHint(ctx context.Context) (repeatable bool, err error) {
	_, onServer := c.req.GetSession().(*mcp.ServerSession)
	followed := map[string]bool{"": onServer}
	for cursor := (*string)(nil); ctx.Err() == nil; {
		result, err := c.next(ctx, "tools/list", c.pageRequest(cursor))
		list, ok := result.(*mcp.ListToolsResult)
		if refusal, isCoded := errors.AsType[*jsonrpc.Error](err); isCoded && refusal.Code != codeTransport && cursor != nil && *cursor == "" {
			return false, nil
		}
		if err != nil || !ok {
			return false, err
		}
		for _, tool := range list.Tools {
			if tool.Name == c.tool {
				return tool.Annotations != nil && (tool.Annotations.ReadOnlyHint || tool.Annotations.IdempotentHint), nil
			}
		}
		if followed[list.NextCursor] {
			return false, nil
		}
		cursor = &list.NextCursor
		followed[*cursor] = true
	}
	return false, ctx.Err()
}

// emptyCursor is a request's parameters with the empty cursor that the SDK's own would leave out.
type emptyCursor struct {
	*mcp.ListToolsParams
	Cursor string `json:"cursor"`
}

// pageRequest asks for a page of the list of tools, which is the first if the cursor is nil.
func (c *call) pageRequest(cursor *string) mcp.Request {
	params := &mcp.ListToolsParams{Meta: maps.Clone(c.req.GetParams().GetMeta())} // it says which revision is spoken
	delete(params.Meta, "progressToken")
	if cursor != nil {
		params.Cursor = *cursor
	}
	if session, ok := c.req.GetSession().(*mcp.ServerSession); ok {
		return &mcp.ListToolsRequest{Session: session, Params: params, Extra: c.req.GetExtra()}
	}
	session, _ := c.req.GetSession().(*mcp.ClientSession)
	if cursor != nil && *cursor == "" {
		return &mcp.ClientRequest[*emptyCursor]{Session: session, Params: &emptyCursor{ListToolsParams: params}}
	}
	return &mcp.ClientRequest[*mcp.ListToolsParams]{Session: session, Params: params}
}
