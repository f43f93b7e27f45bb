package bench

import (
	"context"
	"strconv"
	"testing"
	"time"

	eapache "github.com/eapache/go-resiliency/breaker"
	"github.com/eapache/go-resiliency/retrier"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/timeout"

	"github.com/rebound-go/rebound"
)

func composedRows() []Row {
	return []Row{
		{Name: "RETRY > CB", Targets: []Target{{"failsafe", 15}}, Contenders: []Contender{
			{"rebound", underRebound("RETRY(3) > CB(50%)", 1)},
			{"failsafe", func(b *testing.B) { underFailsafe(b, 1, failsafeRetry(), failsafeBreaker()) }},
		}},
		{Name: "RETRY > CB, under a key", Targets: []Target{{"failsafe", 6}}, Contenders: []Contender{
			{"rebound", keyed(1)},
			{"failsafe", func(b *testing.B) { underFailsafe(b, 1, failsafeRetry(), failsafeBreaker()) }}, // it has no keys
		}},
		{Name: "RETRY > CB, under 10,000 keys", Targets: []Target{{"failsafe", 1}}, Contenders: []Contender{
			{"rebound", keyed(10_000)},
			{"failsafe", func(b *testing.B) { underFailsafe(b, 1, failsafeRetry(), failsafeBreaker()) }},
		}},
		{Name: "TIMEOUT > RETRY > CB", Contenders: composed(false), Targets: []Target{{Fastest, 4}, {"failsafe", 10}}},
		{Name: "TIMEOUT > RETRY > CB, Done called", Contenders: composed(true), Targets: []Target{{Fastest, 1 / 1.25}, {"failsafe", 1.8}}},
	}
}

func composed(waited bool) []Contender {
	work := func(ctx context.Context, calls *int) error {
		if waited {
			_ = ctx.Done()
		}
		return flaky(calls, 1)
	}
	return []Contender{
		{"rebound", func(b *testing.B) {
			p, calls := rebound.MustParse("TIMEOUT(3s) > RETRY(3) > CB(50%)"), 0
			b.ResetTimer()
			for range b.N {
				_ = p.Run(background, func(ctx context.Context) error { return work(ctx, &calls) })
			}
			expect(b, calls, 1)
		}},
		{"eapache", func(b *testing.B) {
			r, cb, calls := retrier.New(retrier.ConstantBackoff(2, time.Second), nil), eapache.New(5, 3, time.Hour), 0
			for range b.N {
				_ = r.RunCtx(background, func(ctx context.Context) error {
					return cb.Run(func() error {
						ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
						defer cancel()
						return work(ctx, &calls)
					})
				})
			}
			expect(b, calls, 1)
		}},
		{"failsafe", func(b *testing.B) {
			executor, calls := failsafe.With(failsafeRetry(), failsafeBreaker(), timeout.New[any](3*time.Second)), 0
			for range b.N {
				_ = executor.RunWithExecution(func(e failsafe.Execution[any]) error { return work(e.Context(), &calls) })
			}
			expect(b, calls, 1)
		}},
	}
}

// keyed takes turns among a number of keys, and asks for one with each call. Inlining it would keep the compiler from inlining For in its closure.
//
//go:noinline
func keyed(count int) func(*testing.B) {
	return func(b *testing.B) {
		p, calls, keys := rebound.MustParse("RETRY(3) > CB(50%)"), 0, make([]string, count)
		for i := range keys {
			keys[i] = "tenant-" + strconv.Itoa(i)
			_ = p.For(keys[i]).Run(background, context.Context.Err)
		}
		b.ResetTimer()
		for i := range b.N {
			_ = p.For(keys[i%count]).Run(background, func(context.Context) error { return flaky(&calls, 1) })
		}
		expect(b, calls, 1)
	}
}
