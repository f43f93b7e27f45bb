package rebound_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
)

func TestTimeoutLimitsEachAttemptWhereverItStands(t *testing.T) {
	for _, line := range []string{
		"TIMEOUT(3s) > RETRY(3) > CB(50%)", "RETRY(3) > CB(50%) > TIMEOUT(3s)", "TIMEOUT(9s) > RETRY(3) > CB(timeout:3s)",
	} {
		inBubble(t, line, func(t *testing.T, r *rig) {
			err := r.run(hang)
			if err.Error() != "failed after 3 attempts: timed out after 3s" || !os.IsTimeout(err) {
				t.Error(err)
			}
			wantIs(t, err, rebound.ErrTimeout, context.DeadlineExceeded)
			r.wantElapsed(11 * sec)
			r.wantCount(rebound.EventTimeout, 3)
			wantGaveUp(t, r.run(hang), 3, rebound.ReasonAttempts) // the last is a probe
			wantState(t, r.Policy, breaker.Open)
		})
	}
}

func TestTimeLimitsSetARealDeadlineThatEndsWithTheFunction(t *testing.T) {
	for _, line := range []string{"TIMEOUT(3s)", "DEADLINE(3s)"} {
		inBubble(t, line, func(t *testing.T, r *rig) {
			var kept []context.Context
			keep := func(ctx context.Context) {
				if at, _ := ctx.Deadline(); time.Until(at) != 3*sec {
					t.Errorf("%s: the deadline is %v", line, at)
				}
				kept = append(kept, ctx)
			}
			wantIs(t, r.run(func(ctx context.Context) error { keep(ctx); return nil }), nil)
			if panics(func() { _ = r.run(func(ctx context.Context) error { keep(ctx); panic("boom") }) }) != "boom" {
				t.Error("the panic did not go on up")
			}
			// A success that arrives late is still a success.
			wantIs(t, r.run(func(ctx context.Context) error { keep(ctx); time.Sleep(time.Minute); return nil }), nil)
			wantIs(t, kept[0].Err(), context.Canceled)
			wantIs(t, kept[1].Err(), context.Canceled)
			wantIs(t, kept[2].Err(), context.DeadlineExceeded)

			err := r.run(func(context.Context) error { time.Sleep(time.Minute); return errBoom })
			if wantIs(t, err, rebound.ErrTimeout, errBoom); err.Error() != "timed out after 3s: always fails" {
				t.Error(err)
			}
		})
	}
}

func TestRetryStartsNoWaitThatWouldOutlastTheDeadline(t *testing.T) {
	inBubble(t, "DEADLINE(1m) > DEADLINE(5s) > RETRY(9, backoff:2)", func(t *testing.T, r *rig) {
		err := r.run(fail)
		if err.Error() != "failed after 3 attempts (the deadline leaves no time for another): always fails" {
			t.Error(err)
		}
		wantIs(t, err, errBoom, rebound.ErrTimeout, context.DeadlineExceeded)
		r.wantElapsed(3 * sec)
		r.wantCount(rebound.EventTimeout, 1)
	})
	inBubble(t, "DEADLINE(1m) > TIMEOUT(1m) > RETRY(9, backoff:2)", func(t *testing.T, r *rig) {
		for _, fn := range []func(context.Context) error{fail, hang} {
			err := r.Run(within(t, 5*sec), fn)
			wantIs(t, err, context.DeadlineExceeded)
			wantNot(t, err, rebound.ErrTimeout) // it was the caller's
		}
		r.wantElapsed(8 * sec)
	})
}

func TestDeadlineBoundsOnlyWhatIsToItsRight(t *testing.T) {
	inBubble(t, "DEADLINE(5s) > TIMEOUT(3s) > RETRY(9)", func(t *testing.T, r *rig) {
		wantGaveUp(t, r.run(hang), 2, rebound.ReasonDeadline)
		r.wantElapsed(5 * sec)
	})
	inBubble(t, "RETRY(2) > DEADLINE(5s)", func(t *testing.T, r *rig) {
		wantGaveUp(t, r.run(hang), 2, rebound.ReasonAttempts)
		r.wantElapsed(11 * sec)
	}, rebound.RetryOn(rebound.ErrTimeout))
}

func TestAPermanentErrorAfterATimeoutIsNotRetriedButIsAFailure(t *testing.T) {
	inBubble(t, "TIMEOUT(1s) > RETRY(3) > CB(minCalls:1)", func(t *testing.T, r *rig) {
		wantIs(t, r.run(func(ctx context.Context) error { return rebound.Permanent(hang(ctx)) }), rebound.ErrTimeout)
		r.wantCount(rebound.EventAttempt, 1)
		wantState(t, r.Policy, breaker.Open)
	})
}

func TestAnOuterRetryRemembersAnInnerDeadline(t *testing.T) {
	inBubble(t, "RETRY(2) > DEADLINE(30ms) > RETRY(5)", func(t *testing.T, r *rig) {
		err := r.run(hang)
		wantGaveUp(t, err, 2, rebound.ReasonAttempts)
		wantIs(t, err, rebound.ErrTimeout)
	})
}

func TestAnAttemptsContextCanBePrintedWhileItIsInUse(t *testing.T) {
	for _, line := range []string{"TIMEOUT(1m) > RETRY(2, waitDuration:0s)", "RETRY(2, waitDuration:0s) > DEADLINE(1m)"} {
		_ = rebound.MustParse(line).Run(t.Context(), func(ctx context.Context) error {
			text := make(chan string)
			go func() { text <- fmt.Sprintf("%v", ctx) }()
			ctx.Done()
			if got := <-text; !strings.Contains(got, ".WithDeadline(") {
				t.Errorf("%s: %s", line, got)
			}
			return errBoom
		})
	}
}
