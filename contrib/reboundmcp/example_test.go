package reboundmcp_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundmcp"
)

// A read-only tool is called again after a transient error, and the agent sees only the answer.
func ExampleGuardClient_readOnly() {
	client := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil)
	reboundmcp.GuardClient(client, rebound.MustParse("RETRY(3, waitDuration:1ms)"))

	fmt.Println(askOnce(client, busyAtFirst(&mcp.ToolAnnotations{ReadOnlyHint: true})))
	// Output: sunny
}

// A tool that does not say it is safe to repeat is called only once.
func ExampleGuardServer_write() {
	server := busyAtFirst(nil)
	reboundmcp.GuardServer(server, rebound.MustParse("RETRY(3, waitDuration:1ms)"))

	fmt.Println(askOnce(mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil), server))
	// Output: 503 Service Unavailable
}

// You can vouch for a tool that gives no hints.
func ExampleRetryTools() {
	client := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil)
	reboundmcp.GuardClient(client, rebound.MustParse("RETRY(3, waitDuration:1ms)"), reboundmcp.RetryTools("weather"))

	fmt.Println(askOnce(client, busyAtFirst(nil)))
	// Output: sunny
}

// busyAtFirst returns a server whose one tool fails its first call.
func busyAtFirst(hints *mcp.ToolAnnotations) *mcp.Server {
	server, calls := mcp.NewServer(&mcp.Implementation{Name: "forecasts"}, nil), 0
	mcp.AddTool(server, &mcp.Tool{Name: "weather", Annotations: hints}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		if calls++; calls == 1 {
			return nil, nil, errors.New("503 Service Unavailable")
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "sunny"}}}, nil, nil
	})
	return server
}

// askOnce connects a client to a server, and returns the text of one call of its tool.
func askOnce(client *mcp.Client, server *mcp.Server) string {
	ctx := context.Background()
	near, far := mcp.NewInMemoryTransports()
	if _, err := server.Connect(ctx, far, nil); err != nil {
		log.Fatal(err)
	}
	session, err := client.Connect(ctx, near, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = session.Close() }()
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "weather"})
	if err != nil {
		return err.Error()
	}
	return result.Content[0].(*mcp.TextContent).Text
}
