package driver

import (
	"context"
	"sync/atomic"

	"github.com/rebound-go/rebound/internal/attempt"
	"github.com/rebound-go/rebound/internal/seam"
)

// A Hop is the context that a server's adapter gives a handler, so that only one hop of a chain of
// services retries. Set its Context, and pass on a pointer to it.
type Hop struct {
	context.Context
	spent atomic.Bool
}

// Spent reports whether a call under this context has given up after retrying, been refused, ended in
// doubt or been told not to retry. If the handler then fails, the adapter tells its caller not to retry.
func (h *Hop) Spent() bool { return h.spent.Load() }

// Value implements context.Context.
func (h *Hop) Value(key any) any {
	if key == (attempt.SpentKey{}) {
		return &h.spent
	}
	return h.Context.Value(key)
}

func (h *Hop) String() string { return seam.Describe(h.Context) }

// Spend marks the Hop that a context has, if any. The engine does so for a call. An adapter does
// for an answer that fails in such a way after its call has returned.
func Spend(ctx context.Context) { attempt.Spend(ctx) }
