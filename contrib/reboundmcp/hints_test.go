package reboundmcp_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundmcp"
)

const firstPage = `{"tools":[],"nextCursor":""}`

// servePages plays a server whose first tool call fails, since the SDK's own gives no empty cursor.
// It refuses that cursor if it has no second page.
func servePages(ctx context.Context, conn mcp.Connection, secondPage string) {
	for calls := 0; ; {
		message, err := conn.Read(ctx)
		if err != nil {
			return
		}
		request := message.(*jsonrpc.Request)
		var params struct{ Cursor *string }
		_ = json.Unmarshal(request.Params, &params)
		result := ""
		switch {
		case !request.IsCall():
			continue
		case request.Method == "initialize":
			result = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"pages"}}`
		case request.Method == "tools/list" && params.Cursor == nil:
			result = firstPage
		case request.Method == "tools/list":
			result = secondPage
		case request.Method == "tools/call":
			calls++
			result = `{"content":[{"type":"text","text":"done"}]}`
			if calls == 1 {
				result = `{"isError":true,"content":[{"type":"text","text":"HTTP 503"}]}`
			}
		}
		response := &jsonrpc.Response{ID: request.ID, Result: json.RawMessage(result)}
		if result == "" {
			response.Error = &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "there is no such thing"}
		}
		_ = conn.Write(ctx, response)
	}
}

func TestAnEmptyCursorIsFollowedOnce(t *testing.T) {
	for secondPage, want := range map[string]string{
		`{"tools":[{"name":"t","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}`: "done",
		`{"tools":[{"name":"t","inputSchema":{"type":"object"}}]}`:                                     "HTTP 503",
		firstPage: "HTTP 503",
		"":        "HTTP 503",
	} {
		near, far := mcp.NewInMemoryTransports()
		go servePages(t.Context(), must(far.Connect(t.Context())), secondPage)
		client := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil)
		reboundmcp.GuardClient(client, rebound.MustParse("RETRY(3, waitDuration:0)"))
		session := must(client.Connect(t.Context(), near, nil))
		if got := textOf(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "t"})); got != want {
			t.Errorf("with the second page %s: got %q, want %q", secondPage, got, want)
		}
		_ = session.Close()
	}
}
