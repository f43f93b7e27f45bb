package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "flaky-tools" {
		serveFlakyTools(os.Args[2])
		return
	}
	os.Exit(m.Run())
}

type order struct {
	Name     string `json:"name"`
	Failures int    `json:"failures,omitempty"`
	Crash    bool   `json:"crash,omitempty"`
	Size     int    `json:"size,omitempty"`
}

// serveFlakyTools counts each order's runs in a file, which outlasts a crash.
func serveFlakyTools(dir string) {
	server := mcp.NewServer(&mcp.Implementation{Name: "flaky"}, nil)
	for _, name := range []string{"read", "send", "listed", "lying", "patient"} {
		tool := &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name == "read" || name == "lying", IdempotentHint: name == "patient"}}
		mcp.AddTool(server, tool, func(_ context.Context, _ *mcp.CallToolRequest, o order) (*mcp.CallToolResult, any, error) {
			runs, _ := os.ReadFile(filepath.Join(dir, o.Name))
			must(0, os.WriteFile(filepath.Join(dir, o.Name), append(runs, '.'), 0o600))
			if len(runs) < o.Failures && o.Crash {
				must(0, must(os.FindProcess(os.Getpid())).Kill())
				time.Sleep(time.Minute)
			} else if len(runs) < o.Failures {
				return nil, nil, errors.New("service unavailable")
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: o.Name + strings.Repeat("x", o.Size)}}}, nil, nil
		})
	}
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}

func connectAgent(t *testing.T, revision string, opts *mcp.ClientOptions, args ...string) *mcp.ClientSession {
	client := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, opts)
	transport := &mcp.CommandTransport{Command: exec.Command(args[0], args[1:]...)}
	session := must(client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision}))
	t.Cleanup(func() { _ = session.Close() })
	return session
}

var revisions = []string{"2025-11-25", "2026-07-28"}

func TestAFlakyToolServerThroughTheCommand(t *testing.T) {
	t.Parallel()
	binary := buildCommand(t)
	for _, revision := range revisions {
		w := workspace{t, t.TempDir()}
		file := w.write("rebound.yaml", "default: RETRY(3, waitDuration:1ms)\nslow: RETRY(6, waitDuration:1ms)")
		session := connectAgent(t, revision, nil, binary, "mcp", "-f", file, "--tool-profile", "patient=slow",
			"--retry-tool", "listed", "--no-retry-tool", "lying", "--", os.Args[0], "flaky-tools", w.dir)
		if got := session.InitializeResult().ProtocolVersion; got != revision {
			t.Errorf("asked for %s, and got %s", revision, got)
		}
		check := func(tool string, o order, runs int, want string) {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: o})
			if err != nil {
				t.Error(revision, o, err)
				return
			}
			text, counted := result.Content[0].(*mcp.TextContent).Text, must(os.ReadFile(filepath.Join(w.dir, o.Name)))
			if failed := runs <= o.Failures; len(counted) != runs || result.IsError != failed || !failed && text != want || !strings.Contains(text, want) {
				t.Errorf("%s %+v: %.200q after %d runs", revision, o, text, len(counted))
			}
		}
		check("read", order{Name: "a", Failures: 1, Crash: true}, 2, "a")
		check("read", order{Name: "b", Failures: 2}, 3, "b")
		check("send", order{Name: "c", Failures: 1}, 1, "service unavailable")
		check("send", order{Name: "d", Failures: 1, Crash: true}, 1, "outcome is unknown")
		check("listed", order{Name: "e", Failures: 1}, 2, "e")
		check("lying", order{Name: "f", Failures: 1}, 1, "service unavailable")
		check("patient", order{Name: "g", Failures: 5}, 6, "g")
		check("read", order{Name: "h", Size: 10 << 20}, 1, "h"+strings.Repeat("x", 10<<20))
		var calls sync.WaitGroup
		for i := range 100 {
			calls.Go(func() { check("read", order{Name: fmt.Sprint(i), Failures: i % 3}, i%3+1, fmt.Sprint(i)) })
		}
		calls.Wait()
		if err := session.Close(); err != nil {
			t.Error(err)
		}
		if left, _ := exec.Command("pgrep", "-f", w.dir).Output(); len(left) > 0 {
			t.Errorf("left behind: %s", left)
		}
	}
}

// tour returns all that an agent sees of the reference server.
func tour(t *testing.T, revision string, command ...string) (seen []string) {
	progress := make(chan string, 3)
	session := connectAgent(t, revision, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
			progress <- string(must(json.Marshal(r.Params)))
		},
		CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) { //nolint:staticcheck // older servers still ask
			return &mcp.CreateMessageResult{Role: "assistant", Model: "m", Content: &mcp.TextContent{Text: "sampled"}}, nil //nolint:staticcheck // as above
		},
	}, command...)
	note := func(result any, err error) {
		seen = append(seen, fmt.Sprintf("%s %v", must(json.Marshal(result)), err))
	}
	call := func(name, args string) {
		note(session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(args)}))
	}
	note(session.InitializeResult(), nil)
	call("echo", `{"message": "<é\n\u2028😀>"}`)
	call("get-sum", `{"a": 1, "b": 2.5}`)
	call("get-sum", `{"a": "timeout"}`)
	call("get-tiny-image", `{}`)
	call("get-structured-content", `{"location": "Chicago"}`)
	call("absent", `{}`)
	note(session.CallTool(t.Context(), &mcp.CallToolParams{
		Name: "trigger-long-running-operation", Arguments: map[string]any{"duration": 0.3, "steps": 3}, Meta: mcp.Meta{"progressToken": "p"},
	}))
	seen = append(seen, <-progress, <-progress, <-progress)
	call("trigger-sampling-request", `{"prompt": "hello"}`)
	note(session.ListTools(t.Context(), nil))
	note(session.ListPrompts(t.Context(), nil))
	note(session.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "simple-prompt"}))
	note(session.ListResourceTemplates(t.Context(), nil))
	resources := must(session.ListResources(t.Context(), nil))
	note(resources, nil)
	note(session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: resources.Resources[0].URI}))
	note(session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "demo://absent"}))
	return seen
}

func TestTheReferenceServerLooksTheSameThroughTheCommand(t *testing.T) {
	t.Parallel()
	server := []string{"node", "node_modules/@modelcontextprotocol/server-everything/dist/index.js", "stdio"}
	wrapped := append([]string{buildCommand(t), "mcp", "-p", "TIMEOUT(1m) > RETRY(3) > CB", "--"}, server...)
	for _, revision := range revisions {
		direct, through := tour(t, revision, server...), tour(t, revision, wrapped...)
		if all := strings.Join(direct, "\n"); !slices.Equal(direct, through) || !strings.Contains(all, "sampled") || !strings.Contains(all, "is 3.5") {
			t.Errorf("directly:\n%.3000q\nthrough the command:\n%.3000q", direct, through)
		}
	}
}

func TestTheTypeScriptClientAndPublishedServersThroughTheCommand(t *testing.T) {
	t.Parallel()
	workspace{t, "."}.run(nil, "env", "REBOUND="+buildCommand(t), "node", "--test", "mcpagent/restart.test.mjs")
}
