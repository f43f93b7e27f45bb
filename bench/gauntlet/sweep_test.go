package gauntlet

import (
	"fmt"
	"testing"
	"time"
)

// A breaker's waits end at fixed times, so how soon calls flow again depends on just when the trouble ends.
func TestCallsFlowAgainAfterTroubleOfAnyLength(t *testing.T) {
	step, gaps := 550*ms, []time.Duration{25 * ms, 500 * ms}
	if *full {
		step, gaps = 50*ms, []time.Duration{10 * ms, 100 * ms, 500 * ms}
	}
	for _, p := range []*policy{headline, clientLine, guard} {
		for name, f := range map[string]fate{"down": failed, "hung": hung} {
			for _, gap := range gaps {
				t.Run(fmt.Sprint(p.name, "/", name, "/every ", gap), func(t *testing.T) {
					t.Parallel()
					for length := 50 * ms; length <= 5*time.Second; length += step {
						s := outage("", f, length, gap)
						s.patience = 10 * time.Second
						if res := run(t, &s, viaDo, none).against(t, p); res.miss != "" {
							t.Errorf("after %v, it %s", length, res.miss)
						}
					}
				})
			}
		}
	}
}
