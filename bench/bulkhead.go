package bench

import (
	"context"
	"testing"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"

	"github.com/rebound-go/rebound"
)

func bulkheadRows() []Row {
	return []Row{{Name: "BULKHEAD(auto), admitted", Targets: []Target{{"failsafe", 3}, {Peer: "failsafe's permits"}}, Contenders: []Contender{
		{"rebound", func(b *testing.B) {
			p, calls := rebound.MustParse("BULKHEAD(auto)"), 0
			b.ResetTimer()
			for range b.N {
				_ = p.Run(background, func(context.Context) error { return flaky(&calls, 1) })
			}
			expect(b, calls, 1)
		}},
		{"failsafe", func(b *testing.B) {
			executor, calls := failsafe.With[any](adaptivelimiter.NewWithDefaults[any]()), 0
			b.ResetTimer()
			for range b.N {
				_ = executor.Run(func() error { return flaky(&calls, 1) })
			}
			expect(b, calls, 1)
		}},
		{"failsafe's permits", func(b *testing.B) {
			limiter, calls := adaptivelimiter.NewWithDefaults[any](), 0
			b.ResetTimer()
			for range b.N {
				if permit, ok := limiter.TryAcquirePermit(); ok {
					_ = flaky(&calls, 1)
					permit.Record()
				}
			}
			expect(b, calls, 1)
		}},
	}}}
}
