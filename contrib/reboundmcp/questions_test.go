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

var question = &mcp.ElicitParams{Message: "May I?", RequestedSchema: map[string]any{"type": "object", "properties": map[string]any{}}}

// addAskingTool adds the tool ask, which needs the user's consent.
func addAskingTool(server *mcp.Server, readOnly bool, rounds *atomic.Int32) {
	tool := &mcp.Tool{Name: "ask", InputSchema: map[string]any{"type": "object"}, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly}}
	server.AddTool(tool, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		rounds.Add(1)
		if req.Params.InputResponses == nil {
			return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"consent": question}}, nil
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil
	})
}

// addElicitingTool adds an ask that sends its question itself.
func addElicitingTool(server *mcp.Server) {
	tool := &mcp.Tool{Name: "ask", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
	mcp.AddTool(server, tool, func(ctx context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		_, err := req.Session.Elicit(ctx, question)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil, err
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
			for _, how := range []string{"a handler that ends with its context", "a handler that does not", "Elicit"} {
				if how == "Elicit" && revision == "2026-07-28" {
					continue // that revision has no such request
				}
				synctest.Test(t, func(t *testing.T) {
					var asked atomic.Int32
					client := clientWhoseUser(func(ctx context.Context) error {
						asked.Add(1)
						if how == "a handler that does not" {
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
					if how == "Elicit" {
						addElicitingTool(server)
					}
					guard(client, server, rebound.MustParse("TIMEOUT(10s) > RETRY(3) > CB(minCalls:1, wait:1h)"))
					session := must(client.Connect(t.Context(), inMemory(t, server), &mcp.ClientSessionOptions{ProtocolVersion: revision}))
					defer func() { _ = session.Close() }()
					for calls := int32(1); calls <= 2; calls++ { // the second shows that the breaker is closed
						result := must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "ask"}))
						if asked.Load() != calls || result.IsError && strings.HasPrefix(name, "Guard") {
							t.Errorf("%s, %s, %v: asked %d times in %d calls: %+v", name, revision, how, asked.Load(), calls, result.Content[0])
						}
					}
				})
			}
		}
	}
}

func TestAHangIsStillRetriedForAClientThatCanBeAsked(t *testing.T) {
	for _, setup := range []string{"GuardClient 2025-11-25", "client 2026-07-28", "server 2026-07-28"} {
		synctest.Test(t, func(t *testing.T) {
			side, revision, _ := strings.Cut(setup, " ")
			client, server := clientWhoseUser(func(context.Context) error { return nil }), newServer(new(atomic.Int32))
			switch policy := rebound.MustParse("TIMEOUT(10s) > RETRY(3)"); side {
			case "client":
				client.AddSendingMiddleware(reboundmcp.Middleware(policy))
			case "server":
				server.AddReceivingMiddleware(reboundmcp.Middleware(policy))
			default:
				reboundmcp.GuardClient(client, policy)
			}
			session := must(client.Connect(t.Context(), inMemory(t, server), &mcp.ClientSessionOptions{ProtocolVersion: revision}))
			defer func() { _ = session.Close() }()
			if got := textOf(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "read", Arguments: script{1, "hang"}})); got != "done" {
				t.Errorf("%s: %s", setup, got)
			}
		})
	}
}
