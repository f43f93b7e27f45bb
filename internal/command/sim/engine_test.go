package sim

import (
	"slices"
	"testing"
)

func TestABreakerWaitsASecondAndThenLongerWhetherSharedOrNot(t *testing.T) {
	for _, policy := range []string{"CB(minCalls:1, window:1, wait:1s, maxWait:10s)", "CB(minCalls:1, window:1, wait:1s, maxWait:10s, shared:x)"} {
		var tried []int
		for _, s := range (setting{"50s", "10/s", "100/s", faultAt("down", 0, 40), policy}).run(1).Series[:46] {
			if s.Sent > 0 {
				tried = append(tried, s.T)
			}
		}
		if !slices.Equal(tried, []int{0, 1, 2, 4, 8, 16, 26, 36}) {
			t.Errorf("%s lets calls through at %v", policy, tried)
		}
	}
}

func TestABusyBreakerFindsARecoveryEarlyWhetherSharedOrNot(t *testing.T) {
	for _, policy := range []string{"CB(minCalls:1, window:1)", "CB(minCalls:1, window:1, shared:x)"} {
		series := (setting{"15s", "100/s", "1000/s", faultAt("down", 0, 9), policy}).run(1).Series
		if down, back := series[8].Sent, series[10].Sent; down > 4 || back < 70 {
			t.Errorf("%s sends %v calls in the outage's last second, and %v a second after it", policy, down, back)
		}
	}
}

func TestThrottlingOpensNoBreaker(t *testing.T) {
	for _, policy := range []string{"CB", "CB(shared:x)"} {
		if o := (setting{"30s", "50/s", "100/s, limit: 5/s", "", policy}).run(1); o.Attempts != o.Calls {
			t.Errorf("%s refused %d calls", policy, o.Calls-o.Attempts)
		}
	}
}

func TestRetriesThatSucceedDoNotUseUpTheBudget(t *testing.T) {
	o := setting{"100s", "50/s", "500/s, failureRate: 20%", "", "RETRY(4, waitDuration:10ms, budget:10%)"}.run(1)
	near(t, "successes", float64(o.Succeeded)/float64(o.Calls), 1-0.2*0.2*0.2*0.2, 0.005)
}

func TestAQueueRefusesCallsWhoseCallersWouldLeaveFirst(t *testing.T) {
	o := setting{"60s", "20/s, patience: 1s", "10/s", "", "BULKHEAD(1, queue:1000)"}.run(1)
	near(t, "successes", float64(o.Succeeded), 600, 0.05)
}
