package breaker_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound-go/rebound/breaker"
)

func opened(t *testing.T, cfg breaker.Config) *rig {
	r := newRig(t, cfg)
	r.calls(5, breaker.Failure)
	r.want(breaker.Open)
	return r
}

// refusedBefore returns how many calls are refused before one is admitted, up to 1,000, and that one's permit.
func (r *rig) refusedBefore() (refused int, p breaker.Permit) {
	for ; refused < 1000; refused++ {
		if p = r.allow(); p.OK() {
			break
		}
	}
	return refused, p
}

func (r *rig) wantEarlyProbeAfter(refusals int) breaker.Permit {
	r.t.Helper()
	refused, p := r.refusedBefore()
	if refused != refusals || !p.IsProbe() {
		r.t.Fatalf("%d calls were refused, want a probe after %d", refused, refusals)
	}
	return p
}

func (r *rig) wantNoEarlyProbe() {
	r.t.Helper()
	if refused, p := r.refusedBefore(); p.OK() {
		r.t.Fatalf("a call was admitted after %d refusals", refused)
	}
}

func TestAnEarlyProbeNeedsBothRefusalsAndTime(t *testing.T) {
	r := opened(t, breaker.Config{})
	r.pass(99 * ms)
	r.wantNoEarlyProbe()
	r.pass(ms)
	r.wantEarlyProbeAfter(0)
	r.pass(500 * ms)
	r.wantEarlyProbeAfter(10)
}

func TestAnEarlyProbeThatFailsChangesNothing(t *testing.T) {
	for _, outcome := range []breaker.Outcome{breaker.Failure, breaker.Neither} {
		r := opened(t, breaker.Config{})
		until := r.Counts(r.now).ReopensAt
		for range 9 {
			r.pass(100 * ms)
			if change := r.Record(r.now, r.wantEarlyProbeAfter(10), outcome, 0); change.Happened() || r.Counts(r.now).ReopensAt != until {
				t.Fatalf("%+v, %+v", change, r.Counts(r.now))
			}
		}
	}
}

func TestAnEarlyProbeThatSucceedsEndsTheWait(t *testing.T) {
	r := opened(t, breaker.Config{})
	r.pass(100 * ms)
	change := r.Record(r.now, r.wantEarlyProbeAfter(10), breaker.Success, 0)
	if change.From != breaker.Open || change.To != breaker.HalfOpen || !r.InBlip() {
		t.Fatalf("%+v, and InBlip is %v", change, r.InBlip())
	}
	r.calls(2, breaker.Success)
	r.want(breaker.HalfOpen)
	r.calls(1, breaker.Success)
	r.want(breaker.Closed)

	r.pass(time.Hour) // the next outage starts with short gaps again
	r.calls(5, breaker.Failure)
	r.pass(100 * ms)
	r.wantEarlyProbeAfter(10)
}

func TestEarlyProbesThatHangDoNotPileUp(t *testing.T) {
	r := opened(t, breaker.Config{})
	var admitted atomic.Int32
	for i := range int32(9) {
		r.pass(100 * ms)
		var calls sync.WaitGroup
		for range 50 {
			calls.Go(func() {
				if r.allow().OK() {
					admitted.Add(1)
				}
			})
		}
		if calls.Wait(); admitted.Load() != min(i+1, 3) {
			t.Fatalf("%d are running after %d gaps", admitted.Load(), i+1)
		}
	}
}

func TestAWaitThatIsGivenHasNoEarlyProbes(t *testing.T) {
	for _, cfg := range []breaker.Config{{Wait: time.Second}, {Wait: time.Second, MaxWait: 10 * time.Second}} {
		r := opened(t, cfg)
		r.pass(999 * ms)
		r.wantNoEarlyProbe()

		r = opened(t, breaker.Config{})
		r.update(cfg)
		r.pass(500 * ms)
		r.wantNoEarlyProbe()
		r.update(breaker.Config{})
		r.pass(100 * ms)
		r.wantEarlyProbeAfter(10)
		r.ForceOpen()
		r.pass(time.Hour)
		r.wantNoEarlyProbe()
	}
}

func TestAServiceThatStaysDeadSeesFewEarlyProbes(t *testing.T) {
	r := opened(t, breaker.Config{})
	var byMinute [5]int
	for i := range len(byMinute) * 6000 {
		r.pass(10 * ms)
		if p := r.allow(); p.OK() {
			byMinute[i/6000]++
			r.Record(r.now, p, breaker.Failure, 0)
		}
	}
	if byMinute[0] > 100 || byMinute[1] > 20 || byMinute[4] != 6 {
		t.Errorf("of 6,000 calls a minute, it saw %v", byMinute)
	}
}

func TestALoneSuccessLeavesTheWaitAsItWas(t *testing.T) {
	r := opened(t, breaker.Config{})
	until := r.Counts(r.now).ReopensAt
	for range 9 {
		r.pass(100 * ms)
		r.Record(r.now, r.wantEarlyProbeAfter(10), breaker.Success, 0)
		r.calls(1, breaker.Failure)
		if got := r.Counts(r.now).ReopensAt; got != until || r.InBlip() {
			t.Fatalf("its wait ends %v later than it did, and InBlip is %v", got.Sub(until), r.InBlip())
		}
	}
}

// Such a service is well until it gets its whole load again.
func TestAServiceThatKeepsRelapsingGetsItsWholeWait(t *testing.T) {
	r := opened(t, breaker.Config{})
	var closings [3]int // by the half minute
	for i := range len(closings) * 3000 {
		r.pass(10 * ms)
		switch p := r.allow(); {
		case !p.OK():
		case !p.IsProbe():
			r.Record(r.now, p, breaker.Failure, 0)
		case r.Record(r.now, p, breaker.Success, 0).To == breaker.Closed && r.State(r.now) == breaker.Closed:
			closings[i/3000]++
		}
	}
	if closings[0] > 80 || closings[2] > 30 {
		t.Errorf("it closed %v times", closings)
	}
}

func TestAnEarlyProbeDoesNotEndAWaitThatWasGivenMeanwhile(t *testing.T) {
	r := opened(t, breaker.Config{})
	r.pass(100 * ms)
	probe := r.wantEarlyProbeAfter(10)
	r.update(breaker.Config{Wait: time.Minute})
	r.Record(r.now, probe, breaker.Success, 0)
	r.want(breaker.Open)
}
