package bench

import (
	"context"
	"testing"
	"time"

	avast "github.com/avast/retry-go/v5"
	cenkalti "github.com/cenkalti/backoff/v5"
	"github.com/eapache/go-resiliency/retrier"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	sethvargo "github.com/sethvargo/go-retry"

	"github.com/rebound-go/rebound"
)

func retryRows() []Row {
	return []Row{
		{Name: "RETRY, first attempt succeeds", Contenders: retriers(1), Targets: []Target{{Fastest, 1 / 2.5}, {"failsafe", 25}}},
		{Name: "RETRY, two failures, no wait", Contenders: retriers(3), Targets: []Target{{Fastest, 1}, {"sethvargo", 8}}},
	}
}

// flaky counts a call, and fails all but the last of each group of attempts.
func flaky(calls *int, attempts int) error {
	if *calls++; attempts > 1 && *calls%3 != 0 {
		return errFlaky
	}
	return nil
}

// noTimer lets avast/retry-go skip its timer, as the others do for a zero wait.
type noTimer chan time.Time

func (t noTimer) After(time.Duration) <-chan time.Time { return t }

func retriers(attempts int) []Contender {
	return []Contender{
		{"rebound", underRebound("RETRY(3, waitDuration:0)", attempts)},
		{"eapache", func(b *testing.B) {
			r, calls := retrier.New(retrier.ConstantBackoff(2, 0), nil), 0
			for range b.N {
				_ = r.RunCtx(background, func(context.Context) error { return flaky(&calls, attempts) })
			}
			expect(b, calls, attempts)
		}},
		{"sethvargo", func(b *testing.B) {
			waits, calls := sethvargo.WithMaxRetries(2, func(uint64) (time.Duration, bool) { return 0, false }), 0
			retryable := sethvargo.RetryableError(errFlaky)
			for range b.N {
				_ = sethvargo.Do(background, waits, func(context.Context) error {
					if flaky(&calls, attempts) != nil {
						return retryable
					}
					return nil
				})
			}
			expect(b, calls, attempts)
		}},
		{"avast", func(b *testing.B) {
			timer := make(noTimer)
			close(timer)
			r, calls := avast.New(avast.Attempts(3), avast.Delay(0), avast.DelayType(avast.FixedDelay),
				avast.WithTimer(timer), avast.LastErrorOnly(true)), 0
			for range b.N {
				_ = r.Do(func() error { return flaky(&calls, attempts) })
			}
			expect(b, calls, attempts)
		}},
		{"cenkalti", func(b *testing.B) {
			opts, calls := []cenkalti.RetryOption{cenkalti.WithBackOff(&cenkalti.ZeroBackOff{}), cenkalti.WithMaxTries(3)}, 0
			for range b.N {
				_, _ = cenkalti.Retry(background, func() (int, error) { return 0, flaky(&calls, attempts) }, opts...)
			}
			expect(b, calls, attempts)
		}},
		{"failsafe", func(b *testing.B) { underFailsafe(b, attempts, failsafeRetry()) }},
	}
}

func failsafeRetry() failsafe.Policy[any] {
	return retrypolicy.NewBuilder[any]().WithMaxAttempts(3).Build()
}

func underRebound(line string, attempts int, opts ...rebound.Option) func(*testing.B) {
	return func(b *testing.B) {
		p, calls := rebound.MustParse(line, opts...), 0
		b.ResetTimer()
		for range b.N {
			_ = p.Run(background, func(context.Context) error { return flaky(&calls, attempts) })
		}
		expect(b, calls, attempts)
	}
}

func underFailsafe(b *testing.B, attempts int, policies ...failsafe.Policy[any]) {
	b.Helper()
	executor, calls := failsafe.With(policies...), 0
	for range b.N {
		_ = executor.Run(func() error { return flaky(&calls, attempts) })
	}
	expect(b, calls, attempts)
}
