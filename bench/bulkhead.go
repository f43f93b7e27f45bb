package bench

import (
	"testing"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/adaptivelimiter"
	"github.com/failsafe-go/failsafe-go/bulkhead"
)

func bulkheadRows() []Row {
	fixed := Row{Name: "BULKHEAD(10), admitted", Targets: []Target{{"failsafe", 8}}, Contenders: []Contender{
		{"rebound", underRebound("BULKHEAD(10)", 1)},
		{"failsafe", func(b *testing.B) { underFailsafe(b, 1, bulkhead.New[any](10)) }},
	}}
	return []Row{fixed, {Name: "BULKHEAD(auto), admitted", Targets: []Target{{"failsafe", 3}}, Contenders: []Contender{
		{"rebound", underRebound("BULKHEAD(auto)", 1)},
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
