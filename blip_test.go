package rebound_test

import (
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
)

// openByABlip opens the breaker of a service that has been healthy, for a second. It takes no time.
func (r *rig) openByABlip() {
	r.repeat(100, succeed)
	for i := 0; i < 100 && r.BreakerState() == breaker.Closed; i++ {
		_ = r.run(failWith(rebound.Unknown(errBoom))) // which is not retried
	}
	wantState(r.t, r.Policy, breaker.Open)
	r.began = time.Now()
}

func TestARefusedCallWaitsOutABlipOnlyIfItsTurnsLastThatLong(t *testing.T) {
	inBubble(t, "RETRY(3, waitDuration:500ms) > CB(50%)", func(t *testing.T, r *rig) {
		r.openByABlip()
		wantIs(t, r.run(succeed), nil)
		r.wantElapsed(sec)
	})
	inBubble(t, "RETRY(3, waitDuration:499ms) > CB(50%)", func(t *testing.T, r *rig) {
		r.openByABlip()
		wantIs(t, r.run(succeed), rebound.ErrOpen)
		r.wantElapsed(0)
	})
}

func TestJitterKeepsTheWaitForABlipInTheUpperHalfOfItsRange(t *testing.T) {
	for range 30 {
		inBubble(t, "RETRY(2, waitDuration:2s, jitter:full) > CB(50%)", func(t *testing.T, r *rig) {
			r.openByABlip()
			wantIs(t, r.run(succeed), nil)
			if waited := time.Since(r.began); waited < sec || waited >= 2*sec {
				t.Errorf("it waited %v", waited)
			}
		})
	}
}
