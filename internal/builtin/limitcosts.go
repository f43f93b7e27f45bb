package builtin

import (
	"context"
	"sync/atomic"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/attempt"
)

// A cashier takes over a LIMIT's Enter where there are costs. It is all that a LIMIT knows of the files named
// cost*.go, which are linked on demand.
type cashier interface {
	enter(ctx context.Context, gate driver.Gate, call driver.Call) (driver.Ticket, driver.Notice, error)
}

// cashierOf returns a call's own cashier, or else the one that its gate has kept since it met a cost. If there is none, or
// a cashier has handed the call back, it returns the cost that the gate is to charge by itself.
//
//go:noinline
func cashierOf(ctx context.Context, kept *atomic.Value) (cashier, int) {
	found := attempt.Bill(ctx)
	if cost, handedBack := found.(int); handedBack {
		return nil, cost
	}
	for range 2 {
		if c, ok := found.(cashier); ok {
			return c, 0
		}
		found = kept.Load()
	}
	return nil, 1
}

// leaveCashier tells the cashier that made a ticket, if one did, how its call ended. It returns what the call stands charged.
//
//go:noinline
func leaveCashier(state any, failure *driver.Outcome) (cost int) {
	if leave, ok := state.(func(*driver.Outcome) int); ok {
		return leave(failure)
	}
	return 1
}
