// Package attempt carries an attempt's number, and a call's cost, in its context.
package attempt

import (
	"context"

	"github.com/rebound-go/rebound/internal/seam"
)

type key struct{}

// A Context is a context with the number of the attempt that it belongs to.
type Context struct {
	_ seam.Incomparable
	context.Context
	Number int
}

// Value implements context.Context.
func (c *Context) Value(k any) any {
	if k == (key{}) {
		return c
	}
	return c.Context.Value(k)
}

func (c *Context) String() string { return seam.Describe(c.Context) }

// Number returns the number in the innermost Context, or 1 if there is none.
func Number(ctx context.Context) int {
	if numbered, ok := aboveCosts(ctx).Value(key{}).(*Context); ok {
		return numbered.Number
	}
	return 1
}

// NeedsContext reports whether attempt n needs a Context of its own. A first attempt
// does only to hide the number of an outer one, or a Cost.
func NeedsContext(ctx context.Context, n int) bool { return n > 1 || ctx.Value(key{}) != nil }

// News is what a call tells the guard of the handler that made it. Each is the key of a func() in the handler's context.
type News uint8

// The news.
const (
	Spent    News = iota // it has failed in a way that the handler's caller must not repeat; see driver.Hop
	Retrying             // it is about to wait for a retry; see driver.Patience
)

// Tell passes news on, if a guard is listening.
//
//go:noinline
func Tell(ctx context.Context, news News) {
	if hear, ok := ctx.Value(news).(func()); ok {
		hear()
	}
}

// Spend tells that a call is spent.
func Spend(ctx context.Context) { Tell(ctx, Spent) }

// ErrCallersTime is the cause of a handler's context that has used the time which its caller said that it had.
var ErrCallersTime error = callersTime{}

type callersTime struct{}

func (callersTime) Error() string { return "the caller's time is up" }
func (callersTime) Timeout() bool { return true }
func (callersTime) Unwrap() error { return context.DeadlineExceeded }

// CallerKey is the key of the context that ends when a server's own caller has run out of time. See driver.Patience.
type CallerKey struct{}
