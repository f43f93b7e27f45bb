package toolcall_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/toolcall"
)

// No words in an error make a tool that writes run twice, nor a read wait for longer than its policy allows.
func FuzzErrorText(f *testing.F) {
	f.Add("HTTP 503 Service Unavailable", `{}`, uint8(0), int64(0))
	f.Add("rate limit exceeded; retry after 9999999.5 minutes", `{"q":"rate limit"}`, uint8(1), int64(-32603))
	f.Add("invalid path /tmp/connection reset, try again in 2s", ``, uint8(2), int64(-32602))
	f.Fuzz(func(t *testing.T, text, arguments string, kind uint8, code int64) {
		failure := toolcall.Reply{Kind: []toolcall.Kind{toolcall.ToolError, toolcall.RPCError, toolcall.Lost}[kind%3], Text: text, Code: code}
		if failure == hang {
			t.Skip()
		}
		synctest.Test(t, func(t *testing.T) {
			for readOnly, mostRuns := range map[bool]int{false: 1, true: 3} {
				called, began := &tool{readOnly: readOnly, arguments: []byte(arguments), replies: script(failure)}, time.Now()
				reply, explanation := called.call(t.Context(), &toolcall.Rules{Policy: rebound.MustParse("RETRY(3, maxWait:10s)")})
				if took := time.Since(began); called.runs > mostRuns || took > 20*time.Second || (reply == nil) == (explanation == "") {
					t.Errorf("read-only %v: %d runs in %v, with %+v and %q", readOnly, called.runs, took, reply, explanation)
				}
			}
		})
	})
}
