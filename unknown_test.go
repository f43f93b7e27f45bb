package rebound_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rebound-go/rebound"
)

func TestNoPolicyRetriesAnUnknownOutcome(t *testing.T) {
	marked := rebound.Unknown(errBoom)
	for name, err := range map[string]error{
		"marked":       marked,
		"wrapped":      fmt.Errorf("paying: %w", marked),
		"joined":       errors.Join(errBoom, marked),
		"only in text": errors.New("paying: " + marked.Error()),
		"the sentinel": fmt.Errorf("paying: %w", rebound.ErrOutcomeUnknown),
		"with a wait":  rebound.RetryAfter(marked, sec),
	} {
		inBubble(t, "RETRY(forever) > TIMEOUT(1s) > RETRY(3) > CB", func(t *testing.T, r *rig) {
			calls := 0
			got := rebound.MustParse("RETRY(3)").Run(t.Context(), func(ctx context.Context) error {
				return r.Run(ctx, func(context.Context) error { calls++; return err })
			})
			if wantIs(t, got, rebound.ErrOutcomeUnknown); calls != 1 || strings.Count(got.Error(), "the outcome is unknown") != 1 {
				t.Errorf("%s: %d calls, and %v", name, calls, got)
			}
		}, rebound.RetryIf(func(error) bool { return true }))
	}
}

func TestAnUnknownOutcomeKeepsItsCauseButIsNoRefusal(t *testing.T) {
	if rebound.Unknown(nil) != nil {
		t.Error("nil became an error")
	}
	wantIs(t, rebound.Unknown(errBoom), errBoom, rebound.ErrOutcomeUnknown)
	wantNot(t, rebound.Unknown(&rebound.RejectedError{Err: rebound.ErrOpen}), rebound.ErrRejected, rebound.ErrOpen)
	if !os.IsTimeout(rebound.Unknown(context.DeadlineExceeded)) || os.IsTimeout(rebound.Unknown(errBoom)) {
		t.Error("the mark changed what is a timeout")
	}
}

func TestAFallbackThatFailsKeepsTheOutcomeUnknown(t *testing.T) {
	other := errors.New("no cache")
	_, err := rebound.Do(t.Context(), nil, func(context.Context) (int, error) { return 0, rebound.Unknown(errBoom) },
		rebound.Fallback(func(context.Context, error) (int, error) { return 0, other }))
	wantIs(t, err, other, rebound.ErrOutcomeUnknown)
}

func TestANilPointerThatIsAnErrorIsRetriedLikeAnyOther(t *testing.T) {
	inBubble(t, "RETRY(2)", func(t *testing.T, r *rig) {
		wantGaveUp(t, r.run(failWith((*rebound.ParseError)(nil))), 2, rebound.ReasonAttempts)
	})
}
