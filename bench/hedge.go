package bench

import (
	"context"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/hedgepolicy"
	"github.com/failsafe-go/failsafe-go/timeout"

	"github.com/rebound-go/rebound"
)

func hedgeRows() []Row {
	hedge := hedgepolicy.NewWithDelay[int](time.Second)
	return []Row{
		{Name: "HEDGE, none needed", Targets: []Target{{"failsafe", 2}}, Contenders: hedgers("HEDGE(1s)", hedge),
			Bare: []Contender{{"a goroutine under a context", handOver}}},
		{Name: "TIMEOUT > HEDGE, none needed", Targets: []Target{{"failsafe", 1}}, Contenders: hedgers("TIMEOUT(3s) > HEDGE(1s)", hedge, timeout.New[int](3*time.Second))},
	}
}

func hedgers(line string, policies ...failsafe.Policy[int]) []Contender {
	return []Contender{
		{"rebound", func(b *testing.B) {
			p, calls := rebound.MustParse(line), 0
			b.ResetTimer()
			for range b.N {
				_, _ = rebound.DoConcurrent(background, p, func(context.Context) (int, error) { return 0, flaky(&calls, 1) })
			}
			expect(b, calls, 1)
		}},
		{"failsafe", func(b *testing.B) {
			executor, calls := failsafe.With(policies...), 0
			for range b.N {
				_, _ = executor.Get(func() (int, error) { return 0, flaky(&calls, 1) })
			}
			expect(b, calls, 1)
		}},
	}
}

// handOver is the least that a hedge does, if it is to be able to cancel its first attempt and leave it behind.
func handOver(b *testing.B) {
	calls := 0
	for range b.N {
		ctx, cancel := context.WithCancel(background)
		done := make(chan error, 1)
		go func() { done <- flaky(&calls, 1) }()
		select {
		case <-done:
		case <-ctx.Done():
		}
		cancel()
	}
	expect(b, calls, 1)
}
