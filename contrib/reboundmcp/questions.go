package reboundmcp

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/rebound-go/rebound/toolcall"
)

// roundTripRevision is the first in which a question is a call's interim result, and never a request of its own.
const roundTripRevision = "2026-07-28"

// promptReturn is how soon the SDK's client returns once its context has ended, unless a handler holds it.
const promptReturn = 200 * time.Millisecond

// attempts are those that are running, by session.
type attempts struct {
	mu  sync.Mutex
	set map[context.Context]mcp.Session
}

func (a *attempts) add(ctx context.Context, session mcp.Session) (remove func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.set == nil {
		a.set = map[context.Context]mcp.Session{}
	}
	a.set[ctx] = session
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.set, ctx)
	}
}

// hold stops the time limit of the attempt that asks. A question that comes as a
// request of its own does not say which that is, so it holds all of its session's.
func (a *attempts) hold(ctx context.Context, session mcp.Session) (waiting []func()) {
	if answered := toolcall.Asking(ctx); answered != nil {
		return []func(){answered}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for attempt, owner := range a.set {
		if owner == session {
			waiting = append(waiting, toolcall.Asking(attempt))
		}
	}
	return waiting
}

// watchQuestions is middleware for the direction that is opposite to the calls'.
func (g *guard) watchQuestions(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		if method == "elicitation/create" || method == "sampling/createMessage" {
			for _, answered := range g.running.hold(ctx, req.GetSession()) {
				defer answered()
			}
		}
		return next(ctx, method, req)
	}
}

// noteHandshake remembers the client sessions that take questions as requests of their own.
func (g *guard) noteHandshake(req mcp.Request) {
	session, onClient := req.GetSession().(*mcp.ClientSession)
	params, _ := req.GetParams().(*mcp.InitializeParams)
	if onClient && takesQuestions(params) {
		g.askable.add(session)
	}
}

// takesQuestions reports whether a handshake lets the server send a question at any time.
func takesQuestions(params *mcp.InitializeParams) bool {
	return params != nil && params.ProtocolVersion < roundTripRevision && params.Capabilities != nil && params.Capabilities.Elicitation != nil
}

// watchUnseen is for a guard that sees no questions. It returns a function to call when the
// attempt is over, which reports whether one may be why it failed.
func (c *call) watchUnseen(ctx context.Context) (mayHaveAsked func(error) bool) {
	ended := make(chan time.Time, 1)
	stop := context.AfterFunc(ctx, func() { ended <- time.Now() })
	return func(err error) bool {
		inTime := stop()
		session, onServer := c.req.GetSession().(*mcp.ServerSession)
		switch {
		case c.seesQuestions:
			return false
		case err != nil && inRoundTrip(err):
			return true
		case inTime && ctx.Err() == nil:
			return false
		case onServer:
			return takesQuestions(session.InitializeParams())
		}
		return c.askable.has(c.req.GetSession()) || !inTime && time.Since(<-ended) > promptReturn
	}
}

// inRoundTrip reports whether the SDK failed while it dealt with an input_required result.
func inRoundTrip(err error) bool {
	return strings.HasPrefix(err.Error(), "multi-round-trip: ") || strings.HasPrefix(err.Error(), "multi round-trip: ")
}
