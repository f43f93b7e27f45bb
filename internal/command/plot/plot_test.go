package plot

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rebound-go/rebound/internal/builtin"
)

type fields = map[string]string

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestBackoffHoldsItsSeedWhileOtherFieldsChange(t *testing.T) {
	b := must(Backoff(fields{"attempts": "5", "cap": "5s"})).Strategies
	if got := fmt.Sprint(b[0].DelaysMs, b[1].DelaysMs, b[2].DelaysMs, b[2].TotalMs); got != "[1000 1000 1000 1000] [1000 2000 3000 4000] [1000 2000 4000 5000] 12000" {
		t.Error(got)
	}
	longer, rerolled := must(Backoff(fields{"attempts": "9", "cap": "5s"})).Strategies, must(Backoff(fields{"attempts": "5", "cap": "5s", "seed": "2"})).Strategies
	for i, s := range b {
		total := s.Later
		for _, n := range s.Arrivals {
			total += n
		}
		jittered := i >= 3
		if !slices.Equal(s.DelaysMs, longer[i].DelaysMs[:4]) || slices.Equal(s.DelaysMs, rerolled[i].DelaysMs) == jittered ||
			total != 3000 || (slices.Max(s.Arrivals) < 300) != jittered {
			t.Errorf("%+v", s)
		}
	}
}

func TestTheDoubleBurstDoublesOnlyTheFixedWindow(t *testing.T) {
	for _, limit := range []int{1, 5, 37, 100} {
		for _, window := range []string{"1ms", "7ms", "1s", "1m", "24h"} {
			settings := fields{"limit": fmt.Sprint(limit), "window": window}
			maps.Copy(settings, must(DoubleBurst(settings)))
			a := must(Limit(settings)).Algorithms
			if a[2].MostInWindow != 2*limit || a[3].MostInWindow != limit || a[1].MostInWindow > limit || a[0].Delayed+a[2].Delayed > 0 {
				t.Errorf("%v: %d in a fixed window, %d in a sliding one", settings, a[2].MostInWindow, a[3].MostInWindow)
			}
		}
	}
}

func TestTrafficAtExactlyTheLimitIsAllAllowed(t *testing.T) {
	for limit := 1; limit <= 60; limit++ {
		for window, seconds := range map[string]float64{"1s": 1, "100ms": 0.1, "10s": 10} {
			for _, start := range []string{"0", "33.3"} {
				settings := fields{"limit": fmt.Sprint(limit), "window": window, "rate": Figure(float64(limit) / seconds), "burst": "0", "start": start}
				for _, a := range must(Limit(settings)).Algorithms {
					if a.Allowed != len(a.Requests) || a.Allowed < 3*limit || a.MostInWindow != limit {
						t.Errorf("%v: %s allowed %d of %d, and %d in a window", settings, a.Name, a.Allowed, len(a.Requests), a.MostInWindow)
					}
				}
				// After a full burst the token bucket earns each token just in time, and the leaky
				// one stays behind by whole turns.
				settings["burst"] = fmt.Sprint(limit)
				a := must(Limit(settings)).Algorithms
				if a[0].Allowed != len(a[0].Requests) || a[1].Throttled > 0 {
					t.Errorf("%v: the buckets throttled %d and %d", settings, a[0].Throttled, a[1].Throttled)
				}
				for _, r := range a[1].Requests {
					if turns := r.DelayMs * float64(limit) / seconds / 1000; r.Outcome == "delayed" && turns < 0.999 {
						t.Errorf("%v: %+v", settings, r)
					}
				}
			}
		}
	}
}

func TestEveryFieldRefusesWhatIsEmptyNegativeOrHuge(t *testing.T) {
	for _, value := range []string{"", "-1", "1e99", "99999999h", "NaN"} {
		for _, field := range slices.Concat(BackoffFields, LimitFields, FleetFields) {
			given := fields{field.Name: value}
			_, backoffErr := Backoff(given)
			_, limitErr := Limit(given)
			_, fleetErr := must(Limit(nil)).Fleet(given, nil)
			if got, _ := errors.AsType[FieldErrors](errors.Join(backoffErr, limitErr, fleetErr)); len(got) != 1 || got[field.Name] == "" {
				t.Errorf("%v: %v", given, got)
			}
		}
	}
}

func TestFleet(t *testing.T) {
	for line, want := range map[string]string{ // four clients at 0.5/s each, against 5/s
		"RETRY(2)":                           "Yes. They send 2/s against a limit of 5/s. When every attempt fails, the load is 4/s. Up to 5 clients",
		"RETRY(3)":                           "Only while all is well. They send 2/s against a limit of 5/s. When every attempt fails, the load is 6/s",
		"RETRY(9, budget:10%)":               "the load is 2.4/s",
		"RETRY(forever)":                     "has no bound",
		"RETRY(forever) > RETRY(1)":          "has no bound",
		"RETRY(9) > LIMIT(1/s, shadow:true)": "the load is 18/s",
		"RETRY(9) > LIMIT(1/s)":              "the load is 4/s",
		"DEADLINE(1500ms) > RETRY(forever)":  "the load is 4/s",
	} {
		steps, _ := builtin.Parse(line)
		if got := must(must(Limit(nil)).Fleet(nil, steps)).Verdict; !strings.Contains(got, want) {
			t.Errorf("%s: %s", line, got)
		}
	}
}
