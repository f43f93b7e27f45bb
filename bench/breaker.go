package bench

import (
	"context"
	"testing"
	"time"

	eapache "github.com/eapache/go-resiliency/breaker"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/sony/gobreaker/v2"

	"github.com/rebound-go/rebound"
)

func breakerRows() []Row {
	return []Row{
		{Name: "CB, closed", Contenders: breakers(nil), Targets: []Target{{"gobreaker", 8}}},
		{Name: "CB, open", Contenders: breakers(errFlaky), Targets: []Target{{"gobreaker", 1}}},
		{Name: "CB, 5% failures, every core", Contenders: busyBreakers()},
	}
}

// primed is enough calls to open each breaker, or to fill its window.
const primed = 100

// breakers first give each breaker a run of calls with the given result.
func breakers(history error) []Contender {
	perOp := 1
	if history != nil {
		perOp = 0
	}
	return []Contender{
		{"rebound", func(b *testing.B) {
			p, calls := rebound.MustParse("CB(50%, wait:1h)"), 0
			for range primed {
				_ = p.Run(background, func(context.Context) error { return history })
			}
			b.ResetTimer()
			for range b.N {
				_ = p.Run(background, func(context.Context) error { return flaky(&calls, 1) })
			}
			expect(b, calls, perOp)
		}},
		{"eapache", func(b *testing.B) {
			cb, calls := eapache.New(5, 3, time.Hour), 0
			for range primed {
				_ = cb.Run(func() error { return history })
			}
			b.ResetTimer()
			for range b.N {
				_ = cb.Run(func() error { return flaky(&calls, 1) })
			}
			expect(b, calls, perOp)
		}},
		{"gobreaker", func(b *testing.B) {
			cb, calls := gobreaker.NewCircuitBreaker[int](gobreaker.Settings{Timeout: time.Hour}), 0
			for range primed {
				_, _ = cb.Execute(func() (int, error) { return 0, history })
			}
			b.ResetTimer()
			for range b.N {
				_, _ = cb.Execute(func() (int, error) { return 0, flaky(&calls, 1) })
			}
			expect(b, calls, perOp)
		}},
		{"failsafe", func(b *testing.B) {
			executor, calls := failsafe.With(failsafeBreaker()), 0
			for range primed {
				_ = executor.Run(func() error { return history })
			}
			b.ResetTimer()
			for range b.N {
				_ = executor.Run(func() error { return flaky(&calls, 1) })
			}
			expect(b, calls, perOp)
		}},
	}
}

func failsafeBreaker() failsafe.Policy[any] {
	return circuitbreaker.NewBuilder[any]().WithFailureThresholdRatio(50, 100).WithDelay(time.Hour).Build()
}

// busyBreakers share one breaker among as many goroutines as there are cores. It stays closed.
func busyBreakers() []Contender {
	contend := func(name string, build func() func(result error) error) Contender {
		return Contender{name, func(b *testing.B) {
			run := build()
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for n := 1; pb.Next(); n++ {
					var result error
					if n%20 == 0 {
						result = errFlaky
					}
					if run(result) != result { //nolint:errorlint // it is passed through
						b.Fatal("the breaker opened")
					}
				}
			})
		}}
	}
	return []Contender{
		contend("rebound", func() func(error) error {
			p := rebound.MustParse("CB(50%)")
			return func(result error) error { return p.Run(background, func(context.Context) error { return result }) }
		}),
		contend("gobreaker", func() func(error) error {
			cb := gobreaker.NewCircuitBreaker[int](gobreaker.Settings{})
			return func(result error) error {
				_, err := cb.Execute(func() (int, error) { return 0, result })
				return err
			}
		}),
		contend("failsafe", func() func(error) error {
			executor := failsafe.With(failsafeBreaker())
			return func(result error) error { return executor.Run(func() error { return result }) }
		}),
	}
}
