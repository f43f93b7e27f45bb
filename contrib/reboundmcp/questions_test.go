package reboundmcp_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundmcp"
)

// addAskingTool adds the tool ask, which needs the user's consent.
func addAskingTool(server *mcp.Server, readOnly bool, rounds *atomic.Int32) {
	tool := &mcp.Tool{Name: "ask", InputSchema: map[string]any{"type": "object"}, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly}}
	server.AddTool(tool, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		rounds.Add(1)
		if req.Params.InputResponses == nil {
			question := &mcp.ElicitParams{Message: "May I?", RequestedSchema: map[string]any{"type": "object", "properties": map[string]any{}}}
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"consent": question}}, nil
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil
	})
}

func clientWhoseUser(answers func(context.Context) error) *mcp.Client {
	return mcp.NewClient(&mcp.Implementation{Name: "agent"}, &mcp.ClientOptions{
		ElicitationHandler: func(ctx context.Context, _ *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{}}, answers(ctx)
		},
	})
}

func TestASlowUserIsAskedOnce(t *testing.T) {
	guards := map[string]func(*mcp.Client, *mcp.Server, *rebound.Policy){
		"GuardClient": func(c *mcp.Client, _ *mcp.Server, p *rebound.Policy) { reboundmcp.GuardClient(c, p) },
		"GuardServer": func(_ *mcp.Client, s *mcp.Server, p *rebound.Policy) { reboundmcp.GuardServer(s, p) },
		"half, on client": func(c *mcp.Client, _ *mcp.Server, p *rebound.Policy) {
			c.AddSendingMiddleware(reboundmcp.Middleware(p))
		},
		"half, on server": func(_ *mcp.Client, s *mcp.Server, p *rebound.Policy) {
			s.AddReceivingMiddleware(reboundmcp.Middleware(p))
		},
	}
	for name, guard := range guards {
		for _, revision := range []string{"2025-11-25", "2026-07-28"} {
			for _, heedsContext := range []bool{true, false} {
				synctest.Test(t, func(t *testing.T) {
					var asked atomic.Int32
					client := clientWhoseUser(func(ctx context.Context) error {
						asked.Add(1)
						if !heedsContext {
							ctx = context.Background()
						}
						select {
						case <-ctx.Done():
						case <-time.After(time.Minute):
						}
						return ctx.Err()
					})
					server := newServer(new(atomic.Int32))
					addAskingTool(server, true, new(atomic.Int32))
					guard(client, server, rebound.MustParse("TIMEOUT(10s) > RETRY(3) > CB(minCalls:1, wait:1h)"))
					session := must(client.Connect(t.Context(), inMemory(t, server), &mcp.ClientSessionOptions{ProtocolVersion: revision}))
					defer func() { _ = session.Close() }()
					for calls := int32(1); calls <= 2; calls++ { // the second shows that the breaker is closed
						result := must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "ask"}))
						if asked.Load() != calls || result.IsError && strings.HasPrefix(name, "Guard") {
							t.Errorf("%s, %s, %v: asked %d times in %d calls: %+v", name, revision, heedsContext, asked.Load(), calls, result.Content[0])
						}
					}
				})
			}
		}
	}
}
