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
func WithCost(ctx context.Context, n int) context.Context {
	return context.WithValue(ctx, builtin.CostKey{}, n)
}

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
