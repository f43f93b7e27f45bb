package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/retry"
)

func ExampleRetry() {
	ctx := context.Background()
	connect := func(ctx context.Context) (any, error) {
		if rebound.Attempt(ctx) < 3 {
			return nil, io.EOF
		}
		return "connected", nil
	}
	conn, err := retry.Do(ctx, connect, retry.OptMaxAttempts(4), retry.OptExponentialBackoff(time.Millisecond))
	fmt.Println(conn, err)
	// Output: connected <nil>
}

func TestWhenAttemptsAreMade(t *testing.T) {
	const day = 24 * 3600
	with := func(opts ...retry.Option) func(context.Context, retry.Action) (any, error) {
		return func(ctx context.Context, a retry.Action) (any, error) { return retry.Retry(ctx, a, opts...) }
	}
	byIndex := func(_ context.Context, n uint) time.Duration { return time.Duration(n) * time.Second }
	for name, c := range map[string]struct {
		run  func(context.Context, retry.Action) (any, error)
		err  error
		want []float64
	}{
		"defaults":         {with(), io.EOF, []float64{0, 1, 2, 3, 4}},
		"zero options":     {retry.Options{}.Retry, io.EOF, []float64{0, 1, 2, 3, 4}},
		"zero and nil":     {with(retry.OptMaxAttempts(0), retry.OptDelayProvider(nil)), io.EOF, []float64{0, 1, 2, 3, 4}},
		"no cap":           {with(retry.OptMaxAttempts(3), retry.OptExponentialBackoff(24*time.Hour)), io.EOF, []float64{0, day, 3 * day}},
		"first retry is 0": {with(retry.OptMaxAttempts(3), retry.OptDelayProvider(byIndex)), io.EOF, []float64{0, 0, 1}},
		"no wait":          {with(retry.OptMaxAttempts(2), retry.OptConstantDelay(-1)), io.EOF, []float64{0, 0}},
		"refused":          {with(retry.OptShouldRetryProvider(func(error) bool { return false })), io.EOF, []float64{0}},
		"permanent":        {with(retry.OptMaxAttempts(math.MaxUint)), rebound.Permanent(io.EOF), []float64{0}},
		"asked to wait":    {with(retry.OptMaxAttempts(2)), rebound.RetryAfter(io.EOF, 24*time.Hour), []float64{0, day}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var at []float64
			began := time.Now()
			value, err := c.run(t.Context(), func(context.Context) (any, error) {
				at = append(at, time.Since(began).Seconds())
				return len(at), c.err
			})
			_, gaveUp := errors.AsType[*rebound.ExhaustedError](err)
			if !slices.Equal(at, c.want) || value != len(at) || !errors.Is(err, io.EOF) || gaveUp != (len(at) > 1) {
				t.Errorf("%s: %v, %v after attempts at %v", name, value, err, at)
			}
		})
	}
}

func TestCancellingEndsTheLongestWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		_, err := retry.Retry(ctx, func(context.Context) (any, error) { return 1, io.EOF }, retry.OptConstantDelay(math.MaxInt64))
		if !errors.Is(err, io.EOF) || !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
}

func TestExponentialBackoffNeverOverflows(t *testing.T) {
	for n, want := range map[uint]time.Duration{
		0: time.Second, 33: time.Second << 33, 34: math.MaxInt64, 64: math.MaxInt64, math.MaxUint: math.MaxInt64,
	} {
		if got := retry.ExponentialBackoff(time.Second)(t.Context(), n); got != want {
			t.Errorf("retry %d: %v", n, got)
		}
	}
}

func TestDoKeepsTheValuesTypeAndObeysTheMarks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		n, err := retry.Do(t.Context(), func(ctx context.Context) (int, error) {
			if rebound.Attempt(ctx) == 1 {
				return 1, rebound.RetryAfter(io.EOF, time.Minute)
			}
			return 2, rebound.Unknown(io.EOF)
		})
		if n != 2 || !errors.Is(err, rebound.ErrOutcomeUnknown) || time.Since(began) != time.Minute {
			t.Errorf("%d, %v after %v", n, err, time.Since(began))
		}
	})
}
