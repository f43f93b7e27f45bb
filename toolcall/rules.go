// Package toolcall runs an agent's tool call under a policy, whatever carries it: which failures are
// retried, which tools may be repeated, and what a model is told. The command rebound mcp and
// contrib/reboundmcp are both built on it, and so can a wrapper for another MCP library be.
package toolcall

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

// Transient matches the text of a tool's error that is worth another attempt.
var Transient = regexp.MustCompile(`(?i)timed? ?out|deadline exceeded|temporar|try again|unavailable|overloaded|rate.?limit|too many requests|` +
	`bad gateway|connection (reset|refused|closed)|ECONN(RESET|REFUSED)|EAI_AGAIN|socket hang up|\b(429|502|503|504|529)\b`)

// badArguments matches the SDKs' reports of those, which may well name a "timeout".
var badArguments = regexp.MustCompile(`(?i)-32602|validating "arguments"|validation error`)

// internalCodes are the JSON-RPC errors that blame the server: the standard one, the
// TypeScript SDK's closed connection and timeout, and the Go SDK's error with no code.
var internalCodes = []int64{-32603, -32000, -32001, 0}

// Rules say how tool calls are guarded.
type Rules struct {
	Policy         *rebound.Policy
	ByTool         map[string]*rebound.Policy // in place of Policy
	Retry, NoRetry []string                   // tools whose own hints are overruled; NoRetry wins
	Match          *regexp.Regexp             // in place of Transient
}

// Kind is how an attempt ended.
type Kind uint8

// The kinds of ending.
const (
	Result    Kind = iota // which includes one that asks for more input
	ToolError             // a result with isError
	RPCError
	Lost    // it was sent, and no answer came
	NotSent // the server never had it
)

// A Reply is the end of one attempt.
type Reply struct {
	Kind  Kind
	Value any    // what to hand the agent if this reply stands
	Code  int64  // of an RPCError
	Text  string // what went wrong
	// InDoubt is set by Do if the attempt may have taken effect, and must not be repeated.
	InDoubt bool
}

// A Call is one call of a tool.
type Call struct {
	Tool string
	Send func(ctx context.Context) *Reply
	// Repeatable reports whether the tool declares itself read-only or idempotent.
	// It is asked at most once, after the first failure of an attempt that left.
	Repeatable func(ctx context.Context) bool
	// Recheck, if set, reports whether the tool still declares that. It is asked just before
	// each resend, since hints expire, and the server may be a new one.
	Recheck func(ctx context.Context) (bool, error)
}

// Do runs a call. It returns the reply that stands, or else the text of a tool
// error that says why there is none.
func (r *Rules) Do(ctx context.Context, call Call) (reply *Reply, failure string) {
	policy := r.ByTool[call.Tool]
	if policy == nil {
		policy = r.Policy
	}
	run := &run{Call: call, rules: r, caller: ctx, began: time.Now()}
	_, _, err := policy.Engine().Call(ctx, run, nil, driver.Mode{})
	// The server's own words stand, unless they end a series of attempts.
	if err == nil || run.last != nil && run.last.Kind <= RPCError && (run.sent == 1 || !r.transient(run.last)) {
		return run.last, ""
	}
	return nil, run.explain(err)
}

func (r *Rules) transient(reply *Reply) bool {
	switch text := reply.Text[:min(len(reply.Text), 64<<10)]; {
	case reply.Kind == RPCError:
		return slices.Contains(internalCodes, reply.Code)
	case reply.Kind != ToolError:
		return reply.Kind != Result
	case r.Match != nil:
		return r.Match.MatchString(text)
	default:
		return Transient.MatchString(text) && !badArguments.MatchString(text)
	}
}

// clip keeps a message short enough for a model to read.
func clip(text string) string {
	const most = 2000
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "…"
	}
	return strings.TrimRight(text, ". \n")
}
