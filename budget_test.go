package rebound_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

func TestARetryThatSucceedsIsPaidBack(t *testing.T) {
	inBubble(t, "RETRY(5, waitDuration:0, budget:1%, reserve:2)", func(t *testing.T, r *rig) {
		for range 20 {
			wantIs(t, r.run(succeedOn(2)), nil)
		}
		wantGaveUp(t, r.run(fail), 3, rebound.ReasonBudget)
	})
}

func TestARetryThatIsRefusedIsPaidBack(t *testing.T) {
	const retry = "RETRY(5, waitDuration:0, budget:1%, reserve:2)"
	inBubble(t, retry+" > LIMIT(1/h, maxWait:0)", func(t *testing.T, r *rig) {
		wantGaveUp(t, r.run(fail), 1, rebound.ReasonRefused)
		r.update(retry)
		wantGaveUp(t, r.run(fail), 3, rebound.ReasonBudget)
	})
}

// retriesAmong starts calls that fail together, lets others succeed while those wait, and returns how many were retried.
func (r *rig) retriesAmong(failing, succeeding int) int {
	var retries atomic.Int32
	var calls sync.WaitGroup
	for range failing {
		calls.Go(func() {
			_ = r.run(func(ctx context.Context) error {
				if rebound.Attempt(ctx) > 1 {
					retries.Add(1)
					time.Sleep(ms)
				}
				return errBoom
			})
		})
	}
	synctest.Wait()
	r.repeat(succeeding, succeed)
	calls.Wait()
	return int(retries.Load())
}

func TestAnEmptyBudgetLendsOneRetryForEachSuccessUpToItsReserve(t *testing.T) {
	inBubble(t, "RETRY(2, waitDuration:10ms, budget:1%, reserve:5)", func(t *testing.T, r *rig) {
		for i, c := range []struct{ successes, retries int }{
			{0, 5}, // the reserve
			{0, 0},
			{3, 3}, // on credit
			{0, 0},
			{2, 2},
			{3, 0}, // the debt is now another reserve
		} {
			if got := r.retriesAmong(20, c.successes); got != c.retries {
				t.Errorf("round %d: %d retries after %d successes, want %d", i, got, c.successes, c.retries)
			}
		}
	})
}

func TestAnAnswerThatIsNobodysTroubleEarnsBudget(t *testing.T) {
	for trouble, attempts := range map[driver.Trouble]int{driver.Nobody: 2, driver.Failing: 1} {
		inBubble(t, "RETRY(5, waitDuration:0, budget:50%, reserve:1)", func(t *testing.T, r *rig) {
			wantGaveUp(t, r.run(fail), 2, rebound.ReasonBudget)
			final := &driver.Outcome{Err: errBoom, Effect: driver.Repeatable, Trouble: trouble}
			for range 2 {
				_, _, _ = r.Engine().Call(t.Context(), adapterFunc(func() *driver.Outcome { return final }), nil, driver.Mode{})
			}
			wantGaveUp(t, r.run(fail), attempts, rebound.ReasonBudget)
		})
	}
}

func TestACallThatFindsTheBudgetEmptyWaitsOnlyForTheTurnsThatItHas(t *testing.T) {
	inBubble(t, "RETRY(4, waitDuration:10ms, budget:1%, reserve:1)", func(t *testing.T, r *rig) {
		wantGaveUp(t, r.run(fail), 2, rebound.ReasonBudget)
		r.wantElapsed(30 * ms)
	})
}
