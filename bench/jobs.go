package bench

import (
	"context"
	"testing"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"

	"github.com/rebound-go/rebound"
)

func pollRow() Row {
	p := rebound.MustParse("RETRY(5, waitDuration:0s)")
	isReady := func(polls int) bool { return polls%3 == 0 }
	executor := failsafe.With(retrypolicy.NewBuilder[int]().WithMaxAttempts(5).HandleIf(func(polls int, _ error) bool { return !isReady(polls) }).Build())
	polling := func(poll func(calls *int)) func(*testing.B) {
		return func(b *testing.B) {
			calls := 0
			for range b.N {
				poll(&calls)
			}
			expect(b, calls, 3)
		}
	}
	return Row{Name: "Polling, ready at the third", Targets: []Target{{Peer: Fastest, Ratio: 1}}, Contenders: []Contender{
		{"rebound", polling(func(calls *int) {
			_, _ = rebound.Do(background, p, func(context.Context) (int, error) { *calls++; return *calls, nil }, rebound.Until(isReady))
		})},
		{"failsafe-go", polling(func(calls *int) {
			_, _ = executor.Get(func() (int, error) { *calls++; return *calls, nil })
		})},
	}}
}
