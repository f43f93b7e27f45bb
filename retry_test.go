package rebound_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
)

func TestTwoFailuresThenSuccess(t *testing.T) {
	inBubble(t, "RETRY(4, waitDuration:10ms, backoff:2)", func(t *testing.T, r *rig) {
		var numbers []int
		got, err := rebound.Do(t.Context(), r.Policy, func(ctx context.Context) (string, error) {
			if numbers = append(numbers, rebound.Attempt(ctx)); len(numbers) < 3 {
				return "", errBoom
			}
			return "ok", nil
		})
		if got != "ok" || err != nil || !slices.Equal(numbers, []int{1, 2, 3}) {
			t.Errorf("%q, %v after attempts %v", got, err, numbers)
		}
		r.wantWaits(10*ms, 20*ms)
		r.wantElapsed(30 * ms)
	})
}

func TestGivingUpReturnsTheLastValueAndWaitsNoMore(t *testing.T) {
	var hooked []string
	hook := rebound.OnRetry(func(e rebound.Event) { hooked = append(hooked, fmt.Sprint(e.Policy, e.Attempt, e.Delay, e.Err)) })
	inBubble(t, "RETRY(3)", func(t *testing.T, r *rig) {
		got, err := rebound.Do(t.Context(), r.Policy, func(ctx context.Context) (int, error) { return rebound.Attempt(ctx), errBoom })
		if got != 3 || err.Error() != "failed after 3 attempts: always fails" {
			t.Errorf("%d, %v", got, err)
		}
		wantIs(t, err, errBoom)
		r.wantCount(rebound.EventGiveUp, 1)
		r.wantElapsed(2 * sec)
	}, hook, hook, rebound.WithName("x"))
	if want := []string{"x1 1s always fails", "x1 1s always fails", "x2 1s always fails", "x2 1s always fails"}; !slices.Equal(hooked, want) {
		t.Errorf("hooks saw %q", hooked)
	}
}

func TestSchedules(t *testing.T) {
	type span = [2]time.Duration
	for line, want := range map[string][]span{
		"RETRY(retries:0)":                    nil,
		"RETRY(retries:2, maxWait:500ms)":     {{500 * ms, 500 * ms}, {500 * ms, 500 * ms}},
		"RETRY(2, waitDuration:2m)":           {{120 * sec, 120 * sec}},
		"RETRY(4, backoff:linear)":            {{sec, sec}, {2 * sec, 2 * sec}, {3 * sec, 3 * sec}},
		"RETRY(3, jitter:250ms)":              {{sec, 1250 * ms}, {sec, 1250 * ms}},
		"RETRY(3, backoff:2, jitter:full)":    {{0, sec}, {0, 2 * sec}},
		"RETRY(3, backoff:2, jitter:equal)":   {{sec / 2, sec}, {sec, 2 * sec}},
		"RETRY(2, jitter:decorrelated)":       {{sec, 3 * sec}},
		"RETRY(2) > RETRY(2, waitDuration:0)": {{0, 0}, {sec, sec}, {0, 0}},
		"RETRY(maxAttempts:4, waitDuration:1s, backoff:2.0, maxWait:10s, jitter:0.2)": {{sec, 1200 * ms}, {2 * sec, 2400 * ms}, {4 * sec, 4800 * ms}},
		"RETRY(maxAttempts:4, waitDuration:4s, backoff:2.0, maxWait:10s, jitter:0.2)": {{4 * sec, 4800 * ms}, {8 * sec, 9600 * ms}, {8 * sec, 10 * sec}},
	} {
		inBubble(t, line, func(t *testing.T, r *rig) {
			const calls = 200
			for range calls {
				wantGaveUp(t, r.run(fail), len(want)+1, rebound.ReasonAttempts)
			}
			waits := r.waits()
			for i, bounds := range want {
				var nth []time.Duration
				for j := i; j < len(waits); j += len(want) {
					nth = append(nth, waits[j])
				}
				lo, hi, slack := slices.Min(nth), slices.Max(nth), (bounds[1]-bounds[0])/10
				if lo < bounds[0] || lo > bounds[0]+slack || hi > bounds[1] || hi < bounds[1]-slack {
					t.Errorf("%s: wait %d spans [%v, %v], want %v", line, i+1, lo, hi, bounds)
				}
			}
		}, rebound.WithSeed(1))
	}
}

func TestOnlyASeedRepeatsTheJitter(t *testing.T) {
	waits := func(opts ...rebound.Option) (text string) {
		inBubble(t, "RETRY(4, jitter:full)", func(_ *testing.T, r *rig) {
			r.repeat(1, fail)
			text = fmt.Sprint(r.waits())
		}, opts...)
		return text
	}
	seeded, again, random, other := waits(rebound.WithSeed(0)), waits(rebound.WithSeed(0)), waits(), waits()
	if seeded != again || random == other {
		t.Error(seeded, again, random, other)
	}
}

func TestCancellingDuringAWaitReturnsAtOnce(t *testing.T) {
	inBubble(t, "RETRY(3, waitDuration:1m)", func(t *testing.T, r *rig) {
		err := r.Run(cancelAfter(t, sec), fail)
		wantGaveUp(t, err, 1, rebound.ReasonCancelled)
		wantIs(t, err, errBoom, context.Canceled)
		r.wantElapsed(sec)
	})
}

func TestAnEndedContextGivesItsErrorWithNoCall(t *testing.T) {
	inBubble(t, "RETRY(3)", func(t *testing.T, r *rig) {
		if err := r.Run(within(t, 0), fail); err != context.DeadlineExceeded { //nolint:errorlint // it must be bare
			t.Error(err)
		}
		r.wantCount(rebound.EventAttempt, 0)
	})
}

func TestMarksAreFoundThroughWrapping(t *testing.T) {
	for _, wrap := range []func(error) error{
		func(err error) error { return fmt.Errorf("loading: %w", err) },
		func(err error) error { return errors.Join(io.EOF, rebound.RetryAfter(err, ms)) },
		func(err error) error { // through another policy, which hides the refusal
			return rebound.MustParse("RETRY(1)").Run(t.Context(), failWith(errors.Join(rebound.ErrOpen, err)))
		},
	} {
		permanent, later := wrap(rebound.Permanent(errBoom)), wrap(rebound.RetryAfter(errBoom, 7*sec))
		inBubble(t, "RETRY(2)", func(t *testing.T, r *rig) {
			if err := r.run(failWith(permanent)); err != permanent { //nolint:errorlint // the function's own
				t.Errorf("got %v", err)
			}
			wantIs(t, r.run(failWith(later)), errBoom)
			r.wantWaits(7 * sec)
		})
	}
	if rebound.Permanent(nil) != nil || rebound.RetryAfter(nil, sec) != nil {
		t.Error("a mark made an error of nil")
	}
}

func TestARequestedWaitIsNeverCutShort(t *testing.T) {
	inBubble(t, "RETRY(2, waitDuration:2s, maxWait:10s)", func(t *testing.T, r *rig) {
		for _, asked := range []time.Duration{sec, 10 * sec, -sec} {
			r.repeat(1, failWith(rebound.RetryAfter(errBoom, asked)))
		}
		wantGaveUp(t, r.run(failWith(rebound.RetryAfter(errBoom, 11*sec))), 1, rebound.ReasonWaitTooLong)
		r.wantWaits(2*sec, 10*sec, 2*sec)
	})
	inBubble(t, "RETRY(200, maxWait:21s, jitter:full)", func(t *testing.T, r *rig) {
		r.repeat(1, failWith(rebound.RetryAfter(errBoom, 10*sec)))
		r.repeat(1, failWith(rebound.RetryAfter(errBoom, 20*sec)))
		short, long := r.waits()[:199], r.waits()[199:]
		if slices.Min(short) < 10*sec || slices.Max(short) > 11*sec || slices.Max(short) < 10900*ms ||
			slices.Min(long) < 20*sec || slices.Max(long) > 21*sec {
			t.Error(short, long)
		}
	}, rebound.WithSeed(1))
}

func TestFiltersChooseWhatIsRetried(t *testing.T) {
	pathErr := &fs.PathError{Err: errBoom}
	notBoom := rebound.RetryIf(func(err error) bool { return !errors.Is(err, errBoom) })
	for i, c := range []struct {
		opts  []rebound.Option
		err   error
		calls int
	}{
		{[]rebound.Option{notBoom}, errBoom, 1},
		{[]rebound.Option{notBoom}, io.EOF, 3},
		{[]rebound.Option{rebound.RetryOn(io.EOF)}, errBoom, 1},
		{[]rebound.Option{rebound.RetryOn(io.EOF)}, fmt.Errorf("%w", io.EOF), 3},
		{[]rebound.Option{rebound.RetryOn(io.EOF)}, rebound.Permanent(io.EOF), 1},
		{[]rebound.Option{rebound.RetryOn(io.EOF), rebound.RetryOnType[*fs.PathError]()}, pathErr, 3},
		{[]rebound.Option{rebound.RetryOnType[*fs.PathError](), notBoom}, pathErr, 1},
	} {
		inBubble(t, "RETRY(3)", func(t *testing.T, r *rig) {
			if err := r.run(failWith(c.err)); len(r.seen(rebound.EventAttempt)) != c.calls || c.calls == 1 && err != c.err { //nolint:errorlint // the function's own
				t.Errorf("case %d: %v", i, err)
			}
		}, c.opts...)
	}
}

func TestBudget(t *testing.T) {
	inBubble(t, "RETRY(5, waitDuration:0, budget:10%, reserve:2)", func(t *testing.T, r *rig) {
		wantGaveUp(t, r.run(fail), 3, rebound.ReasonBudget)
		r.repeat(9, succeed)
		wantGaveUp(t, r.run(fail), 1, rebound.ReasonBudget)
		r.repeat(1, succeed)
		wantGaveUp(t, r.run(fail), 2, rebound.ReasonBudget)
		time.Sleep(10 * sec)
		wantGaveUp(t, r.run(fail), 2, rebound.ReasonBudget)
		time.Sleep(time.Hour)
		r.repeat(100, succeed)
		wantGaveUp(t, r.run(fail), 3, rebound.ReasonBudget)
		wantGaveUp(t, r.For("other").Run(t.Context(), fail), 3, rebound.ReasonBudget)
	})
}

func succeedOn(n int) func(context.Context) error {
	return func(ctx context.Context) error {
		if rebound.Attempt(ctx) < n {
			return errBoom
		}
		return nil
	}
}

func TestForever(t *testing.T) {
	t.Run("waits out an open breaker", func(t *testing.T) {
		inBubble(t, "RETRY(forever) > CB(minCalls:1, wait:30s, halfOpen:1)", func(t *testing.T, r *rig) {
			wantIs(t, r.run(succeedOn(2)), nil)
			r.wantWaits(sec, 29*sec)
		})
	})
	t.Run("waits out an empty budget", func(t *testing.T) {
		inBubble(t, "RETRY(forever, maxWait:2s, budget:10%, reserve:1)", func(t *testing.T, r *rig) {
			ctx, calls := within(t, 10*time.Minute), 0
			wantIs(t, r.Run(ctx, func(context.Context) error { calls++; return errBoom }), context.DeadlineExceeded)
			if calls < 60 || calls > 70 { // one every 10 s, and a few more at first
				t.Errorf("%d attempts", calls)
			}
		})
	})
	t.Run("clips a requested wait", func(t *testing.T) {
		inBubble(t, "RETRY(forever, maxWait:5s)", func(t *testing.T, r *rig) {
			wantGaveUp(t, r.Run(cancelAfter(t, 7*sec), failWith(rebound.RetryAfter(errBoom, time.Hour))), 2, rebound.ReasonCancelled)
			r.wantWaits(5*sec, 5*sec)
		})
	})
	t.Run("says that it never got in", func(t *testing.T) {
		inBubble(t, "DEADLINE(1s) > RETRY(forever, waitDuration:0) > CB", func(t *testing.T, r *rig) {
			r.ForceOpen()
			wantIs(t, r.run(fail), rebound.ErrOpen, rebound.ErrTimeout)
			r.wantCount(rebound.EventRefusal, 100)
		})
	})
}

func TestALongAttemptStartsTheScheduleAfresh(t *testing.T) {
	inBubble(t, "RETRY(3, backoff:2, resetAfter:1m)", func(t *testing.T, r *rig) {
		wantGaveUp(t, r.run(func(ctx context.Context) error {
			if rebound.Attempt(ctx) == 3 {
				time.Sleep(time.Minute)
			}
			return errBoom
		}), 5, rebound.ReasonAttempts)
		r.wantWaits(sec, 2*sec, sec, 2*sec)
	})
}

func TestAttemptCountsInTheInnermostPolicy(t *testing.T) {
	p := rebound.MustParse("RETRY(2, waitDuration:0)")
	var numbers []int
	_ = p.Run(t.Context(), func(ctx context.Context) error {
		return p.Run(ctx, func(ctx context.Context) error {
			numbers = append(numbers, rebound.Attempt(ctx))
			return errBoom
		})
	})
	if !slices.Equal(numbers, []int{1, 2, 1, 2}) {
		t.Error(numbers)
	}
}
