package builtin

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/seam"
)

// A need is how long a queue's calls take once they have left it, going by the recent ones that
// waited. A call that would start with less time left than that is refused instead, since it
// would take a turn from one that could finish.
type need struct {
	_            seam.Incomparable
	mu           sync.Mutex
	mean, spread time.Duration // moving averages, as TCP keeps of a round trip
	asOf         time.Time
	// horizon is about the least time that calls have lately had. One that takes longer, such as a stream, is of another kind.
	horizon time.Duration
}

func (n *need) note(now time.Time, failure *driver.Outcome, latency time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case failure != nil && latency <= n.mean: // a quick failure says nothing of what a success takes
		return
	case latency > 2*n.horizon:
		return
	case n.stale(now):
		n.mean, n.spread = latency, latency/4
	default:
		n.spread += ((latency - n.mean).Abs() - n.spread) / 8
		n.mean += (latency - n.mean) / 8
	}
	n.asOf = now
}

// stale keeps an estimate that refuses every call from standing for ever.
func (n *need) stale(now time.Time) bool {
	return n.mean == 0 || now.Sub(n.asOf) > time.Second+4*n.mean
}

// estimate returns what a call takes on average, and what is enough for nearly all. Both are zero if that is not known.
// It is given the time left of a call that has just come, or else zero.
func (n *need) estimate(now time.Time, left time.Duration) (typical, enough time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if left > 0 {
		n.horizon = min(left, cmp.Or(2*n.horizon, left))
	}
	if n.stale(now) {
		return 0, 0
	}
	return n.mean, n.mean + max(3*n.spread, n.mean/10)
}

// exceedsTimeLeft reports whether a call that has waited would now most likely run out of time.
func (n *need) exceedsTimeLeft(ctx context.Context, world *seam.World) bool {
	deadline, ok := ctx.Deadline()
	if !ok {
		return false
	}
	now := world.Now()
	typical, _ := n.estimate(now, 0)
	return deadline.Sub(now) < typical
}

// spare returns how long a call that has just come can wait and still have the time that it needs, which is for ever if it has
// no deadline. It also returns what a call takes on average, or zero if that is not known.
func (n *need) spare(ctx context.Context, now time.Time) (spare, typical time.Duration) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return seam.Forever, 0
	}
	left := deadline.Sub(now)
	typical, enough := n.estimate(now, left)
	return left - enough, typical
}

// patience is how long a call can wait, up to a limit.
func (n *need) patience(ctx context.Context, now time.Time, limit time.Duration) time.Duration {
	if limit == 0 {
		return 0
	}
	spare, _ := n.spare(ctx, now)
	return max(min(limit, spare-1), 0)
}
