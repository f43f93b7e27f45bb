package rebound

import (
	"context"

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
