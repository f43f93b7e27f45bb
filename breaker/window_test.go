package breaker_test

import (
	"slices"
	"testing"
	"time"

	"github.com/rebound-go/rebound/breaker"
)

func (r *rig) start(n int) (permits []breaker.Permit) {
	for range n {
		permits = append(permits, r.allow())
	}
	return permits
}

func (r *rig) end(outcome breaker.Outcome, permits ...breaker.Permit) {
	for _, p := range permits {
		r.Record(r.now, p, outcome, 0)
	}
}

func (r *rig) wantCounts(calls, failures int) {
	r.t.Helper()
	if got := r.Counts(r.now); got.Calls != calls || got.Failures != failures {
		r.t.Errorf("it holds %d failures in %d calls, want %d in %d", got.Failures, got.Calls, failures, calls)
	}
}

func TestOverlappingCallsThatCountNeitherWayNeitherFillTheWindowNorThinItOut(t *testing.T) {
	for _, cfg := range []breaker.Config{{FailureRate: 1, MinCalls: 10, Window: 10}, {FailureRate: 1, MinCalls: 10, TimeWindow: time.Minute}} {
		for _, backwards := range []bool{false, true} {
			r := newRig(t, cfg)
			permits := r.start(28)
			var failing []breaker.Permit
			for i, p := range permits {
				if i%3 == 0 {
					failing = append(failing, p)
				} else {
					r.end(breaker.Neither, p)
				}
			}
			if backwards {
				slices.Reverse(failing)
			}
			r.end(breaker.Failure, failing[:9]...)
			r.want(breaker.Closed)
			r.end(breaker.Failure, failing[9])
			r.want(breaker.Open)
		}
	}
}

func TestALongWindowOpensWithinOnePercentOfItsRate(t *testing.T) {
	for _, window := range []int{129, 1000, 5001} {
		r := newRig(t, breaker.Config{Window: window})
		r.calls(3, breaker.Success)
		r.Reset() // so that the window does not begin at the first call
		for range 3 * window / 25 {
			r.calls(13, breaker.Success)
			r.calls(10, breaker.Failure)
		}
		r.want(breaker.Closed)
		r.calls(2*window, breaker.Success)
		r.calls((window-1)/2, breaker.Failure)
		r.want(breaker.Closed)
		r.calls(1+window/100, breaker.Failure)
		r.want(breaker.Open)
	}
}

func TestLateFailuresOpenItUnlessMostOfTheCallsAfterThemHaveSucceeded(t *testing.T) {
	for _, c := range []struct {
		succeed []int // of the later calls, in the order of their ends; the rest still run
		want    breaker.State
	}{
		{[]int{0, 1, 2, 3, 4}, breaker.Closed},
		{[]int{4, 3, 2, 1, 0}, breaker.Closed},
		{[]int{0, 1, 2, 3}, breaker.Open},
		{[]int{0, 2, 4}, breaker.Closed},
		{[]int{0, 2, 5}, breaker.Open},
		{[]int{5, 6, 7, 8, 9}, breaker.Closed},
		{[]int{6, 7, 8, 9}, breaker.Open},
	} {
		r := newRig(t, breaker.Config{Window: 20})
		hung, later := r.start(20), r.start(10)
		r.end(breaker.Failure, hung[19])
		for _, i := range c.succeed {
			r.end(breaker.Success, later[i])
		}
		if r.end(breaker.Failure, hung[:19]...); r.State(r.now) != c.want {
			t.Errorf("after the successes %v it is %v", c.succeed, r.State(r.now))
		}
	}
}

func TestUpdateCarriesTheCountsIntoAnyOtherWindow(t *testing.T) {
	r := newRig(t, breaker.Config{})
	for range 10 {
		r.calls(3, breaker.Success)
		r.calls(1, breaker.Failure)
	}
	r.wantCounts(40, 10)
	r.update(breaker.Config{Window: 20})
	r.wantCounts(20, 5)
	r.update(breaker.Config{TimeWindow: time.Hour})
	r.wantCounts(20, 5)
	r.update(breaker.Config{Window: 8})
	r.wantCounts(8, 2)
	r.update(breaker.Config{TimeWindow: time.Hour})
	r.update(breaker.Config{TimeWindow: time.Second})
	r.wantCounts(8, 2)
	r.pass(time.Second)
	r.wantCounts(0, 0)
}

func TestUpdateStartsAndStopsTheTimingOfCalls(t *testing.T) {
	r := newRig(t, breaker.Config{})
	for _, slow := range []time.Duration{time.Second, 0} {
		r.update(breaker.Config{SlowCall: slow})
		if _, untimed := r.TryAllow(); untimed != (slow == 0) {
			t.Errorf("with a SlowCall of %v, TryAllow gave %v", slow, untimed)
		}
	}
}

func TestCallsThatCountNeitherWayDoNotMakeUpMinCalls(t *testing.T) {
	r := newRig(t, breaker.Config{})
	permits := r.start(10)
	r.end(breaker.Neither, permits[:6]...)
	r.end(breaker.Failure, permits[6:]...)
	r.want(breaker.Closed)
	r.wantCounts(4, 4)
}

func TestACallThatCountsNeitherWayStretchesTheWindowByOneCall(t *testing.T) {
	r := newRig(t, breaker.Config{Window: 10})
	r.calls(10, breaker.Success)
	r.calls(4, breaker.Failure)
	permits := r.start(7)
	r.end(breaker.Neither, permits[0])
	r.end(breaker.Success, permits[1:]...)
	r.calls(1, breaker.Failure)
	r.want(breaker.Closed)
}
