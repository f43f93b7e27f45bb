//go:build unix

package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/toolcall"
)

// An agent talks to the server of server_test.go through the proxy.
type agent struct {
	t     *testing.T
	in    io.Writer
	lines chan string
	log   string
	close func()
}

func connect(t *testing.T, line string) *agent {
	t.Parallel()
	toProxy, in := io.Pipe()
	fromProxy, out := io.Pipe()
	a := &agent{t: t, in: in, lines: make(chan string, 1000), log: filepath.Join(t.TempDir(), "log")}
	ended := make(chan error, 1)
	go func() {
		ended <- Run(context.Background(), &toolcall.Rules{Policy: rebound.MustParse(line)}, []string{os.Args[0], "serve", a.log}, toProxy, out)
		_ = out.Close()
	}()
	go func() {
		defer close(a.lines)
		_ = eachLine(fromProxy, func(line []byte) { a.lines <- string(line) })
	}()
	a.close = sync.OnceFunc(func() {
		_ = in.Close()
		if err := <-ended; err != nil {
			t.Error(err)
		}
		for line := range a.lines {
			t.Errorf("the agent also got %s", line)
		}
	})
	t.Cleanup(a.close)
	return a
}

func (a *agent) send(format string, args ...any) {
	fmt.Fprintf(a.in, `{"jsonrpc":"2.0",`+format+"}\r\n", args...)
}

func (a *agent) call(id, tool, do string) {
	a.send(`"id":%s,"method":"tools/call","params":{"name":%q,"arguments":{"do":%q,"tag":%q}}`, id, tool, do, strings.Trim(id, `"`))
}

// want returns the next message, which must match the pattern.
func (a *agent) want(pattern string) string {
	a.t.Helper()
	select {
	case line := <-a.lines:
		if !regexp.MustCompile(pattern).MatchString(line) {
			a.t.Errorf("got %s, want %s", line, pattern)
		}
		return line
	case <-time.After(time.Minute):
		a.t.Fatalf("no %s", pattern)
		return ""
	}
}

// serverGot waits for the server's log to match, and returns it.
func (a *agent) serverGot(pattern string) string {
	a.t.Helper()
	for end := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		log, _ := os.ReadFile(a.log)
		if regexp.MustCompile("(?s)" + pattern).Match(log) {
			return string(log)
		} else if time.Now().After(end) {
			a.t.Fatalf("no %s in:\n%s", pattern, log)
		}
	}
}

const thrice = "RETRY(3, waitDuration:1ms)"

func TestWhatIsRepeatedAndWhatTheAgentIsTold(t *testing.T) {
	a := connect(t, thrice)
	for i, c := range []struct {
		tool, do string
		runs     int
		want     string
	}{
		{"read", "503,reset,ok", 3, "done"},
		{"read", "crash,ok", 2, "done"},
		{"read", "offline,ok", 2, "done"},
		{"read", "-32603", 1, `"code":-32603`},
		{"read", "no results for bad gateway", 1, `"text":"no results for bad gateway"`},
		{"read", "offline", 3, `The tool \\"read\\" failed after 3 attempts: fetch failed. Try again in 30 seconds.*"isError":true`},
		{"read", "crash", 3, `failed after 3 attempts: the server exited \(exit status 3\)`},
		{"read", "503,no such order", 2, `"text":"no such order"`},
		{"read", "-32602", 1, `"code":-32602`},
		{"read", "MCP error -32602: timeout must be a number", 1, "must be a number"},
		{"send", "503,ok", 1, `"text":"HTTP 503"`},
		{"send", "reset,ok", 1, `"code":-32603`},
		{"send", "crash,ok", 1, "The outcome is unknown"},
		{"unlisted", "503,ok", 1, `"text":"HTTP 503"`},
	} {
		id := fmt.Sprint("900719925474099", i+10) // too long for a float
		a.call(id, c.tool, c.do)
		if a.want(`"id":` + id + `,.*` + c.want + `|` + c.want + `.*"id":` + id); strings.Count(a.serverGot(""), `"tag":"`+id) != c.runs {
			t.Errorf("%+v:\n%s", c, a.serverGot(""))
		}
	}
}

func TestOtherMessagesPassAsTheyWereWritten(t *testing.T) {
	a := connect(t, thrice)
	a.send(`"method": "x/y",  "id":"a"`)
	a.want(`^\{"jsonrpc":"2.0","id":"a", "result": \{"odd":  1.50\}\}$`)
	a.serverGot(`^\{"jsonrpc":"2.0","method": "x/y",  "id":"a"\}\n$`)
}

func TestARestartRestoresTheSetUpAndAnswersWhatWasOpen(t *testing.T) {
	a := connect(t, thrice)
	for i, method := range []string{"initialize", "logging/setLevel", "resources/subscribe"} {
		a.send(`"id":%d,"method":%q`, i, method)
		if a.want("odd"); i == 0 {
			a.send(`"method":"notifications/initialized"`)
		}
	}
	a.send(`"id":3,"method":%q`, listen)
	a.send(`"id":4,"method":"hang"`)
	a.call("5", "read", "crash,ok")
	if both := a.want(`"id":[45]`) + a.want(`"id":[45]`); !strings.Contains(both, "the server exited") || !strings.Contains(both, "done 5") {
		t.Error(both)
	}
	a.serverGot(`tools/call.*"initialize".*initialized.*setLevel.*resources/subscribe.*"id":3,.*tools/call`)
	a.send(`"method":"notifications/cancelled","params":{"requestId":3}`)
}

func TestAnAnswerMeantForADeadServerDoesNotReachTheNext(t *testing.T) {
	a := connect(t, "RETRY(1)")
	a.call("1", "send", "ask")
	a.want(`"id":0,"method":"roots/list"`)
	a.call("2", "send", "crash")
	for range 3 {
		a.want(`outcome is unknown|"requestId":0`)
	}
	a.call("3", "send", "ask")
	id := objectOf([]byte(a.want("roots/list")))["id"]
	a.send(`"id":0,"result":"stale"`)
	a.send(`"id":%s,"result":"fresh"`, id)
	if log := a.serverGot(`"id":0,.*fresh`); strings.Contains(log, "stale") {
		t.Error(log)
	}
	a.send(`"method":"notifications/cancelled","params":{"requestId":3}`)
}

func TestCancellationReachesOnlyItsOwnAttempt(t *testing.T) {
	a := connect(t, thrice)
	a.call(`1`, "read", "503,hang")
	a.serverGot(`"tag":"1".*"tag":"1"`)
	a.call(`"1"`, "read", "hang")
	a.send(`"method":"notifications/cancelled","params":{"requestId":1}`)
	ids := regexp.MustCompile(`"id":("[^"]*").*tools/call`).FindAllStringSubmatch(a.serverGot("cancelled"), -1)
	if log := a.serverGot(`"requestId":` + ids[1][1]); strings.Count(log, "requestId") != 1 {
		t.Error(log)
	}
	a.send(`"method":"notifications/cancelled","params":{"requestId":"1"}`)
}

func TestProgressRisesAcrossAttempts(t *testing.T) {
	a := connect(t, thrice)
	a.send(`"id":1,"method":"tools/call","params":{"name":"read","_meta":{"progressToken":7},"arguments":{"do":"503,ok","tag":"a"}}`)
	a.want(`"progress":1,"progressToken":7`)
	a.want(`"progress":2,"progressToken":7`)
	a.want("done")
}

func TestAWriteThatIsCutOffGetsOneReplyAndNothingLate(t *testing.T) {
	a := connect(t, "TIMEOUT(1s) > "+thrice)
	a.send(`"id":0,"method":"tools/list"`)
	a.want("tools")
	a.send(`"id":1,"method":"tools/call","params":{"name":"send","_meta":{"progressToken":7},"arguments":{"do":"late","tag":"a"}}`)
	a.want(`"progress":1`)
	a.want("timed out after 1s. The outcome is unknown")
	a.send(`"id":2,"method":"ping"`)
	a.want(`"id":2`)
	a.serverGot("cancelled")
}

func TestAHintIsFetchedAheadOfACallThatBlocksTheServer(t *testing.T) {
	a := connect(t, thrice)
	a.call("1", "send", "ok")
	a.want("done")
	a.serverGot(`^[^\n]*tools/list.*tools/call`)
}

func TestACancellationOvertakesCallsThatAreHeldBack(t *testing.T) {
	a := connect(t, "LIMIT(1/5s, maxWait:1h)")
	a.call("0", "send", "ok")
	a.want("done")
	for i := range 600 {
		a.call(fmt.Sprint(i+1), "send", "ok")
	}
	for i := range 600 {
		a.send(`"method":"notifications/cancelled","params":{"requestId":%d}`, i+1)
	}
	if a.close(); strings.Count(a.serverGot(""), "tools/call") != 1 {
		t.Error(a.serverGot(""))
	}
}

func TestRepliesWrittenBeforeAnExitReachAnAgentThatIsSlowToRead(t *testing.T) {
	t.Parallel()
	const script = `read a; read b; echo '{"jsonrpc":"2.0","id":1,"result":1}'; echo '{"jsonrpc":"2.0","id":2,"result":2}'`
	toProxy, in := io.Pipe()
	fromProxy, out := io.Pipe()
	go func() {
		_ = Run(t.Context(), &toolcall.Rules{Policy: rebound.Default()}, []string{"sh", "-c", script}, toProxy, out)
		_ = out.Close()
	}()
	fmt.Fprint(in, `{"id":1,"method":"a"}`+"\n"+`{"id":2,"method":"a"}`+"\n")
	time.Sleep(stopGrace * 3 / 2)
	_ = in.Close()
	if got, _ := io.ReadAll(fromProxy); strings.Count(string(got), "result") != 2 || strings.Contains(string(got), "error") {
		t.Errorf("%s", got)
	}
}

func TestEachToolHasItsOwnBreaker(t *testing.T) {
	a := connect(t, "CB(minCalls:1, wait:1h)")
	for i, c := range [][3]string{{"send", "503", "503"}, {"send", "ok", `was not called.*breaker is open. Try again in 3,?[56]\d\d seconds`}, {"read", "ok", "done"}} {
		a.call(fmt.Sprint(i), c[0], c[1])
		a.want(c[2])
	}
}

func TestNoProcessIsLeftBehind(t *testing.T) {
	a := connect(t, thrice)
	a.call("1", "send", "fork")
	pids := regexp.MustCompile(`"(\d+) (\d+)"`).FindStringSubmatch(a.want("text"))
	a.close()
	if out, _ := exec.Command("ps", "-o", "stat=", "-p", pids[1]+","+pids[2]).Output(); regexp.MustCompile(`(?m)^\s*[^Z\s]`).Match(out) {
		t.Errorf("%s", out)
	}
}

func TestAServerThatNeverWorkedEndsTheProxy(t *testing.T) {
	for script, status := range map[string]int{"sh -c exit": 1, "false": 1, "no-such-server": 127} {
		silent, w := io.Pipe()
		err := Run(t.Context(), &toolcall.Rules{Policy: rebound.Default()}, strings.Fields(script), silent, io.Discard)
		if exited, _ := errors.AsType[*ExitError](err); exited == nil || exited.Status != status {
			t.Errorf("%s: %v", script, err)
		}
		_ = w.Close()
	}
}

// FuzzMessages feeds lines from both sides to a proxy that has no process behind it.
func FuzzMessages(f *testing.F) {
	f.Add(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, `{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"a","annotations":{"readOnlyHint":true}}]}}`)
	f.Add(`{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"a","_meta":{"progressToken":1}}}`, `{"jsonrpc":"2.0","id":"p1","result":{"isError":true,"content":[{"text":"HTTP 503"}]}}`)
	f.Add(`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"_meta":{"progressToken":1}}}`, `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"p1","progress":1}}`)
	f.Add(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`, `[{"jsonrpc":"2.0","id":0,"method":"ping"}]`)
	f.Fuzz(func(t *testing.T, fromAgent, fromServer string) {
		var out strings.Builder
		p := newProxy(t.Context(), &toolcall.Rules{Policy: rebound.Default()}, nil, &out)
		p.prefix, p.session = "p", p.newSession()
		s := p.session
		_ = eachLine(strings.NewReader(fromAgent), p.fromAgent)
		_ = eachLine(strings.NewReader(fromServer), func(line []byte) {
			if line = s.route(objectOf(line), line); line != nil && isProtocol(objectOf(line), line) {
				p.toAgent(line)
			}
		})
		p.quit(nil)
		p.calls.Wait()
		for line := range strings.Lines(out.String()) {
			if !json.Valid([]byte(line)) {
				t.Errorf("the agent got %q", line)
			}
		}
	})
}

func TestACallersMistakeOpensNoBreaker(t *testing.T) {
	a := connect(t, thrice+" > CB(minCalls:1, wait:1h)")
	for i, c := range [][2]string{{"-32603", "rpc error"}, {"no file timeout-503.txt", `"text":"no file timeout-503.txt"`}, {"ok", "done"}} {
		a.call(fmt.Sprint(i), "read", c[0])
		a.want(c[1])
		a.wantRuns(fmt.Sprint(i), 1)
	}
}

func TestAnEmptyCursorDoesNotEndTheListButARepeatedOneDoes(t *testing.T) {
	a := connect(t, thrice)
	a.configure("blank endless")
	a.call("1", "read", "503,ok")
	a.want("done")
	if log := a.serverGot(""); strings.Count(log, "tools/list") != 2 {
		t.Error(log)
	}
}

func TestATaskCallThatFailsHereGetsAJSONRPCError(t *testing.T) {
	a := connect(t, "CB(minCalls:1, wait:1h)")
	for _, want := range []string{"outcome is unknown", "breaker is open"} {
		a.send(`"id":1,"method":"tools/call","params":{"name":"send","task":{},"arguments":{"do":"crash","tag":"a"}}`)
		a.want(`^\{"error":\{"code":-32603,.*` + want)
	}
}

func TestAFaultIsAToolErrorThatSaysNothingHappened(t *testing.T) {
	a := connect(t, "RETRY(2, waitDuration:0) > FAULT(100%)")
	a.call("1", "send", "ok")
	a.want(`nothing has happened: a fault was injected on purpose.*"isError":true`)
}
