package rebound

import (
	"context"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/attempt"
	"github.com/rebound-go/rebound/internal/builtin"
)

// Attempt returns the number of the attempt that ctx belongs to, counted from 1,
// in the innermost policy. Outside any policy it is 1.
func Attempt(ctx context.Context) int { return attempt.Number(ctx) }

// WithCost returns a context whose calls count as n against each LIMIT that they
// meet, in place of 1: the tokens of an LLM request, say. A cost that is more than
// a limit's burst is refused, with an error that matches ratelimit.ErrTooLarge.
// If n is an estimate, [Settle] corrects it.
//
// A LIMIT with charge:call still counts 1. The cost does not reach the policies that
// the function itself calls, nor those that a guarded handler calls.
func WithCost(ctx context.Context, n int) context.Context { return builtin.WithCost(ctx, n) }

// Settle sets the true cost of the latest call under ctx, in each LIMIT that charged it the estimate from [WithCost].
// Call it inside the function or after the call has returned, with that context or one derived from it. It does not wait for a store.
//
// What the call cost less is given back, for as long as it still counts. What it cost more is a debt that later calls
// wait for. Its retries and hedges get the same cost, unless they have settled for themselves. A second Settle
// replaces the first. One with a negative cost, or with no charge to correct, does nothing.
//
// Once five calls have been settled, a LIMIT scales the estimates of calls that overlap or wait by how far out recent ones were.
func Settle(ctx context.Context, actual int) { builtin.Settle(ctx, actual) }

// A Priority says which calls matter most when there is no room for all.
type Priority = driver.Priority

// The priorities.
const (
	Low      = driver.Low
	Normal   = driver.Normal // the default
	High     = driver.High
	Critical = driver.Critical
)

// WithPriority returns a context whose calls have a priority. The queues of LIMIT and BULKHEAD serve the higher first and
// shed the lower first. Within a priority, a retry or a hedge is shed before a first attempt.
func WithPriority(ctx context.Context, p Priority) context.Context {
	return context.WithValue(ctx, builtin.PriorityKey{}, p)
}

// PriorityOf returns the priority that [WithPriority] or a server's guard has given a context, or else Normal.
func PriorityOf(ctx context.Context) Priority {
	p, _ := ctx.Value(builtin.PriorityKey{}).(Priority)
	return p
}
