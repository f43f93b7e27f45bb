package toolcall_test

import (
	"context"
	"fmt"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/toolcall"
)

// A tool that declares itself read-only or idempotent is called again after a transient error.
func ExampleRules_Do_repeatable() {
	rules := &toolcall.Rules{Policy: rebound.MustParse("RETRY(3, waitDuration:1ms)")}

	reply, _ := rules.Do(context.Background(), toolcall.Call{
		Tool:       "weather",
		Repeatable: func(context.Context) bool { return true },
		Send: func(ctx context.Context) *toolcall.Reply {
			if rebound.Attempt(ctx) == 1 {
				return &toolcall.Reply{Kind: toolcall.ToolError, Text: "503 Service Unavailable"}
			}
			return &toolcall.Reply{Kind: toolcall.Result, Value: "sunny"}
		},
	})
	fmt.Println(reply.Value)
	// Output: sunny
}
