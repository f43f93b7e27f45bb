package reboundmcp_test

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundmcp"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A script is the argument of the tools read and send: how many runs fail, and how.
type script struct {
	Failures int32  `json:"failures"`
	How      string `json:"how"`
}

func newServer(runs *atomic.Int32) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "flaky"}, &mcp.ServerOptions{PageSize: 1})
	for name, readOnly := range map[string]bool{"a": false, "read": true, "send": false} {
		tool := &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly}}
		mcp.AddTool(server, tool, func(ctx context.Context, _ *mcp.CallToolRequest, s script) (*mcp.CallToolResult, any, error) {
			switch {
			case runs.Add(1) > s.Failures:
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil, nil
			case s.How == "hang":
				<-ctx.Done()
				return nil, nil, ctx.Err()
			case s.How == "internal":
				return nil, nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "oops"}
			case s.How == "reset":
				return nil, nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "read ECONNRESET"}
			case s.How == "503":
				return nil, nil, errors.New("HTTP 503")
			case s.How == "429":
				return nil, nil, errors.New("rate limited")
			}
			return nil, nil, errors.New(s.How)
		})
	}
	return server
}

func TestBothSidesFollowTheRulesUnderBothRevisions(t *testing.T) {
	for _, c := range []struct {
		tool string
		args any
		opt  reboundmcp.Option
		runs int32
		want string
	}{
		{"read", script{2, "503"}, nil, 3, "done"},
		{"read", script{1, "hang"}, nil, 2, "done"},
		{"read", script{1, "reset"}, nil, 2, "done"},
		{"read", script{1, "internal"}, nil, 1, "oops"},
		{"read", script{1, "nothing about fetch failed"}, nil, 1, "nothing about"},
		{"read", script{9, "429"}, nil, 3, `The tool "read" failed after 3 attempts: rate limited. Try again in`},
		{"read", script{9, "no such order"}, nil, 1, "no such order"},
		{"read", map[string]int{"timeout": 1}, nil, 0, "validating"},
		{"absent", script{}, nil, 0, "unknown tool"},
		{"send", script{9, "503"}, nil, 1, "503"},
		{"send", script{9, "internal"}, nil, 1, "oops"},
		{"send", script{9, "hang"}, nil, 1, "The outcome is unknown"},
		{"send", script{1, "503"}, reboundmcp.RetryTools("send"), 2, "done"},
		{"read", script{1, "503"}, reboundmcp.NoRetryTools("read"), 1, "503"},
		{"read", script{1, "E42"}, reboundmcp.RetryMatch(regexp.MustCompile("E42")), 2, "done"},
		{"read", script{4, "503"}, reboundmcp.ToolPolicy("read", rebound.MustParse("RETRY(5, waitDuration:0)")), 5, "done"},
	} {
		for _, setup := range []string{"client 2025-11-25", "server 2025-11-25", "client 2026-07-28", "server 2026-07-28"} {
			t.Run(setup+" "+c.want, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					var runs atomic.Int32
					side, revision, _ := strings.Cut(setup, " ")
					server, client := newServer(&runs), mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil)
					policy := rebound.MustParse("TIMEOUT(30s) > RETRY(3, jitter:full) > CB(50%)")
					switch {
					case c.opt != nil:
						client.AddSendingMiddleware(reboundmcp.Middleware(policy, c.opt))
					case side == "client":
						reboundmcp.GuardClient(client, policy)
					default:
						reboundmcp.GuardServer(server, policy)
					}
					near, far := mcp.NewInMemoryTransports()
					must(server.Connect(t.Context(), far, nil))
					session := must(client.Connect(t.Context(), near, &mcp.ClientSessionOptions{ProtocolVersion: revision}))
					defer func() { _ = session.Close() }()

					var got string
					if result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: c.tool, Arguments: c.args}); err != nil {
						got = err.Error()
					} else if got = result.Content[0].(*mcp.TextContent).Text; result.IsError == (got == "done") {
						t.Errorf("isError is %v", result.IsError)
					}
					if !strings.Contains(got, c.want) || runs.Load() != c.runs {
						t.Errorf("%+v: %q after %d runs", c, got, runs.Load())
					}
				})
			})
		}
	}
}

func TestACallThatCannotLeaveKeepsItsError(t *testing.T) {
	client := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil)
	client.AddSendingMiddleware(reboundmcp.Middleware(nil))
	near, far := mcp.NewInMemoryTransports()
	must(newServer(new(atomic.Int32)).Connect(t.Context(), far, nil))
	session := must(client.Connect(t.Context(), near, nil))
	_, unfit := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "read", Arguments: make(chan int)})
	_ = session.Close()
	if _, closed := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "send"}); unfit == nil || !errors.Is(closed, mcp.ErrConnectionClosed) {
		t.Error(unfit, closed)
	}
}

func TestAFaultIsAToolErrorAndRunsNoTool(t *testing.T) {
	var runs atomic.Int32
	server := newServer(&runs)
	reboundmcp.GuardServer(server, rebound.MustParse("RETRY(2, waitDuration:0) > FAULT(100%)"))
	near, far := mcp.NewInMemoryTransports()
	must(server.Connect(t.Context(), far, nil))
	session := must(mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(t.Context(), near, nil))
	defer func() { _ = session.Close() }()
	result := must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "send", Arguments: script{}}))
	if text := result.Content[0].(*mcp.TextContent).Text; !result.IsError || runs.Load() != 0 || !strings.Contains(text, "nothing has happened: a fault was injected") {
		t.Error(text, runs.Load())
	}
}
