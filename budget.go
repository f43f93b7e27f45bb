package rebound

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/internal/spec"
)

// retryCost is the time in which one retry comes back. The budget counts in
// time, so that ten successes at 10% make exactly one retry.
const retryCost = 10 * time.Second

// A budget is a bucket of retries that a RETRY step's calls share. A nil budget
// is no limit.
type budget struct {
	short atomic.Bool // spent > 0, so that a healthy call takes no lock

	mu     sync.Mutex
	spent  time.Duration
	asOf   time.Time
	size   time.Duration
	reward time.Duration
}

// configure applies a step's settings, and leaves the budget as spent as it was,
// in proportion.
func (b *budget) configure(s *spec.Step, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	size := time.Duration(s.Reserve) * retryCost
	if b.refill(now); b.spent > 0 && size != b.size {
		b.spent = time.Duration(float64(b.spent) / float64(b.size) * float64(size))
	}
	b.size, b.reward = size, time.Duration(math.Round(s.Budget*float64(retryCost)))
}

// earn credits a successful call.
func (b *budget) earn() {
	if b != nil && b.short.Load() {
		b.credit()
	}
}

func (b *budget) credit() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spent = max(b.spent-b.reward, 0)
	b.short.Store(b.spent > 0)
}

// spend takes one retry and returns zero, or returns how long it will be until
// there is one.
func (b *budget) spend(now time.Time) (refill time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.refill(now); b.spent+retryCost > b.size {
		return b.spent + retryCost - b.size
	}
	b.spent += retryCost
	b.short.Store(true)
	return 0
}

func (b *budget) full(now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refill(now)
	return b.spent == 0
}

func (b *budget) refill(now time.Time) {
	if b.spent == 0 {
		b.asOf = now
	} else if passed := now.Sub(b.asOf); passed > 0 {
		b.spent, b.asOf = max(b.spent-passed, 0), now
	}
}
