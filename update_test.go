package rebound_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
)

func TestUpdateKeepsStateForTheWholeFamily(t *testing.T) {
	inBubble(t, "RETRY(1) > CB(minCalls:1)", func(t *testing.T, r *rig) {
		down := r.For("down")
		_ = down.Run(t.Context(), fail)
		if err := down.Update("TIMEOUT(1s) > CB(minCalls:9, wait:1m) > RETRY(2)"); err != nil {
			t.Fatal(err)
		}
		wantGaveUp(t, r.run(hang), 2, rebound.ReasonAttempts)
		time.Sleep(50 * sec)
		wantState(t, down, breaker.Open)

		before := r.String()
		if err := r.Update("RETRY(0)"); err == nil || r.String() != before {
			t.Errorf("%v left %s", err, r)
		}
		r.update(before)
		r.wantCount(rebound.EventUpdate, 1)
	})
}

func TestUpdateMatchesUnchangedStepsFirst(t *testing.T) {
	inBubble(t, "CB(minCalls:1)", func(t *testing.T, r *rig) {
		r.repeat(1, fail)
		r.update("CB(minCalls:9) > CB(minCalls:1)")
		if list := r.Breakers(); list[0].State != breaker.Closed || list[1].State != breaker.Open {
			t.Error(list)
		}
	})
}

func TestUpdateLeavesABudgetAsSpentInProportion(t *testing.T) {
	inBubble(t, "RETRY(3, waitDuration:0, budget:10%, reserve:4)", func(t *testing.T, r *rig) {
		r.repeat(1, fail)
		r.update("RETRY(99, waitDuration:0, budget:10%, reserve:20)")
		wantGaveUp(t, r.run(fail), 11, rebound.ReasonBudget)
	})
}

func TestRunningCallsFinishOnTheOldDefinition(t *testing.T) {
	inBubble(t, "RETRY(3)", func(t *testing.T, r *rig) {
		time.AfterFunc(ms, func() { r.update("RETRY(9, waitDuration:1h)") })
		wantGaveUp(t, r.run(fail), 3, rebound.ReasonAttempts)
		r.wantWaits(sec, sec)
	})
}

func TestForeverTakesUpANewDefinition(t *testing.T) {
	for next, check := range map[string]func(*rig, error){
		"DEADLINE(1h) > TIMEOUT(1s) > RETRY(forever, waitDuration:5s)": func(r *rig, err error) {
			wantGaveUp(r.t, err, 3, rebound.ReasonDeadline) // the DEADLINE that it is inside still holds
			r.wantWaits(sec, 5*sec)
			r.wantCount(rebound.EventTimeout, 3)
		},
		"TIMEOUT(1s) > RETRY(3)": func(r *rig, err error) { wantGaveUp(r.t, err, 3, rebound.ReasonAttempts) },
		"TIMEOUT(1s)":            func(r *rig, err error) { wantGaveUp(r.t, err, 2, rebound.ReasonAttempts) },
		"TIMEOUT(1s) > RETRY(forever) > CB(minCalls:1, wait:1h)": func(r *rig, _ error) {
			wantState(r.t, r.For("k"), breaker.Open)
			wantState(r.t, r.For("other"), breaker.Closed)
		},
	} {
		inBubble(t, "DEADLINE(10s) > RETRY(forever)", func(t *testing.T, r *rig) {
			time.AfterFunc(ms, func() { r.update(next) })
			check(r, r.For("k").Run(t.Context(), func(ctx context.Context) error {
				if rebound.Attempt(ctx) == 1 {
					return errBoom
				}
				return hang(ctx)
			}))
		})
	}
}

func TestUpdatingUnderLoadFailsNoCall(t *testing.T) {
	p := rebound.MustParse("RETRY(2, waitDuration:0)", rebound.WithMaxKeys(20))
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for i := range 2000 {
				q := p
				if i%2 == 0 {
					q = p.For(strconv.Itoa(i % 60))
				}
				if err := q.Run(t.Context(), succeedOn(1+i%7/6)); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for i := range 300 {
		line := fmt.Sprintf("RETRY(%d, waitDuration:0, budget:100%%, reserve:9999) > CB(100%%, minCalls:50, window:%d)", 2+i%3, 50+i)
		if i%5 == 0 {
			line = "TIMEOUT(1h) > RETRY(forever, waitDuration:0)"
		}
		if err := p.Update(line); err != nil {
			t.Error(err)
		}
	}
	wg.Wait()
}
