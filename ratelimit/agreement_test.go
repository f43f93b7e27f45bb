package ratelimit_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound/ratelimit"
)

func TestAllowAgreesWithAllowNAtThePresentTime(t *testing.T) {
	for _, a := range algorithms {
		synctest.Test(t, func(t *testing.T) {
			l, keyed, reference := limiter(a, 10, sec), must(ratelimit.NewKeyed(ratelimit.Config{Algorithm: a, Limit: 10})), limiter(a, 10, sec)
			for call := range 200 {
				if want := reference.AllowN(time.Now(), 1); l.Allow() != want || keyed.Allow("k") != want {
					t.Fatalf("%v: call %d is not %v", a, call, want)
				}
				time.Sleep(17 * ms)
			}
		})
	}
}

func TestDelayLooksSeveralPeriodsAhead(t *testing.T) {
	for _, a := range []ratelimit.Algorithm{ratelimit.TokenBucket, ratelimit.FixedWindow, ratelimit.SlidingWindow} {
		for ahead := range 35 {
			l, now := limiter(a, 10, sec), start.Add(300*ms)
			l.Take(start.Add(100*ms), 4)
			said := l.Delay(now, ahead, 1)
			for range ahead {
				l.Reserve(now, 1, time.Hour)
			}
			if waits := l.Reserve(now, 1, time.Hour).Delay; said != waits {
				t.Errorf("%v behind %d: Delay is %v, and a reservation waits %v", a, ahead, said, waits)
			}
		}
	}
}

func TestUpdateCarriesADebtIntoTheFixedWindowsToCome(t *testing.T) {
	l, now := limiter(ratelimit.TokenBucket, 10, sec), start.Add(300*ms)
	_, charge := l.Charge(now, 1, 0)
	charge.Settle(now, 24)
	if err := l.Update(now, ratelimit.Config{Algorithm: ratelimit.FixedWindow, Limit: 10}); err != nil {
		t.Fatal(err)
	}
	if early, due := drain(l, 1999*ms), drain(l, 2*sec); early != 0 || due != 6 {
		t.Errorf("%d calls passed in the second window, and %d in the third", early, due)
	}
}

func TestUpdateDoesNotBringBackCallsThatHaveLeftASlidingWindow(t *testing.T) {
	l := limiter(ratelimit.SlidingWindow, 10, sec)
	l.Take(start, 3)
	l.Take(start.Add(500*ms), 2)
	if err := l.Update(start.Add(sec), ratelimit.Config{Algorithm: ratelimit.SlidingWindow, Limit: 20}); err != nil {
		t.Fatal(err)
	}
	if passed := drain(l, sec); passed != 16 {
		t.Errorf("%d calls passed", passed)
	}
}

func TestAKeyedIsFullOnlyWhenEveryKeyIs(t *testing.T) {
	k := must(ratelimit.NewKeyed(ratelimit.Config{Limit: 10, MaxKeys: 1}))
	want := func(at time.Duration, full bool) {
		t.Helper()
		if k.Full(start.Add(at)) != full {
			t.Errorf("at %v Full is %v", at, !full)
		}
	}
	want(0, true)
	k.Take("a", start, 1)
	want(0, false)
	k.Take("past the cap", start, 5)
	want(499*ms, false)
	want(500*ms, true)
}

func TestEachSettingIsHeldToItsOwnBound(t *testing.T) {
	for _, cfg := range []ratelimit.Config{
		{Limit: ratelimit.MaxLimit + 1, Burst: 1},
		{Limit: ratelimit.MaxLimit, Burst: ratelimit.MaxLimit + 1},
		{Limit: ratelimit.MaxSlidingLimit + 1, Algorithm: ratelimit.SlidingWindow},
	} {
		if cfg.Validate() == nil {
			t.Errorf("%+v was accepted", cfg)
		}
	}
}

func TestALimiterIsFullOnlyWhenItHasEarnedEverythingBack(t *testing.T) {
	l := limiter(ratelimit.TokenBucket, 10, sec)
	unused := l.Full(start)
	if l.Take(start, 5); !unused || l.Full(start.Add(499*ms)) || !l.Full(start.Add(500*ms)) {
		t.Error("it is not full at just those times")
	}
}

func TestCancellingGivesBackOnlyATurnThatIsStillToCome(t *testing.T) {
	for at, want := range map[time.Duration]int{999 * ms: 1, sec: 0} {
		l := limiter(ratelimit.TokenBucket, 1, sec)
		l.Take(start, 1)
		l.Cancel(start.Add(at), l.Reserve(start, 1, time.Hour))
		if passed := drain(l, sec); passed != want {
			t.Errorf("after a cancellation at %v, %d calls passed", at, passed)
		}
	}
}

func TestCancellingATurnFromBeforeAnUpdateGivesNothingBack(t *testing.T) {
	l := limiter(ratelimit.TokenBucket, 1, sec)
	l.Take(start, 1)
	old := l.Reserve(start, 1, time.Hour)
	if err := l.Update(start, ratelimit.Config{Limit: 1, Per: 2 * sec}); err != nil {
		t.Fatal(err)
	}
	last := l.Reserve(start, 1, time.Hour)
	if l.Cancel(start, old); l.Reserve(start, 1, time.Hour).Delay != last.Delay+2*sec {
		t.Error("the old turn was used under the new rate")
	}
}
