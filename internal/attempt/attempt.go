// Package attempt carries an attempt's number, and a call's cost, in its context.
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
	if numbered, ok := aboveCosts(ctx).Value(key{}).(*Context); ok {
		return numbered.Number
	}
	return 1
}

// NeedsContext reports whether attempt n needs a Context of its own. A first attempt
// does only to hide the number of an outer one, or a Cost.
func NeedsContext(ctx context.Context, n int) bool { return n > 1 || ctx.Value(key{}) != nil }

// SpentKey is the key of an *atomic.Bool in the context of a guarded handler. See driver.Hop.
type SpentKey struct{}

// Spend notes that a call has failed in a way that the handler's caller must not repeat.
func Spend(ctx context.Context) {
	if spent, ok := ctx.Value(SpentKey{}).(*atomic.Bool); ok {
		spent.Store(true)
	}
}
