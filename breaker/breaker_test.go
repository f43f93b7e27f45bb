package breaker_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound-go/rebound/breaker"
)

func Example() {
	b, _ := breaker.New(breaker.Config{FailureRate: 0.5, MinCalls: 2})
	for range 3 {
		permit, _ := b.Allow(time.Now())
		if !permit.OK() {
			fmt.Println("refused")
			continue
		}
		if change := b.Record(time.Now(), permit, breaker.Failure, 0); change.Happened() {
			fmt.Println(change.From, "->", change.To)
		}
	}
	// Output:
	// closed -> open
	// refused
}

// rig is a breaker with a clock that moves only when told.
type rig struct {
	*breaker.Breaker
	t   *testing.T
	now time.Time
}

func newRig(t *testing.T, cfg breaker.Config) *rig {
	t.Helper()
	b, err := breaker.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return &rig{b, t, time.Unix(1e9, 0)}
}

func (r *rig) pass(d time.Duration) { r.now = r.now.Add(d) }

func (r *rig) allow() breaker.Permit {
	p, _ := r.Allow(r.now)
	return p
}

func (r *rig) calls(n int, outcome breaker.Outcome) {
	for range n {
		r.Record(r.now, r.allow(), outcome, 0)
	}
}

func (r *rig) want(state breaker.State) {
	r.t.Helper()
	if got := r.State(r.now); got != state {
		r.t.Fatalf("the breaker is %v, want %v", got, state)
	}
}

func (r *rig) update(cfg breaker.Config) {
	r.t.Helper()
	if err := r.Update(r.now, cfg); err != nil {
		r.t.Fatal(err)
	}
}

func TestZeroSettingsAreTheDefaults(t *testing.T) {
	r := newRig(t, breaker.Config{})
	r.calls(4, breaker.Failure)
	r.want(breaker.Closed)
	r.calls(1, breaker.Success) // the call that reaches MinCalls opens it, even a good one
	r.want(breaker.Open)
	r.pass(time.Second)
	for _, seconds := range []time.Duration{1, 2, 4, 8, 10, 10} {
		r.calls(1, breaker.Failure)
		if at := r.allow().RetryAt(); !at.Equal(r.now.Add(seconds * time.Second)) {
			t.Errorf("RetryAt is %v off, want %d s", at.Sub(r.now), seconds)
		}
		r.pass(seconds * time.Second)
	}
	r.calls(2, breaker.Success)
	r.want(breaker.HalfOpen)
	r.calls(1, breaker.Success)
	r.want(breaker.Closed)
}

func TestAMillionSuccessesDoNotHideAnOutage(t *testing.T) {
	r := newRig(t, breaker.Config{})
	r.calls(1_000_000, breaker.Success)
	r.calls(49, breaker.Failure)
	r.want(breaker.Closed)
	r.calls(1, breaker.Failure)
	r.want(breaker.Open)

	r = newRig(t, breaker.Config{TimeWindow: 10 * time.Second})
	r.calls(1_000_000, breaker.Success)
	for range 10 {
		r.pass(time.Second)
		r.calls(1, breaker.Failure)
	}
	r.want(breaker.Open)
}

func TestEveryWholePercentOpensExactlyAtItsRate(t *testing.T) {
	for percent := 1; percent <= 100; percent++ {
		r := newRig(t, breaker.Config{FailureRate: float64(percent) / 100})
		r.calls(100, breaker.Success)
		r.calls(percent-1, breaker.Failure)
		r.want(breaker.Closed)
		r.calls(1, breaker.Failure)
		r.want(breaker.Open)
	}
}

func TestAHungProbeGivesBackItsSlotAndStillCounts(t *testing.T) {
	r := newRig(t, breaker.Config{MinCalls: 1, HalfOpen: 1, Wait: time.Second})
	r.calls(1, breaker.Failure)
	r.pass(time.Second)
	hung := r.allow()
	if r.pass(59 * time.Second); r.allow().OK() {
		t.Fatal("the slot came back before a minute")
	}
	if r.pass(time.Second); !r.allow().OK() {
		t.Fatal("the slot did not come back")
	}
	r.Record(r.now, hung, breaker.Success, time.Minute)
	r.want(breaker.Closed)
}

func TestLateResultsAreDroppedAndExactlyHalfOpenProbesPass(t *testing.T) {
	r := newRig(t, breaker.Config{Wait: time.Second})
	late := []breaker.Permit{r.allow(), r.allow(), r.allow(), r.allow()}
	r.calls(5, breaker.Failure)
	r.pass(time.Second)
	var admitted atomic.Int32
	var wg sync.WaitGroup
	for range 100 {
		wg.Go(func() {
			if r.allow().OK() {
				admitted.Add(1)
			}
		})
	}
	wg.Wait()
	for i, p := range late {
		r.Record(r.now, p, breaker.Outcome(i/3), 5*time.Second)
	}
	if r.want(breaker.HalfOpen); admitted.Load() != 3 {
		t.Errorf("admitted %d", admitted.Load())
	}
}

func TestUpdateKeepsTheState(t *testing.T) {
	t.Run("open, under the new wait", func(t *testing.T) {
		r := newRig(t, breaker.Config{Wait: 10 * time.Second})
		r.calls(5, breaker.Failure)
		r.pass(5 * time.Second)
		r.update(breaker.Config{Wait: time.Minute})
		r.pass(54 * time.Second)
		r.want(breaker.Open)
		r.pass(time.Second)
		r.want(breaker.HalfOpen)
	})
	t.Run("half-open, with fewer probes than have passed", func(t *testing.T) {
		r := newRig(t, breaker.Config{})
		r.calls(5, breaker.Failure)
		r.pass(time.Minute)
		r.calls(2, breaker.Success)
		r.update(breaker.Config{HalfOpen: 1})
		r.calls(1, breaker.Success)
		r.want(breaker.Closed)
	})
	windows := []breaker.Config{{Window: 10}, {Window: 70}, {TimeWindow: time.Minute}, {TimeWindow: time.Hour}}
	for _, from := range windows {
		for _, to := range windows {
			r := newRig(t, from)
			r.calls(5, breaker.Success)
			r.calls(4, breaker.Failure)
			r.update(to)
			r.want(breaker.Closed)
			r.calls(1, breaker.Failure)
			r.want(breaker.Open)
		}
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for want, cfg := range map[string]breaker.Config{
		"50% is 0.5": {FailureRate: 50},
		"MinCalls":   {MinCalls: -1},
		"Wait":       {Wait: -1},
		"shorter":    {Wait: 2, MaxWait: 1},
		"MaxWindow":  {Window: 1 << 30},
		"not both":   {Window: 10, TimeWindow: time.Second},
		"never open": {Window: 3},
	} {
		if _, err := breaker.New(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v, want mention of %s", cfg, err, want)
		}
	}
}
