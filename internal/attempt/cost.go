package attempt

import (
	"context"

	"github.com/rebound-go/rebound/internal/seam"
)

type costKey struct{}

// A Cost is a context whose calls have a cost. It answers the same key as a Context does. So an attempt
// under it gets a Context, which hides it from the policies further in, and other calls pay for no second look-up.
type Cost struct {
	_ seam.Incomparable
	context.Context
	Bill any // package builtin's, and never nil
}

// Value implements context.Context.
func (c *Cost) Value(k any) any {
	switch k {
	case key{}:
		return c.Bill
	case costKey{}:
		return c
	}
	return c.Context.Value(k)
}

func (c *Cost) String() string { return seam.Describe(c.Context) }

// Bill returns that of the Cost which a call under ctx has. If it has none, the result is of some other type.
func Bill(ctx context.Context) any { return ctx.Value(key{}) }

// HiddenBill returns the Bill of the nearest Cost, even through attempts, or nil. It also returns the number
// of the attempt that is nearest to that Cost, or 0 if ctx belongs to none.
func HiddenBill(ctx context.Context) (bill any, number int) {
	for {
		found := Bill(ctx)
		numbered, ok := found.(*Context)
		if !ok {
			return found, number
		}
		ctx, number = numbered.Context, numbered.Number
	}
}

// aboveCosts returns ctx without any Costs that hide its attempt.
func aboveCosts(ctx context.Context) context.Context {
	for {
		found := Bill(ctx)
		if _, numbered := found.(*Context); numbered || found == nil {
			return ctx
		}
		ctx = ctx.Value(costKey{}).(*Cost).Context
	}
}
