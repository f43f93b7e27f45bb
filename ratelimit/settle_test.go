package ratelimit_test

import (
	"testing"
	"time"

	"github.com/rebound-go/rebound/ratelimit"
)

var windows = []ratelimit.Algorithm{ratelimit.FixedWindow, ratelimit.SlidingWindow}

// after returns a time in the windows of hundredIn100s, the first of which begins at zero.
func after(d time.Duration) time.Time { return minuteStart.Add(d) }

func charged(t *testing.T, l *ratelimit.Limiter, at time.Duration, n int) *ratelimit.Charge {
	t.Helper()
	d, c := l.Charge(after(at), n, time.Hour)
	if !d.OK {
		t.Fatalf("a charge of %d at %v was refused: %+v", n, at, d)
	}
	return c
}

func wantLeft(t *testing.T, l *ratelimit.Limiter, at time.Duration, want int) {
	t.Helper()
	if got := l.Take(after(at), 0).Remaining; got != want {
		t.Errorf("at %v, %d calls are left, want %d", at, got, want)
	}
}

func wantWait(t *testing.T, l *ratelimit.Limiter, at time.Duration, n int, want time.Duration) {
	t.Helper()
	if got := l.Delay(after(at), 0, n); got != want {
		t.Errorf("at %v, a cost of %d waits %v, want %v", at, n, got, want)
	}
}

func updateTo200(t *testing.T, l *ratelimit.Limiter, at time.Duration, algorithm ratelimit.Algorithm) {
	t.Helper()
	if err := l.Update(after(at), ratelimit.Config{Algorithm: algorithm, Limit: 200, Per: 100 * sec}); err != nil {
		t.Fatal(err)
	}
}

func forEach(t *testing.T, list []ratelimit.Algorithm, test func(*testing.T, ratelimit.Algorithm)) {
	for _, algorithm := range list {
		t.Run(algorithm.String(), func(t *testing.T) { test(t, algorithm) })
	}
}

// A seventh of a second is no whole number of nanoseconds.
func TestSettlingAtOnceIsExactlyAsIfTheEstimateWereRight(t *testing.T) {
	forEach(t, algorithms, func(t *testing.T, algorithm ratelimit.Algorithm) {
		for estimate := range 8 {
			for actual := range 8 {
				l, right := limiter(algorithm, 7, sec), limiter(algorithm, 7, sec)
				charged(t, l, 0, estimate).Settle(after(0), actual)
				right.Take(after(0), actual)
				for ahead := range 15 {
					if got, want := l.Delay(after(0), ahead, 1), right.Delay(after(0), ahead, 1); got != want {
						t.Fatalf("%d settled at %d: a call behind %d waits %v, want %v", estimate, actual, ahead, got, want)
					}
				}
			}
		}
	})
}

func TestADebtPastTheLimitHoldsUpLaterCallsUntilItIsTakenBack(t *testing.T) {
	waits := map[ratelimit.Algorithm]struct{ of50, of51, afterwards time.Duration }{
		ratelimit.TokenBucket:   {190 * sec, 191 * sec, 50 * sec},
		ratelimit.LeakyBucket:   {240 * sec, 240 * sec, 50 * sec},
		ratelimit.FixedWindow:   {180 * sec, 280 * sec, 80 * sec},
		ratelimit.SlidingWindow: {200 * sec, 300 * sec, 90 * sec},
	}
	forEach(t, algorithms, func(t *testing.T, algorithm ratelimit.Algorithm) {
		l, want := hundredIn100s(algorithm), waits[algorithm]
		c := charged(t, l, 10*sec, 60)
		c.Settle(after(20*sec), 250)
		wantWait(t, l, 20*sec, 50, want.of50)
		wantWait(t, l, 20*sec, 51, want.of51)
		c.Settle(after(20*sec), 60)
		wantWait(t, l, 20*sec, 100, want.afterwards)
	})
}

func TestADebtFillsWhatIsLeftOfAWindowFirst(t *testing.T) {
	forEach(t, windows, func(t *testing.T, algorithm ratelimit.Algorithm) {
		l := hundredIn100s(algorithm)
		charged(t, l, 0, 60).Settle(after(0), 130)
		wantLeft(t, l, 100*sec, 70)
	})
}

func TestADebtMayOverfillASlidingWindowByATwentieth(t *testing.T) {
	for actual, left := range map[int]int{105: 100, 106: 94} {
		l := hundredIn100s(ratelimit.SlidingWindow)
		charged(t, l, 0, 100).Settle(after(10*sec), actual)
		wantLeft(t, l, 110*sec, left)
	}
}

func TestAnExtraCostInASlidingWindowGoesBehindReservedTurns(t *testing.T) {
	l := hundredIn100s(ratelimit.SlidingWindow)
	c := charged(t, l, 0, 100)
	l.Reserve(after(0), 10, time.Hour)
	c.Settle(after(0), 20)
	c.Settle(after(0), 50)
	wantLeft(t, l, 199*sec, 60)
	wantLeft(t, l, 200*sec, 100)
}

func TestADebtIsKeptIfItFallsDueWithinTwentyYears(t *testing.T) {
	const decade = 10 * 365 * 24 * time.Hour
	l := limiter(ratelimit.TokenBucket, 1, decade)
	c := charged(t, l, 0, 1)
	for _, actual := range []int{3, 4} {
		c.Settle(after(0), actual)
		wantWait(t, l, 0, 1, 3*decade)
	}
}

func TestAWindowTakesARefundUntilItsLastInstant(t *testing.T) {
	ends := map[ratelimit.Algorithm]time.Duration{ratelimit.FixedWindow: 100 * sec, ratelimit.SlidingWindow: 130 * sec}
	forEach(t, windows, func(t *testing.T, algorithm ratelimit.Algorithm) {
		l, end := hundredIn100s(algorithm), ends[algorithm]
		c := charged(t, l, 30*sec, 60)
		c.Settle(after(end-1), 40)
		wantLeft(t, l, end-1, 60)
		l.Take(after(end), 70)
		c.Settle(after(end), 0)
		wantLeft(t, l, end, 30)
	})
}

func TestARefundToASlidingWindowComesOffItsOwnCall(t *testing.T) {
	for refunded, lefts := range [][2]int{{50, 70}, {55, 70}, {55, 75}} {
		l := hundredIn100s(ratelimit.SlidingWindow)
		l.Take(after(0), 7) // it has left the window by the time of the refund
		charges := []*ratelimit.Charge{charged(t, l, 10*sec, 10), charged(t, l, 20*sec, 20), charged(t, l, 30*sec, 30)}
		c := charges[refunded]
		c.Settle(after(105*sec), c.Cost()-5)
		wantLeft(t, l, 105*sec, 45)
		wantLeft(t, l, 110*sec, lefts[0])
		wantLeft(t, l, 120*sec, lefts[1])
	}
}

func TestAFixedWindowTakesARefundOnlyInTheLastWindowThatIsReserved(t *testing.T) {
	l := hundredIn100s(ratelimit.FixedWindow)
	present, next := charged(t, l, 0, 100), charged(t, l, 0, 50)
	present.Settle(after(0), 0)
	wantWait(t, l, 0, 50, 100*sec)
	wantWait(t, l, 0, 51, 200*sec)
	next.Settle(after(0), 10)
	wantWait(t, l, 0, 90, 100*sec)
	wantWait(t, l, 0, 91, 200*sec)
}

func TestARefundToAFixedWindowShortensAnothersDebt(t *testing.T) {
	l := hundredIn100s(ratelimit.FixedWindow)
	high, low := charged(t, l, 0, 50), charged(t, l, 0, 50)
	low.Settle(after(0), 200)
	high.Settle(after(0), 1)
	wantWait(t, l, 0, 99, 200*sec)
	wantWait(t, l, 0, 100, 300*sec)
	high.Settle(after(0), 0)
	wantWait(t, l, 0, 100, 200*sec)
	wantLeft(t, l, 100*sec, 0)
}

func TestARefundThatMadeRoomDoesNotAlsoCancelADebt(t *testing.T) {
	forEach(t, algorithms, func(t *testing.T, algorithm ratelimit.Algorithm) {
		l := hundredIn100s(algorithm)
		low, high := charged(t, l, 0, 40), charged(t, l, 0, 40)
		before := l.Delay(after(sec), 20, 1)
		high.Settle(after(sec), 20)
		low.Settle(after(sec), 60)
		if got := l.Delay(after(sec), 20, 1); got != before {
			t.Errorf("a call waits %v, want %v", got, before)
		}
	})
}

func TestAfterAnUpdateARefundIsGivenInProportion(t *testing.T) {
	forEach(t, algorithms, func(t *testing.T, from ratelimit.Algorithm) {
		forEach(t, algorithms, func(t *testing.T, to ratelimit.Algorithm) {
			l, right := hundredIn100s(from), hundredIn100s(from)
			c := charged(t, l, 10*sec, 60)
			right.Take(after(10*sec), 20)
			updateTo200(t, l, 15*sec, to)
			updateTo200(t, right, 15*sec, to)
			c.Settle(after(15*sec), 20)
			for n := range 201 {
				wantWait(t, l, 15*sec, n, right.Delay(after(15*sec), 0, n))
			}
		})
	})
}

func TestAfterAnUpdateAnExtraCostIsTakenAtTheNewRate(t *testing.T) {
	forEach(t, []ratelimit.Algorithm{ratelimit.TokenBucket, ratelimit.FixedWindow, ratelimit.SlidingWindow}, func(t *testing.T, algorithm ratelimit.Algorithm) {
		l := hundredIn100s(algorithm)
		c := charged(t, l, 0, 30)
		updateTo200(t, l, 0, algorithm)
		c.Settle(after(0), 50)
		wantLeft(t, l, 0, 200-2*30-20)
		c.Settle(after(0), 20)
		wantLeft(t, l, 0, 200-2*20)
	})
}

func TestAfterAnUpdateABucketGivesBackOnlyWhatItHadNotEarned(t *testing.T) {
	for algorithm, wait := range map[ratelimit.Algorithm]time.Duration{ratelimit.TokenBucket: 30 * sec, ratelimit.LeakyBucket: 15 * sec} {
		l := hundredIn100s(algorithm)
		c := charged(t, l, 0, 60)
		charged(t, l, 0, 0).Settle(after(0), 30)
		updateTo200(t, l, 50*sec, algorithm)
		c.Settle(after(50*sec), 0)
		wantWait(t, l, 50*sec, 200, wait)
	}
}

func TestAfterAnUpdateAWindowThatHasPassedGivesNothingBack(t *testing.T) {
	forEach(t, windows, func(t *testing.T, from ratelimit.Algorithm) {
		for _, to := range []ratelimit.Algorithm{ratelimit.TokenBucket, from} {
			l := hundredIn100s(from)
			c := charged(t, l, 0, 60)
			l.Take(after(100*sec), 50)
			updateTo200(t, l, 100*sec, to)
			c.Settle(after(100*sec), 0)
			wantLeft(t, l, 100*sec, 100)
		}
	})
}

func TestAfterAnUpdateToAShorterPeriodARefundDoesNotOverfillALimiter(t *testing.T) {
	forEach(t, []ratelimit.Algorithm{ratelimit.TokenBucket, ratelimit.FixedWindow, ratelimit.SlidingWindow}, func(t *testing.T, algorithm ratelimit.Algorithm) {
		l := hundredIn100s(algorithm)
		c := charged(t, l, 0, 60)
		if err := l.Update(after(0), ratelimit.Config{Algorithm: algorithm, Limit: 100, Per: 10 * sec}); err != nil {
			t.Fatal(err)
		}
		c.Settle(after(20*sec), 30)
		wantLeft(t, l, 20*sec, 100)
	})
}

func TestAKeyThatWasForgottenGetsNoRefund(t *testing.T) {
	k := must(ratelimit.NewKeyed(ratelimit.Config{Limit: 100, Per: 100 * sec, MaxKeys: 1}))
	_, first := k.Charge("a", after(0), 50, 0)
	_, second := k.Charge("a", after(0), 50, 0)
	first.Settle(after(0), 0)
	k.Take("b", after(60*sec), 0) // takes the place of a, which is full again
	k.Take("a", after(60*sec), 80)
	second.Settle(after(60*sec), 0)
	if d := k.Take("a", after(60*sec), 0); d.Remaining != 20 || d.Overflow {
		t.Errorf("%+v, want 20 left", d)
	}
}

func TestAfterAnUpdateToAShorterPeriodARefundDoesNotComeOffOtherCalls(t *testing.T) {
	algorithms := []ratelimit.Algorithm{ratelimit.TokenBucket, ratelimit.FixedWindow, ratelimit.SlidingWindow}
	for _, before := range algorithms {
		forEach(t, algorithms, func(t *testing.T, algorithm ratelimit.Algorithm) {
			l := hundredIn100s(before)
			c := charged(t, l, 0, 60)
			if err := l.Update(after(0), ratelimit.Config{Algorithm: algorithm, Limit: 100, Per: 10 * sec}); err != nil {
				t.Fatal(err)
			}
			c.Settle(after(20*sec), 30)
			charged(t, l, 20*sec, 80)
			c.Settle(after(20*sec), 0)
			wantLeft(t, l, 20*sec, 20)
		})
	}
}
