// Package attempt carries an attempt's number in its context.
package attempt

import (
	"context"
	"sync/atomic"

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
	if numbered, ok := ctx.Value(key{}).(*Context); ok {
		return numbered.Number
	}
	return 1
}

// NeedsContext reports whether attempt n needs a Context of its own. A first attempt
// does only to hide the number of an outer one.
func NeedsContext(ctx context.Context, n int) bool { return n > 1 || ctx.Value(key{}) != nil }

// SpentKey is the key of an *atomic.Bool in the context of a guarded handler. See driver.Hop.
type SpentKey struct{}

// Spend notes that a call has failed in a way that the handler's caller must not repeat.
func Spend(ctx context.Context) {
	if spent, ok := ctx.Value(SpentKey{}).(*atomic.Bool); ok {
		spent.Store(true)
	}
}

// RetryKey is the key of a func() in the context of a guarded handler whose caller will not wait for ever. See driver.Patience.
type RetryKey struct{}

// Retrying notes that a call is about to wait for a retry.
func Retrying(ctx context.Context) {
	if note, ok := ctx.Value(RetryKey{}).(func()); ok {
		note()
	}
}

// ErrCallersTime is the cause of a handler's context that has used the time which its caller said that it had.
var ErrCallersTime error = callersTime{}

type callersTime struct{}

func (callersTime) Error() string { return "the caller's time is up" }
func (callersTime) Timeout() bool { return true }
func (callersTime) Unwrap() error { return context.DeadlineExceeded }
