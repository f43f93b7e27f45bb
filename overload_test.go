package rebound_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

// queued starts a call for each name, a millisecond apart, and returns the order in which they ran and those that were refused.
// The first letter of a name is its priority's.
func queued(r *rig, names string) (ran, refused string) {
	var mu sync.Mutex
	var calls sync.WaitGroup
	priorities := map[byte]rebound.Priority{'l': rebound.Low, 'h': rebound.High, 'c': rebound.Critical}
	for name := range strings.FieldsSeq(names) {
		note := func(list *string) {
			mu.Lock()
			defer mu.Unlock()
			*list = strings.TrimSpace(*list + " " + name)
		}
		calls.Go(func() {
			err := r.Run(rebound.WithPriority(r.t.Context(), priorities[name[0]]), func(ctx context.Context) error {
				note(&ran)
				return work(sec)(ctx)
			})
			if errors.Is(err, rebound.ErrRejected) {
				note(&refused)
			}
		})
		time.Sleep(ms)
	}
	calls.Wait()
	return ran, refused
}

func TestQueuesServeTheHigherFirstAndShedTheLowerFirst(t *testing.T) {
	for _, c := range [][4]string{
		{"BULKHEAD(1, queue:9)", "n0 l1 n2 h3 c4 n5 c6", "n0 c4 c6 h3 n2 n5 l1", ""},
		{"BULKHEAD(1, queue:2)", "n0 l1 n2 n3 h4 l5", "n0 h4 n2", "l1 n3 l5"},
		{"BULKHEAD(auto, max:1, maxWait:1m)", "n0 l1 n2 c3", "n0 c3 n2 l1", ""},
		{"LIMIT(1/s)", "n0 l1 n2 c3", "n0 c3 n2 l1", ""},
		{"LIMIT(1/s, maxWait:2s)", "n0 l1 n2 c3 l4", "n0 c3 n2", "l1 l4"},
		{"LIMIT(auto, max:1/s)", "n0 l1 n2 c3", "n0 c3 n2 l1", ""},
	} {
		inBubble(t, c[0], func(t *testing.T, r *rig) {
			if ran, refused := queued(r, c[1]); ran != c[2] || refused != c[3] {
				t.Errorf("%s ran %q and refused %q", c[0], ran, refused)
			}
		})
	}
}

func TestARetryIsShedBeforeAFirstAttemptButNotServedAfterIt(t *testing.T) {
	for line, wantRetry := range map[string]bool{
		"BULKHEAD(1, queue:1)": false, "BULKHEAD(1, queue:2)": true,
		"LIMIT(1/s, maxWait:2s)": false, "LIMIT(1/s, maxWait:3s)": true,
		"LIMIT(auto, max:1/s, maxWait:2s)": false, "LIMIT(auto, max:1/s, maxWait:3s)": true,
	} {
		inBubble(t, "RETRY(2, waitDuration:20ms) > "+line, func(t *testing.T, r *rig) {
			var retriedAt, lastAt time.Time
			var earlier sync.WaitGroup
			earlier.Go(func() {
				_ = r.run(func(ctx context.Context) error {
					if rebound.Attempt(ctx) == 1 {
						return errBoom
					}
					retriedAt = time.Now()
					return work(sec)(ctx)
				})
			})
			time.Sleep(10 * ms)
			earlier.Go(func() { _ = r.run(work(sec)) })
			time.Sleep(20 * ms)
			err := r.run(func(context.Context) error { lastAt = time.Now(); return nil })
			if earlier.Wait(); err != nil || retriedAt.IsZero() == wantRetry || retriedAt.After(lastAt) {
				t.Errorf("%s: %v; retried at %v, and the last ran at %v", line, err, retriedAt, lastAt)
			}
		})
	}
}

func TestAnAutomaticBulkheadPassesABurstToAHealthyService(t *testing.T) {
	for _, takes := range []time.Duration{ms, 50 * ms, 5 * sec} {
		inBubble(t, "BULKHEAD(auto)", func(t *testing.T, r *rig) {
			for range 3 {
				if lost := offer(500, 0, func(int) error { return r.run(work(takes)) }); lost > 0 {
					t.Errorf("%d calls of %v were refused", lost, takes)
				}
				time.Sleep(time.Minute)
			}
		})
	}
}

func TestAnAutomaticBulkheadLetsABurstUseTheTimeThatItHas(t *testing.T) {
	for _, c := range []struct {
		line  string
		calls int
	}{{"DEADLINE(1s) > BULKHEAD(auto, max:4)", 56}, {"DEADLINE(10s) > BULKHEAD(auto, max:4)", 400}} {
		inBubble(t, c.line, func(t *testing.T, r *rig) {
			if lost := offer(c.calls, 0, func(int) error { return r.run(work(50 * ms)) }); lost > 0 {
				t.Errorf("%s refused %d of %d", c.line, lost, c.calls)
			}
		})
	}
}

func TestAnAutomaticBulkheadRecoversFromAHangAtOnce(t *testing.T) {
	inBubble(t, "DEADLINE(1s) > BULKHEAD(auto)", func(t *testing.T, r *rig) {
		late := 0
		offer(30_000, ms, func(i int) error {
			if i >= 5000 && i < 15_000 {
				return r.run(hang)
			}
			if err := r.run(work(50 * ms)); err != nil && (i < 5000 || i > 17_000) {
				r.mu.Lock()
				defer r.mu.Unlock()
				late++
			}
			return nil
		})
		if late > 0 {
			t.Errorf("%d calls were lost before the hang, or over two seconds after it", late)
		}
	})
}

func TestAnAutomaticBulkheadKeepsToItsBoundsAcrossUpdates(t *testing.T) {
	inBubble(t, "BULKHEAD(2)", func(t *testing.T, r *rig) {
		for _, c := range []struct {
			line string
			runs int
		}{{"BULKHEAD(2)", 2}, {"BULKHEAD(auto, max:5, queue:0)", 3}, {"BULKHEAD(auto, min:40, queue:0)", 37}, {"BULKHEAD(50)", 8}} {
			r.update(c.line)
			refusals := len(r.seen(rebound.EventRefusal))
			for range 100 {
				go r.run(hang) //nolint:errcheck // the events say what happened
			}
			synctest.Wait()
			if ran := 100 - (len(r.seen(rebound.EventRefusal)) - refusals); ran != c.runs {
				t.Errorf("%s started %d more", c.line, ran)
			}
		}
	})
}

func TestAnAutomaticLimitPausesEveryCallerOfItsKey(t *testing.T) {
	inBubble(t, "LIMIT(auto)", func(t *testing.T, r *rig) {
		r.repeat(1000, succeed)
		_ = r.run(failWith(rebound.RetryAfter(errBoom, 5*sec)))
		_ = r.For("other").Run(t.Context(), succeed)
		err := r.Run(within(t, sec), succeed)
		if refusal, ok := errors.AsType[*rebound.RejectedError](err); !ok || refusal.RetryAfter() != 5*sec {
			t.Error(err)
		}
		r.update("LIMIT(auto, max:1000/s)")
		r.wantElapsed(0)
		if err := r.run(succeed); err != nil {
			t.Error(err)
		}
		r.wantElapsed(5 * sec)
	})
}

func TestAutoHasATypedFormAndClearLimits(t *testing.T) {
	p, err := rebound.New([]rebound.Step{
		rebound.Bulkhead{MaxConcurrent: rebound.Auto, Min: 2, Max: 9}, rebound.Limit{Limit: rebound.Auto, Max: 30, Per: time.Minute},
	})
	if err != nil || p.String() != "BULKHEAD(auto, min:2, max:9) > LIMIT(auto, max:30/min)" {
		t.Fatal(p, err)
	}
	if err := p.Engine().Serve(); err == nil || !strings.Contains(err.Error(), "LIMIT cannot be auto on a server") {
		t.Error(err)
	}
	for line, want := range map[string]string{
		"BULKHEAD(5, max:9)": "write BULKHEAD(auto)", "BULKHEAD(auto, min:9, max:5)": "is below min",
		"LIMIT(5/s, max:9/s)": "write LIMIT(auto)", "LIMIT(auto, shared:x)": "does not apply to auto",
	} {
		if _, err := rebound.Parse(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestAnAutomaticStepAllocatesNothing(t *testing.T) {
	p := rebound.MustParse("BULKHEAD(auto) > LIMIT(auto)")
	if n := testing.AllocsPerRun(1000, func() { _ = p.Run(t.Context(), succeed) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAHopIsSpentOnlyWhenAnotherRetryWouldBeTooMany(t *testing.T) {
	for _, c := range []struct {
		line string
		fn   func(context.Context) error
		want bool
	}{
		{"RETRY(2)", fail, true},
		{"RETRY(2)", succeed, false},
		{"RETRY(1)", fail, false},
		{"TIMEOUT(1s)", hang, false},
		{"DEADLINE(1s) > RETRY(3)", hang, false},
		{"RETRY(2)", failWith(rebound.Permanent(errBoom)), false},
		{"TIMEOUT(1s)", failWith(rebound.Unknown(errBoom)), true},
		{"CB", nil, true},
	} {
		inBubble(t, c.line, func(t *testing.T, r *rig) {
			if c.fn == nil {
				r.ForceOpen()
			}
			hop := &driver.Hop{Context: t.Context()}
			if err := r.Run(hop, c.fn); hop.Spent() != c.want {
				t.Errorf("%s: spent is %v after %v", c.line, hop.Spent(), err)
			}
		})
	}
}
