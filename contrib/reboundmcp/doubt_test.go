package reboundmcp_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundmcp"
)

const thrice = "RETRY(3, waitDuration:1ms)"

func guardedClient(t *testing.T, policy *rebound.Policy, transport mcp.Transport) *mcp.ClientSession {
	client := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil)
	client.AddSendingMiddleware(reboundmcp.Middleware(policy))
	session := must(client.Connect(t.Context(), transport, nil))
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func inMemory(t *testing.T, server *mcp.Server) mcp.Transport {
	near, far := mcp.NewInMemoryTransports()
	must(server.Connect(t.Context(), far, nil))
	return near
}

func wantDoubt(t *testing.T, result *mcp.CallToolResult) {
	t.Helper()
	text := strings.ToLower(result.Content[0].(*mcp.TextContent).Text)
	if !strings.Contains(text, "outcome is unknown") || strings.Contains(text, "try again") || strings.Contains(text, "not called") {
		t.Error(text)
	}
}

func TestAnOuterRetryRepeatsAReadButNotAWriteInDoubt(t *testing.T) {
	for _, how := range []string{"hang", "internal"} {
		for tool, want := range map[string]int32{"send": 1, "read": 3} {
			synctest.Test(t, func(t *testing.T) {
				var runs atomic.Int32
				var events []rebound.Event
				inner := rebound.MustParse("RETRY(1)", rebound.WithObserver(func(_ context.Context, e rebound.Event) { events = append(events, e) }))
				session := guardedClient(t, inner, inMemory(t, newServer(&runs)))
				_, err := rebound.Do(t.Context(), rebound.MustParse("TIMEOUT(1s) > "+thrice), func(ctx context.Context) (*mcp.CallToolResult, error) {
					return session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: script{9, how}})
				})
				_, coded := errors.AsType[*jsonrpc.Error](err)
				if runs.Load() != want || errors.Is(err, rebound.ErrOutcomeUnknown) != (tool == "send") || coded == errors.Is(err, context.DeadlineExceeded) || len(events) == 0 {
					t.Errorf("%s, %s: %v after %d runs", tool, how, err, runs.Load())
				}
				for _, e := range events {
					if errors.Is(e.Err, rebound.ErrOutcomeUnknown) != (tool == "send") {
						t.Errorf("%s, %s: %+v", tool, how, e)
					}
				}
			})
		}
	}
}

func TestACancelledWriteIsInDoubtOnlyIfItLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs atomic.Int32
		session := guardedClient(t, nil, inMemory(t, newServer(&runs)))
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		for _, left := range []bool{true, false} {
			_, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "send", Arguments: script{9, "hang"}})
			if !errors.Is(err, context.Canceled) || errors.Is(err, rebound.ErrOutcomeUnknown) != left || runs.Load() != 1 {
				t.Errorf("%v after %d runs", err, runs.Load())
			}
		}
	})
}

func TestAWriteThatTheConnectionsEndCutsOffIsInDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fromClient, toServer := io.Pipe()
		fromServer, toClient := io.Pipe()
		must(newServer(new(atomic.Int32)).Connect(t.Context(), &mcp.IOTransport{Reader: fromClient, Writer: toClient}, nil))
		session := guardedClient(t, nil, &mcp.IOTransport{Reader: fromServer, Writer: toServer})
		time.AfterFunc(time.Second, func() { _ = toClient.Close() })
		for _, left := range []bool{true, false} {
			_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "send", Arguments: script{9, "hang"}})
			if !errors.Is(err, mcp.ErrConnectionClosed) || errors.Is(err, rebound.ErrOutcomeUnknown) != left {
				t.Errorf("left is %v: %v", left, err)
			}
		}
	})
}

func TestAToolThatStopsBeingReadOnlyDuringTheWaitIsNotRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs atomic.Int32
		server := newServer(&runs)
		session := guardedClient(t, rebound.MustParse("TIMEOUT(1s) > RETRY(3, waitDuration:10s)"), inMemory(t, server))
		time.AfterFunc(5*time.Second, func() {
			mcp.AddTool(server, &mcp.Tool{Name: "read"}, func(context.Context, *mcp.CallToolRequest, script) (*mcp.CallToolResult, any, error) {
				runs.Add(1)
				return nil, nil, errors.New("503")
			})
		})
		wantDoubt(t, must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "read", Arguments: script{9, "hang"}})))
		if runs.Load() != 1 {
			t.Errorf("%d runs", runs.Load())
		}
	})
}

func TestOverHTTPAWriteIsResentOnlyIfItWasTurnedAway(t *testing.T) {
	for _, status := range []int{drop, http.StatusBadGateway, http.StatusTooManyRequests} {
		var runs atomic.Int32
		var failed atomic.Bool
		tools := newServer(&runs)
		handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body := must(io.ReadAll(r.Body))
			r.Body = io.NopCloser(bytes.NewReader(body))
			if !bytes.Contains(body, []byte("tools/call")) || failed.Swap(true) {
				handler.ServeHTTP(w, r)
				return
			}
			if status != http.StatusTooManyRequests {
				handler.ServeHTTP(httptest.NewRecorder(), r)
			}
			if status == drop {
				panic(http.ErrAbortHandler)
			}
			w.WriteHeader(status)
		}))
		t.Cleanup(server.Close)
		session := guardedClient(t, rebound.MustParse(thrice), &mcp.StreamableClientTransport{Endpoint: server.URL})
		result := must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "send", Arguments: script{}}))
		if runs.Load() != 1 || result.IsError == (status == http.StatusTooManyRequests) {
			t.Errorf("%d: %d runs, and isError is %v", status, runs.Load(), result.IsError)
		}
		if result.IsError {
			wantDoubt(t, result)
		}
	}
}
