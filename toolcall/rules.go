// Package toolcall runs an agent's tool call under a policy, whichever library
// carries the call. It decides which failures are retried, which tools may be
// repeated, and what the model is told.
//
// Use it to write a wrapper for an MCP library. For the official Go SDK there is one
// already, in contrib/reboundmcp, and the command rebound mcp wraps any server.
//
// A wrapper describes each call in a [Call], whose Send makes one attempt and reports
// how it ended in a [Reply]. [Rules.Do] does the rest.
package toolcall

import (
	"context"
	"errors"
	"regexp"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

// Rules say how tool calls are guarded. Each tool has its own state in its policy.
// Calls may share one Rules, which must not be changed meanwhile.
type Rules struct {
	Policy         *rebound.Policy            // nil means rebound.Default
	ByTool         map[string]*rebound.Policy // in place of Policy
	Retry, NoRetry []string                   // tools whose own hints are overruled; NoRetry wins
	Match          *regexp.Regexp             // if set, an error is transient just when its text matches
}

// Kind is how an attempt ended.
type Kind uint8

// The kinds of ending.
const (
	Result    Kind = iota // a success, which includes a result that asks for more input
	ToolError             // a result with isError
	RPCError              // a JSON-RPC error
	Lost                  // it may have been sent, and no answer came
	NotSent               // the server certainly never had it, so any tool may be sent again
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

// A Call is one call of a tool. Only Tool and Send are required.
type Call struct {
	Tool string
	// Arguments returns the call's arguments, as JSON. It is asked only after a failure, since
	// words that an error merely repeats from them are no evidence.
	Arguments func() []byte
	// Send makes one attempt. It returns when ctx ends, if not before, and never returns nil.
	Send func(ctx context.Context) *Reply
	// Repeatable reports whether the tool declares itself read-only or idempotent. It is asked
	// at most once, after the first failure of an attempt that left. Nil means that it does not.
	Repeatable func(ctx context.Context) bool
	// Recheck, if set, reports whether the tool still declares that. It is asked just before
	// each resend, since hints expire, and the server may be a new one.
	Recheck func(ctx context.Context) (bool, error)
}

// Do runs a call. It returns the reply that stands, or else the text of a tool
// error that says why there is none.
//
// An attempt with no answer is transient. An error is transient only if its text reports passing
// trouble, in words that are not part of a path, do not come from the arguments, and do not follow
// a report of the caller's mistake. Any other error stands at once, and counts against no breaker.
func (r *Rules) Do(ctx context.Context, call Call) (reply *Reply, failure string) {
	run := &run{Call: call, rules: r, caller: ctx, began: time.Now()}
	_, _, err := r.policyOf(call.Tool).Engine().Call(ctx, run, nil, driver.Mode{OwnTimeout: true})
	// The server's own words stand, unless they end a series of attempts.
	answered := run.last != nil && run.last.Kind <= RPCError && !errors.Is(err, rebound.ErrInjected)
	if err == nil || answered && (run.sent == 1 || run.final) {
		return run.last, ""
	}
	return nil, run.explain(err)
}

func (r *Rules) policyOf(tool string) *rebound.Policy {
	switch {
	case r.ByTool[tool] != nil:
		return r.ByTool[tool]
	case r.Policy != nil:
		return r.Policy
	}
	return rebound.Default()
}
