package adaptive

import (
	"testing"
	"time"
)

func TestARoundIsJudgedOnlyOnceItHasSeenEnough(t *testing.T) {
	for _, c := range []struct {
		inFlight, spread float64
		ended, served    int
		brief, full      bool
	}{
		{10, 1, 15, 15, false, false}, {10, 1, 16, 16, true, false}, {10, 2, 31, 31, false, false},
		{100, 1, 99, 99, false, false}, {100, 1, 100, 100, true, false},
		{1, 2, 15, 15, false, false}, {1, 2, 16, 16, true, false},
		{100, 1, 7, 0, false, false}, {100, 1, 8, 0, true, false},
		{100, 1, 399, 399, true, false}, {100, 1, 400, 400, true, true}, {100, 1, 400, 300, true, false},
		{1, 2, 47, 47, true, false}, {1, 2, 48, 48, true, true},
	} {
		r := round{area: c.inFlight * float64(time.Second), ended: c.ended, served: c.served}
		if m := r.reading(time.Second, c.spread, 100); m.brief != c.brief || m.full != c.full {
			t.Errorf("%+v: brief is %v and full is %v", c, m.brief, m.full)
		}
	}
}

func TestAReadingCountsOnlySuccessesTowardsTheRate(t *testing.T) {
	r := round{began: time.Second, area: 9 * float64(time.Second), ended: 400, served: 100}
	m := r.reading(2*time.Second, 4, 10)
	if !near(m.rate*1e9, 100) || !near(m.cost, 9*base) || !near(m.stay, 2.25*base) || !near(m.abandoned, 0.75) || !near(m.noise, 0.2) || !m.pressed {
		t.Errorf("%+v", m)
	}
}

func TestAPoolFavoursSurerAndLaterRounds(t *testing.T) {
	for noise, want := range map[float64]float64{0.05: 140, 0.2: 108.75} {
		var p pool
		p.add(new(seen(100, 1)))
		if p.add(new(seen(160, 1, noisy(noise)))); !near(p.rate*base, want) || p.rounds != 2 {
			t.Errorf("with a noise of %v, the rate is %v over %d rounds, want %v", noise, p.rate*base, p.rounds, want)
		}
	}
}

func TestAStreamStopsCountingAfterFourGenerations(t *testing.T) {
	var c census
	c.add()
	for now := time.Duration(1); now <= 40; now++ {
		if c.age(now-1, now, 10); (c.counted == 1) != (now < 40) {
			t.Fatalf("at %d, %d calls are counted", now, c.counted)
		}
	}
	if c.remove(0) || c.counted != 0 {
		t.Errorf("its end left %d counted", c.counted)
	}
}

func steadyLatency() (l latency) {
	for range batch {
		l.add(0, base, false)
	}
	return l
}

func TestAStreamIsTypicalOnlyIfNothingElseEnds(t *testing.T) {
	for silence, want := range map[float64]float64{9: 1, 11: 1 + 7.0/32} {
		l := steadyLatency()
		l.add(100*base, base, false)
		if l.add((100+silence)*base, 20*base, true); !near(l.typical/base, want) {
			t.Errorf("after a silence of %v, the latency is %v, want %v", silence, l.typical/base, want)
		}
	}
}

func TestTheSpreadRisesQuicklyAndFallsSlowly(t *testing.T) {
	l := steadyLatency()
	for i := range batch { // a quarter of the calls take all of the time, which is a variation of three
		l.add(0, float64(i%4/3)*4*base, false)
	}
	if !near(l.spread(), 0.85*1.5) {
		t.Errorf("over two batches the spread is %v", l.spread())
	}
	l.calls = 100 * batch
	for range batch {
		l.add(0, base, false)
	}
	if !near(l.spread(), 0.85*1.5*47/48) {
		t.Errorf("one even batch took the spread to %v", l.spread())
	}
}

func TestAPauseIsALongSilenceThatACallSatThrough(t *testing.T) {
	for _, c := range []struct {
		silence, took float64
		others        int
		spare, want   bool
	}{
		{5, 5, 7, false, true}, {3.9, 5, 7, false, false}, {17, 17, 0, false, false}, {19, 19, 0, false, true},
		{10, 8, 7, false, false}, {10, 8, 7, true, true}, {10, 7, 7, true, false},
	} {
		l := steadyLatency()
		l.add(100*base, base, false)
		if got := l.paused((100+c.silence)*base, c.took*base, c.others, c.spare); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

// oneAtATime makes calls that each take a base, and returns the time at which the last one ended.
func oneAtATime(c *Concurrency, now time.Time, calls int) time.Time {
	for range calls {
		p := c.Acquire(now)
		now = now.Add(time.Duration(base))
		c.Release(now, p, Served)
	}
	return now
}

func TestTheGapBetweenCallsIsMeasuredAndNotSpoiltByASilence(t *testing.T) {
	var c Concurrency
	now := oneAtATime(&c, time.Unix(1, 0), 300)
	if !near(c.gap, base) {
		t.Errorf("the gap is %v", time.Duration(c.gap))
	}
	if c.Acquire(now.Add(time.Hour)); !near(c.gap, base*(1+3.0/8)) {
		t.Errorf("after a silence the gap is %v", time.Duration(c.gap))
	}
}

func TestAPauseInTheServiceBeginsTheRoundAfresh(t *testing.T) {
	for took, want := range map[time.Duration]int{50 * time.Millisecond: 10, 300 * time.Millisecond: 1} {
		var c Concurrency
		now := oneAtATime(&c, time.Unix(1, 0), 41) // a full round, and nine calls of the next
		if c.Release(now.Add(took), c.Acquire(now), Served); c.round.ended != want {
			t.Errorf("after a call of %v the round has %d calls, want %d", took, c.round.ended, want)
		}
	}
}

func TestTheFirstSuccessAfterAnOutageBeginsTheRoundAfresh(t *testing.T) {
	for _, c := range []struct {
		phase               phase
		ended, served, want int
	}{{yielding, 2, 0, 1}, {yielding, 1, 0, 2}, {yielding, 2, 1, 3}, {calm, 2, 0, 3}} {
		limit := Concurrency{search: in(c.phase, 10), round: round{ended: c.ended, served: c.served}}
		if oneAtATime(&limit, time.Unix(1, 0), 1); limit.round.ended != c.want {
			t.Errorf("%+v: the round has %d calls", c, limit.round.ended)
		}
	}
}
