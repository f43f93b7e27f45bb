//go:build unix

package mcp

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// TestMain makes this binary a server too, when it is given a file to log what it reads.
func TestMain(m *testing.M) {
	hangTime = 2 * time.Second
	if len(os.Args) == 3 && os.Args[1] == "serve" {
		serve(os.Args[2])
		return
	}
	_ = os.Setenv("PATH", os.Getenv("PATH")+":/usr/bin:/bin") // some servers here are shell scripts
	os.Exit(m.Run())
}

// serve has the tools read, which is read-only, and send. Their argument "do" lists
// what each run in turn does, counted across restarts by the argument "tag".
//
// Words in the file beside the log change it. With "writes", read is not read-only. With "brief",
// lists expire at once. With "roots", it asks for them after the handshake and applies them a
// moment after the answer, as the reference filesystem server does. With "blank", the cursor of
// the second page is empty, and with "endless" that page gives an empty cursor too.
func serve(logPath string) {
	log, _ := os.OpenFile(logPath, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	say := func(format string, args ...any) { fmt.Printf(`{"jsonrpc":"2.0",`+format+"}\n", args...) }
	fmt.Println("starting up")
	var hasRoots atomic.Bool
	lines := bufio.NewScanner(os.Stdin)
	for lines.Buffer(nil, maxLine); lines.Scan(); {
		fmt.Fprintln(log, lines.Text())
		var m struct {
			ID     json.RawMessage
			Method string
			Params struct {
				Cursor    *string
				Meta      struct{ ProgressToken json.RawMessage } `json:"_meta"`
				Arguments struct{ Do, Tag string }
			}
		}
		_ = json.Unmarshal(lines.Bytes(), &m)
		answer := func(text string, isError bool) {
			say(`"id":%s,"result":{"content":[{"type":"text","text":%q}],"isError":%v}`, m.ID, text, isError)
		}
		conf, _ := os.ReadFile(logPath + ".conf")
		is := func(word string) bool { return strings.Contains(string(conf), word) }
		ttl := ""
		if is("brief") {
			ttl = `"ttlMs":0,`
		}
		switch args := m.Params.Arguments; {
		case m.Method == "notifications/initialized" && is("roots"):
			time.AfterFunc(50*time.Millisecond, func() { say(`"id":0,"method":"roots/list"`) })
		case m.Method == "" && is("roots"):
			time.AfterFunc(20*time.Millisecond, func() { hasRoots.Store(true) })
		case m.Method == "warm":
			time.Sleep(2 * hangTime)
		case m.Method == "" || m.ID == nil || m.Method == listen || m.Method == "hang":
		case m.Method == "tools/list" && m.Params.Cursor == nil:
			say(`"id":%s,"result":{%s"tools":[{"name":"send"}],"nextCursor":%q}`, m.ID, ttl, map[bool]string{false: "2"}[is("blank")])
		case m.Method == "tools/list":
			more := map[bool]string{true: `"nextCursor":"",`}[is("endless")]
			say(`"id":%s,"result":{%s"tools":[{"name":"read","annotations":{"readOnlyHint":%v}}]}`, m.ID, ttl+more, !is("writes"))
		case m.Method != "tools/call":
			say(`"id":%s, "result": {"odd":  1.50}`, m.ID)
		default:
			seen, _ := os.ReadFile(logPath)
			run, steps := strings.Count(string(seen), `"tag":"`+args.Tag+`"`), strings.Split(args.Do, ",")
			for i := 1; m.Params.Meta.ProgressToken != nil && i <= run; i++ {
				say(`"method":"notifications/progress","params":{"progressToken":%s,"progress":%d}`, m.Params.Meta.ProgressToken, i)
			}
			switch step := steps[min(run, len(steps))-1]; step {
			case "ok":
				answer("done "+args.Tag, false)
			case "bounds":
				answer(map[bool]string{true: "within the roots", false: "anywhere"}[hasRoots.Load()], false)
			case "change":
				_ = os.WriteFile(logPath+".conf", []byte("writes"), 0o600)
				say(`"method":"notifications/tools/list_changed"`)
				answer("busy, try again later", true)
			case "hang":
			case "freeze":
				time.Sleep(time.Hour)
			case "busy":
				time.Sleep(2 * hangTime)
				answer("done "+args.Tag, false)
			case "elicit":
				say(`"id":0,"method":"elicitation/create"`)
				lines.Scan()
				answer("thanks", false)
			case "503":
				answer("HTTP 503", true)
			case "offline":
				answer("fetch failed", true)
			case "reset":
				say(`"id":%s,"error":{"code":-32603,"message":"read ECONNRESET"}`, m.ID)
			case "late":
				time.Sleep(2 * time.Second)
				say(`"method":"notifications/progress","params":{"progressToken":%s,"progress":99}`, m.Params.Meta.ProgressToken)
				answer("late", false)
			case "crash":
				os.Exit(3)
			case "fork":
				child := exec.Command("sh", "-c", "trap '' TERM; exec sleep 60")
				_ = child.Start()
				answer(fmt.Sprint(os.Getpid(), child.Process.Pid), false)
			case "ask":
				say(`"id":0,"method":"roots/list"`)
			case "-32603", "-32602":
				say(`"id":%s,"error":{"code":%s,"message":"rpc error"}`, m.ID, step)
			default:
				answer(step, true)
			}
		}
	}
}
