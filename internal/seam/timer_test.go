package seam

import (
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

type bell chan time.Time

func (b bell) Ring() { b <- time.Now() }

func TestATimerRingsOnTimeInEachBubbleAndBetweenThem(t *testing.T) {
	var outside Timer
	for _, limit := range []time.Duration{time.Nanosecond, loan, loan + 1, 90 * 24 * time.Hour} {
		outside.Set(time.Hour, make(bell))
		outside.Stop() // which leaves an alarm running in real time
		synctest.Test(t, func(t *testing.T) {
			var timer Timer
			rung, began := make(bell), time.Now()
			timer.Set(limit, rung)
			if took := (<-rung).Sub(began); took != limit || timer.Stop() {
				t.Errorf("a timer of %v rang after %v, or could still be stopped", limit, took)
			}
			timer.Postpone(limit) // too late
			timer.Set(limit+1, rung)
			time.Sleep(limit)
			timer.Postpone(limit + 1)
			if took := (<-rung).Sub(began); took != 3*limit+1 {
				t.Errorf("a timer of %v that was postponed rang after %v in all", limit, took)
			}
			timer.Set(Forever, rung)
			time.Sleep(limit)
			if !timer.Stop() || timer.Stop() {
				t.Error("a timer that was running must be stopped once")
			}
		})
	}
}

func TestABorrowedTimerRingsUnlessItIsStoppedAndNeverEarly(t *testing.T) {
	var all sync.WaitGroup
	for seed := range uint64(16) {
		all.Go(func() {
			rng, rung := rand.New(rand.NewPCG(seed, 1)), make(bell, 1)
			var timer Timer
			for range 150 {
				limit, began := time.Duration(rng.IntN(1500))*time.Microsecond, time.Now()
				switch rng.IntN(4) {
				case 0: // the next borrower finds an alarm that wakes too late for it
					timer.Set(time.Hour, rung)
					limit = time.Hour
				case 1:
					timer.Set(limit, rung)
					if took := (<-rung).Sub(began); took < limit || timer.Stop() {
						t.Errorf("a timer of %v rang after %v, or could still be stopped", limit, took)
					}
					continue
				default:
					timer.Set(limit, rung)
					time.Sleep(time.Duration(rng.IntN(1500)) * time.Microsecond)
				}
				if !timer.Stop() && (<-rung).Sub(began) < limit {
					t.Errorf("a timer of %v rang early", limit)
				}
				if len(rung) > 0 {
					t.Error("a timer that was stopped rang")
					return
				}
			}
		})
	}
	all.Wait()
}

func TestATimerThatOutlastsItsLoanRingsOnTime(t *testing.T) {
	t.Parallel()
	var timer Timer
	const limit = 2*loan + 50*time.Millisecond
	rung, began := make(bell), time.Now()
	timer.Set(limit, rung)
	if took := (<-rung).Sub(began); took < limit {
		t.Errorf("it rang after %v", took)
	}
}
