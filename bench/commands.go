package bench

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundmcp"
)

const toolPolicy = "TIMEOUT(30s) > RETRY(3, jitter:full) > CB(50%)"

func commandRows() []Row {
	rows := []Row{{Name: "Start-up of rebound run", Contenders: []Contender{
		{"rebound", starts("rebound", "run", "--", "true")},
		{"cenkalti", starts("backoff", "true")},
		{"timeout", starts("timeout", "30", "true")},
	}, Bare: []Contender{{"the command alone", starts("true")}}}}
	const line = "\tif err := run(\"a line of code\"); err != nil { return fmt.Errorf(\"it failed: %w\", err) } // naïve\n"
	for _, size := range []struct {
		name  string
		bytes int
	}{{"100 B", 100}, {"1 MiB", 1 << 20}} {
		text := strings.Repeat(line, size.bytes/len(line))
		rows = append(rows,
			Row{Name: "Tool call through rebound mcp, " + size.name, Contenders: []Contender{
				{"rebound", callsOverStdio(text, "rebound", "mcp", "-p", toolPolicy, "--", "mcpserver")},
			}, Bare: []Contender{{"the call alone", callsOverStdio(text, "mcpserver")}}},
			Row{Name: "Tool call through reboundmcp, " + size.name, Contenders: []Contender{
				{"rebound", callsOverStub(text, rebound.MustParse(toolPolicy))},
			}, Bare: []Contender{{"the call alone", callsOverStub(text, nil)}}})
	}
	return rows
}

// builtPrograms builds the command and the programs under bench/programs, and returns their folder. That
// is in the checkout, so that a later run links nothing again.
var builtPrograms = sync.OnceValues(func() (string, error) {
	listed, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/rebound-go/rebound").Output()
	if err != nil {
		return "", fmt.Errorf("finding the checkout: %w", err)
	}
	root := strings.TrimSpace(string(listed))
	dir := filepath.Join(root, "build", "bench")
	for module, packages := range map[string]string{".": "./cmd/rebound", "bench": "./programs/..."} {
		build := exec.Command("go", "build", "-C", filepath.Join(root, module), "-trimpath", "-buildvcs=false", "-o", dir+"/", packages)
		build.Env = append(os.Environ(), "CGO_ENABLED=0") // as in a release
		if out, err := build.CombinedOutput(); err != nil {
			return "", fmt.Errorf("building %s: %w\n%s", packages, err, out)
		}
	}
	return dir, nil
})

// commandLine returns the arguments with the path of each built program in place of its name.
func commandLine(b *testing.B, args []string) []string {
	dir, err := builtPrograms()
	if err != nil {
		b.Fatal(err)
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if path, err := exec.LookPath(filepath.Join(dir, arg)); err == nil {
			args[i] = path
		}
	}
	if args[0], err = exec.LookPath(args[0]); err != nil {
		b.Skip(err)
	}
	return args
}

// processorTime is that of a command that has exited, and of the processes that it waited for.
func processorTime(cmd *exec.Cmd) time.Duration {
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

func starts(args ...string) func(*testing.B) {
	return func(b *testing.B) {
		args := commandLine(b, args)
		var used time.Duration
		b.ResetTimer()
		for range b.N {
			cmd := exec.Command(args[0], args[1:]...)
			if err := cmd.Run(); err != nil {
				b.Fatal(err)
			}
			used += processorTime(cmd)
		}
		b.ReportMetric(float64(used)/float64(b.N), "child-cpu-ns/op")
	}
}

// callsOverStdio plays an agent that writes a line and reads the answer. Its first call is not timed.
func callsOverStdio(text string, args ...string) func(*testing.B) {
	return func(b *testing.B) {
		args := commandLine(b, args)
		cmd := exec.Command(args[0], args[1:]...)
		stdin, inErr := cmd.StdinPipe()
		stdout, outErr := cmd.StdoutPipe()
		quoted, textErr := json.Marshal(text)
		if err := errors.Join(inErr, outErr, textErr, cmd.Start()); err != nil {
			b.Fatal(err)
		}
		defer func() {
			b.StopTimer()
			_, _ = stdin.Close(), cmd.Wait()
			b.ReportMetric(float64(processorTime(cmd))/float64(b.N+1), "child-cpu-ns/op")
		}()
		answers, request := bufio.NewReaderSize(stdout, 2*len(quoted)+4096), []byte(nil)
		for id := range b.N + 1 {
			if id == 1 {
				b.ResetTimer()
			}
			request = fmt.Appendf(request[:0], `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"echo","arguments":{"text":%s}}}`+"\n", id, quoted)
			_, _ = stdin.Write(request)
			answer, err := answers.ReadSlice('\n')
			if _, echoed, _ := bytes.Cut(answer, []byte(`"text":`)); !bytes.HasPrefix(echoed, quoted) {
				b.Fatalf("the text did not come back: %.200s %v", answer, err)
			}
		}
	}
}

// callsOverStub calls through the SDK's client, which is guarded unless the policy is nil. A stub
// takes the connection's place: it encodes the request, as any transport must, and answers with the text.
func callsOverStub(text string, p *rebound.Policy) func(*testing.B) {
	return func(b *testing.B) {
		calls, agent := 0, mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil)
		agent.AddSendingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
				if method != "tools/call" {
					return next(ctx, method, req)
				}
				calls++
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, json.NewEncoder(io.Discard).Encode(req.GetParams())
			}
		})
		if p != nil {
			reboundmcp.GuardClient(agent, p)
		}
		near, far := mcp.NewInMemoryTransports()
		_, serverErr := mcp.NewServer(&mcp.Implementation{Name: "echo"}, nil).Connect(background, far, nil)
		session, err := agent.Connect(background, near, nil)
		if err := errors.Join(serverErr, err); err != nil {
			b.Fatal(err)
		}
		defer func() { _ = session.Close() }()
		b.ResetTimer()
		for range b.N {
			if _, err := session.CallTool(background, &mcp.CallToolParams{Name: "echo", Arguments: map[string]string{"text": text}}); err != nil {
				b.Fatal(err)
			}
		}
		b.StopTimer()
		expect(b, calls, 1)
	}
}
