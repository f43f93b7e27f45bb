package bench

import (
	"context"
	"testing"
	"time"

	eapache "github.com/eapache/go-resiliency/breaker"
	"github.com/eapache/go-resiliency/retrier"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/failsafe-go/failsafe-go/timeout"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundadmin"
)

func composedRows() []Row {
	return []Row{
		{Name: "RETRY > CB", Targets: []Target{{"failsafe", 15}}, Contenders: []Contender{
			{"rebound", underRebound("RETRY(3) > CB(50%)", 1)},
			{"failsafe", func(b *testing.B) { underFailsafe(b, 1, failsafeRetry(), failsafeBreaker()) }},
		}},
		{Name: "RETRY > CB, with an observer", Targets: []Target{{Peer: "failsafe"}}, Contenders: observed()},
		{Name: "RETRY > CB, counted by the admin", Targets: []Target{{Peer: "failsafe"}}, Contenders: []Contender{
			{"rebound", underRebound("RETRY(3) > CB(50%)", 1, reboundadmin.New().Option())}, observed()[1],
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

// observed counts each attempt and each call.
func observed() []Contender {
	return []Contender{
		{"rebound", func(b *testing.B) {
			events := 0
			underRebound("RETRY(3) > CB(50%)", 1, rebound.WithObserver(func(context.Context, rebound.Event) { events++ }))(b)
			expect(b, events, 2)
		}},
		{"failsafe", func(b *testing.B) {
			calls, events := 0, 0
			retry := retrypolicy.NewBuilder[any]().WithMaxAttempts(3).OnSuccess(func(failsafe.ExecutionEvent[any]) { events++ }).Build()
			executor := failsafe.With(retry, failsafeBreaker()).OnDone(func(failsafe.ExecutionDoneEvent[any]) { events++ })
			for range b.N {
				_ = executor.Run(func() error { return flaky(&calls, 1) })
			}
			expect(b, events, 2)
		}},
	}
}
