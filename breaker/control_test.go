package breaker_test

import (
	"testing"
	"time"

	"github.com/rebound-go/rebound/breaker"
)

func TestOnlyTroubleThatHasJustBegunIsABlip(t *testing.T) {
	for _, c := range []struct {
		why       string
		cfg       breaker.Config
		successes int
		lasts     time.Duration // from the first failure to the last
		blip      bool
	}{
		{"it has just begun", breaker.Config{}, 5, 999 * ms, true},
		{"it has lasted as long as the wait", breaker.Config{}, 5, time.Second, false},
		{"nothing ever succeeded", breaker.Config{}, 0, 0, false},
		{"the wait does not grow", breaker.Config{Wait: time.Second}, 5, 0, false},
	} {
		r := newRig(t, c.cfg)
		r.calls(c.successes, breaker.Success)
		r.calls(4, breaker.Failure)
		r.pass(c.lasts)
		r.calls(1, breaker.Failure)
		if r.want(breaker.Open); r.InBlip() != c.blip {
			t.Errorf("%s: InBlip is %v", c.why, !c.blip)
		}
	}
}

func TestABlipEndsWithTheSecondProbeThatFails(t *testing.T) {
	r := newRig(t, breaker.Config{})
	r.calls(5, breaker.Success)
	r.calls(5, breaker.Failure)
	for probe, want := range []bool{true, false, false} {
		r.pass(time.Minute)
		if r.calls(1, breaker.Failure); r.InBlip() != want {
			t.Errorf("after probe %d InBlip is %v", probe+1, !want)
		}
	}
}

func TestCountsShowTheWindowOrTheEndOfTheWait(t *testing.T) {
	r := newRig(t, breaker.Config{})
	want := func(counts breaker.Counts, used bool) {
		t.Helper()
		if got := r.Counts(r.now); got != counts || r.Used() != used {
			t.Errorf("the counts are %+v, want %+v; used: %v", got, counts, r.Used())
		}
	}
	want(breaker.Counts{}, false)
	r.calls(2, breaker.Success)
	r.calls(2, breaker.Failure)
	want(breaker.Counts{Calls: 4, Failures: 2}, true)
	r.calls(1, breaker.Failure)
	want(breaker.Counts{ReopensAt: r.now.Add(time.Second)}, true)
	r.pass(time.Second)
	want(breaker.Counts{}, true)
}

func TestABreakerIsAtRestOnlyOnceItsTroubleIsOld(t *testing.T) {
	for _, c := range []struct {
		cfg      breaker.Config
		failures int
		probed   bool
		after    time.Duration
	}{
		{breaker.Config{}, 1, false, time.Minute},
		{breaker.Config{TimeWindow: time.Hour}, 1, false, time.Hour - 1},
		{breaker.Config{}, 5, false, time.Second + 10*time.Minute},
		{breaker.Config{}, 5, true, time.Second + 10*time.Minute},
	} {
		r := newRig(t, c.cfg)
		r.calls(c.failures, breaker.Failure)
		if r.pass(c.after); c.probed {
			r.allow()
		}
		if r.AtRest(r.now) || !r.AtRest(r.now.Add(1)) {
			t.Errorf("%+v: it does not come to rest just after that time", c)
		}
	}
}

func TestABreakerFollowsAnothersVerdictUnlessItIsForced(t *testing.T) {
	r := newRig(t, breaker.Config{})
	r.calls(4, breaker.Failure)
	if r.Follow(r.now, time.Time{}); r.Counts(r.now).Failures != 4 {
		t.Error("a verdict that it agreed with cleared its window")
	}
	until := r.now.Add(time.Minute)
	if r.Follow(r.now, until); !r.allow().RetryAt().Equal(until) || r.InBlip() {
		t.Error("it is not open for a whole minute")
	}
	r.pass(time.Minute)
	r.calls(2, breaker.Success)
	r.Follow(r.now, until) // which is over, and leaves the probes alone
	r.calls(1, breaker.Success)
	r.want(breaker.Closed)

	r.Follow(r.now, r.now.Add(time.Second))
	r.want(breaker.Open)
	r.Follow(r.now, time.Time{})
	r.want(breaker.Closed)

	r.ForceOpen()
	r.Follow(r.now, time.Time{})
	r.want(breaker.ForcedOpen)
	r.ForceClosed()
	r.Follow(r.now, r.now.Add(time.Second))
	r.want(breaker.ForcedClosed)
}

func TestABreakerMayStartForcedButNotOpen(t *testing.T) {
	for _, state := range []breaker.State{breaker.ForcedOpen, breaker.ForcedClosed} {
		r := newRig(t, breaker.Config{Initial: state})
		r.want(state)
		if p := r.allow(); p.OK() != (state == breaker.ForcedClosed) || !p.RetryAt().IsZero() {
			t.Errorf("%v gave %+v", state, p)
		}
	}
	if _, err := breaker.New(breaker.Config{Initial: breaker.Open}); err == nil {
		t.Error("it started open")
	}
}

func TestOnlyAClosedBreakerWithNothingToLearnAdmitsQuietly(t *testing.T) {
	for name, c := range map[string]struct {
		cfg      breaker.Config
		failures int
		quiet    bool
	}{
		"healthy":      {breaker.Config{}, 0, true},
		"one failure":  {breaker.Config{}, 1, false},
		"open":         {breaker.Config{}, 5, false},
		"forced open":  {breaker.Config{Initial: breaker.ForcedOpen}, 0, false},
		"timing calls": {breaker.Config{SlowCall: time.Second}, 0, false},
	} {
		r := newRig(t, c.cfg)
		if r.calls(c.failures, breaker.Failure); r.AllowQuietly().OK() != c.quiet {
			t.Errorf("%s: quiet is %v", name, !c.quiet)
		}
	}
}

func TestQuietSuccessesKeepOldFailuresFromOpeningIt(t *testing.T) {
	for successes, want := range map[int]breaker.State{0: breaker.Open, 64: breaker.Closed} {
		r := newRig(t, breaker.Config{Window: 10})
		var hung []breaker.Permit
		for range 10 {
			hung = append(hung, r.AllowQuietly())
		}
		for range successes {
			if p := r.AllowQuietly(); p.Sampled() && !r.TrySuccess(p) {
				r.Record(r.now, p, breaker.Success, 0)
			}
		}
		for _, p := range hung {
			r.Record(r.now, p, breaker.Failure, 0)
		}
		r.want(want)
	}
}
