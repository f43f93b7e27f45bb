package driver

import "context"

// A Group runs calls that may go to any of several endpoints, which are numbered from zero. It remembers
// which of them are healthy, so make it once. Engine.Group returns one.
//
// Each endpoint has the gates of its own key, and they act on every attempt, wherever their steps stand. An endpoint
// whose gates refuse is passed over. A retry or a hedge goes to another endpoint, and if that is healthy and
// untried, the retry neither waits nor spends the budget.
type Group interface {
	// Call is Engine.Call. The request's own key has the state of RETRY and HEDGE.
	Call(ctx context.Context, r Router, request any, mode Mode) (answer any, interrupted bool, err error)
	// Under returns the same endpoints, with the same health, under another policy's Engine.
	Under(e Engine) Group
}

// A Router is an Adapter for a Group. Its own methods, and Overlap, may be given a request that Route has returned, in place of the original.
type Router interface {
	Adapter
	// Reaches reports whether the request's next attempt may go to an endpoint. It must hold for some
	// endpoint, and must not block. A write in doubt may go only where a resend is safe.
	Reaches(request any, endpoint int, rules *Rules) bool
	// KeyAt names the state that the request uses at an endpoint, as Keyer does. It is never empty.
	KeyAt(request any, endpoint int) string
	// Route returns the request that Attempt is to send to an endpoint.
	Route(request any, endpoint int) any
}
