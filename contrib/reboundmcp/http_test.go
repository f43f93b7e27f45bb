package reboundmcp_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundmcp"
)

const drop, pass = 0, http.StatusOK

// behindAGateway serves tools over HTTP. The gateway gives each tool call, counted from 1, a status.
func behindAGateway(t *testing.T, tools *mcp.Server, stateless bool, gateway func(call int32) int) (*httptest.Server, *atomic.Int32) {
	var calls atomic.Int32
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, &mcp.StreamableHTTPOptions{Stateless: stateless})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := must(io.ReadAll(r.Body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		status := pass
		if bytes.Contains(body, []byte("tools/call")) {
			status = gateway(calls.Add(1))
		}
		switch status {
		case pass:
			handler.ServeHTTP(w, r)
		case drop:
			panic(http.ErrAbortHandler)
		default:
			w.WriteHeader(status)
		}
	}))
	t.Cleanup(server.Close)
	return server, &calls
}

func textOf(result *mcp.CallToolResult, err error) string {
	if err != nil {
		return err.Error()
	}
	return result.Content[0].(*mcp.TextContent).Text
}

func TestOverHTTPAFailureIsTreatedAsALostServer(t *testing.T) {
	for _, c := range []struct {
		tool       string
		status     int
		calls      int32
		want, next string
	}{
		{"read", drop, 3, "failed after 3 attempts", "breaker is open"},
		{"read", 503, 3, "failed after 3 attempts", "breaker is open"},
		{"read", 500, 3, "failed after 3 attempts", "breaker is open"},
		{"read", 429, 3, "failed after 3 attempts", "failed after 3 attempts"},
		{"read", 401, 1, "Unauthorized", "Unauthorized"},
		{"send", drop, 1, "outcome is unknown", "breaker is open"},
		{"send", 503, 1, "outcome is unknown", "breaker is open"},
	} {
		for _, stateless := range []bool{true, false} {
			if c.status == 401 && !stateless {
				continue // the SDK closes such a session
			}
			server, calls := behindAGateway(t, newServer(new(atomic.Int32)), stateless, func(int32) int { return c.status })
			session := guardedClient(t, rebound.MustParse("CB(minCalls:1, wait:1h) > "+thrice), &mcp.StreamableClientTransport{Endpoint: server.URL})
			params := &mcp.CallToolParams{Name: c.tool, Arguments: script{}}
			got, sent := textOf(session.CallTool(t.Context(), params)), calls.Load()
			if next := textOf(session.CallTool(t.Context(), params)); sent != c.calls || !strings.Contains(got, c.want) || !strings.Contains(next, c.next) {
				t.Errorf("%+v: %q after %d calls, and then %q", c, got, sent, next)
			}
		}
	}
}

func TestAWriteIsNotBegunAgainWhenItsSecondRoundIsTurnedAway(t *testing.T) {
	var rounds atomic.Int32
	tools := newServer(new(atomic.Int32))
	addAskingTool(tools, false, &rounds)
	server, _ := behindAGateway(t, tools, true, func(call int32) int {
		if call == 2 {
			return http.StatusTooManyRequests
		}
		return pass
	})
	client := clientWhoseUser(func(context.Context) error { return nil })
	client.AddSendingMiddleware(reboundmcp.Middleware(rebound.MustParse(thrice)))
	session := must(client.Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: server.URL}, nil))
	defer func() { _ = session.Close() }()
	if wantDoubt(t, must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "ask"}))); rounds.Load() != 1 {
		t.Errorf("%d rounds", rounds.Load())
	}
}

func TestAServerThatCannotBeReachedIsTriedAgainAndOpensTheBreaker(t *testing.T) {
	server, _ := behindAGateway(t, newServer(new(atomic.Int32)), true, func(int32) int { return pass })
	transport := &mcp.StreamableClientTransport{Endpoint: server.URL, HTTPClient: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	session := guardedClient(t, rebound.MustParse("CB(minCalls:1, wait:1h) > "+thrice), transport)
	server.Close()
	for _, want := range []string{"failed after 3 attempts", "breaker is open"} {
		if got := textOf(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "send", Arguments: script{}})); !strings.Contains(got, want) {
			t.Error(got)
		}
	}
}
