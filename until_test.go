package rebound_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/reboundslog"
)

type doer func(context.Context, *rebound.Policy, func(context.Context) (int, error), ...rebound.CallOption[int]) (int, error)

func eachDo(t *testing.T, line string, test func(t *testing.T, r *rig, do doer), opts ...rebound.Option) {
	for _, do := range []doer{rebound.Do[int], rebound.DoConcurrent[int]} {
		inBubble(t, line, func(t *testing.T, r *rig) { test(t, r, do) }, opts...)
	}
}

func counter() func(context.Context) (int, error) {
	var n atomic.Int32
	return func(context.Context) (int, error) { return int(n.Add(1)), nil }
}

func atLeast(n int) rebound.CallOption[int] {
	return rebound.Until(func(got int) bool { return got >= n })
}

func TestPollingIsNoFailure(t *testing.T) {
	var log bytes.Buffer
	never, always := func(error) bool { return false }, func(error) bool { return true }
	eachDo(t, "TIMEOUT(1s) > RETRY(50, budget:1%, reserve:1) > CB(50%)", func(t *testing.T, r *rig, do doer) {
		lost := offer(100, ms, func(int) error {
			_, err := do(t.Context(), r.Policy, counter(), atLeast(50))
			return err
		})
		if r.wantElapsed(49*sec + 99*ms); lost > 0 || log.Len() > 0 {
			t.Errorf("%d polls failed, and the log has %q", lost, log.String())
		}
		wantState(t, r.Policy, breaker.Closed)
		for _, e := range r.seen(rebound.EventAttempt) {
			wantIs(t, e.Err, nil)
		}
	}, rebound.RetryIf(never), rebound.RetryOn(errBoom), rebound.FailureIf(always), reboundslog.Option(slog.New(slog.NewTextHandler(&log, nil))))
}

func TestPollingThatRunsOutGivesTheLastValue(t *testing.T) {
	thenFails := func(next func(context.Context) (int, error), with func(context.Context) error) func(context.Context) (int, error) {
		return func(ctx context.Context) (int, error) {
			if rebound.Attempt(ctx) > 2 {
				return 0, with(ctx)
			}
			return next(ctx)
		}
	}
	for _, c := range []struct {
		line string
		then func(context.Context) error
		want int
		err  error
	}{
		{"RETRY(3)", nil, 3, rebound.ErrNotReady},
		{"CB(50%)", nil, 1, rebound.ErrNotReady},
		{"DEADLINE(4500ms) > RETRY(forever)", nil, 5, rebound.ErrNotReady},
		{"DEADLINE(4500ms) > RETRY(forever)", hang, 2, rebound.ErrTimeout},
		{"RETRY(4)", fail, 2, errBoom},
	} {
		eachDo(t, c.line, func(t *testing.T, r *rig, do doer) {
			fn := counter()
			if c.then != nil {
				fn = thenFails(fn, c.then)
			}
			got, err := do(t.Context(), r.Policy, fn, atLeast(100))
			if wantIs(t, err, c.err); got != c.want {
				t.Errorf("%s gave %d, and not %d", c.line, got, c.want)
			}
		})
	}
}

func TestAValueThatIsLateAndNotReadyIsNoTimeout(t *testing.T) {
	inBubble(t, "TIMEOUT(1s) > RETRY(9) > CB(50%)", func(t *testing.T, r *rig) {
		got, err := rebound.Do(t.Context(), r.Policy, func(ctx context.Context) (int, error) {
			<-ctx.Done() // a long poll, which ends with the state so far
			return rebound.Attempt(ctx), nil
		}, atLeast(9))
		if r.wantCount(rebound.EventTimeout, 0); got != 9 || err != nil {
			t.Error(got, err)
		}
	})
}

func TestErrorsWhilePollingStillCount(t *testing.T) {
	eachDo(t, "RETRY(50) > CB(50%, wait:1m)", func(t *testing.T, r *rig, do doer) {
		_, err := do(t.Context(), r.Policy, func(context.Context) (int, error) { return 0, errBoom }, atLeast(1))
		wantGaveUp(t, err, 5, rebound.ReasonRefused)
	})
}

func TestUntilWorksWithOtherOptions(t *testing.T) {
	even := rebound.Until(func(n int) bool { return n%2 == 0 })
	fallback := rebound.Fallback(func(_ context.Context, err error) (int, error) {
		if !errors.Is(err, rebound.ErrNotReady) {
			return 0, err
		}
		return -1, nil
	})
	eachDo(t, "RETRY(5)", func(t *testing.T, r *rig, do doer) {
		for least, want := range map[int]int{3: 4, 5: -1} {
			if got, err := do(t.Context(), r.Policy, counter(), fallback, atLeast(least), even, rebound.Until[int](nil)); got != want || err != nil {
				t.Errorf("at least %d: %d, %v", least, got, err)
			}
		}
	})
}

func TestPollingThatRanOutOpensNoBreakerAroundIt(t *testing.T) {
	inner := rebound.MustParse("RETRY(2)")
	inBubble(t, "CB(50%)", func(t *testing.T, r *rig) {
		r.repeat(10, func(ctx context.Context) error {
			return inner.Run(ctx, failWith(rebound.ErrNotReady))
		})
		r.wantElapsed(10 * time.Second)
		wantState(t, r.Policy, breaker.Closed)
	})
}
