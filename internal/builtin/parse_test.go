package builtin_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/builtin/randomline"
	"github.com/rebound-go/rebound/internal/spec"
)

func TestLinesPrintInOneSpelling(t *testing.T) {
	for line, want := range map[string]string{
		"timeout(3S)>retry( 3 )\r\n\t>circuit_breaker(50)":                                   "TIMEOUT(3s) > RETRY(3) > CB(50%)",
		"limit(30 / Minute) > LIMIT(1/day, algorithm:SLIDING) > LIMIT(5/PT10S) > HEDGE(P95)": "LIMIT(30/min) > LIMIT(1/24h, algorithm:sliding) > LIMIT(5/10s) > HEDGE(p95)",
		"DEADLINE(1d) > TIMEOUT(1.5D) > DEADLINE(1d 12h) > LIMIT(9/d) > LIMIT(9/7d)":         "DEADLINE(24h) > TIMEOUT(36h) > DEADLINE(36h) > LIMIT(9/24h) > LIMIT(9/168h)",
		"RETRY() > CB":                                      "RETRY > CB",
		"RETRY (MAXATTEMPTS : Forever)\u00a0":               "RETRY(forever)",
		"RETRY(jitter:0.2, backoff:2.0, maxAttempts:04)":    "RETRY(4, backoff:2, jitter:20%)",
		"RETRY(initialDelay:PT0.5S, maxDelay:2min)":         "RETRY(waitDuration:500ms, maxWait:2m)",
		"RETRY(waitDuration:1 m 30 s, maxWait:P1DT1H)":      "RETRY(waitDuration:1m30s, maxWait:25h)",
		"RETRY(waitDuration:0s, retries:0, jitter:none)":    "RETRY(retries:0, waitDuration:0s, jitter:0)",
		"RETRY(waitDuration:0, resetAfter:1h0m5s)":          "RETRY(waitDuration:0s, resetAfter:1h5s)",
		"RETRY(waitDuration:10µs, maxWait:10m0s)":           "RETRY(waitDuration:10us, maxWait:10m)",
		"RETRY(backoff:Exponential)":                        "RETRY(backoff:2)",
		"RETRY(multiplier:1.5)":                             "RETRY(backoff:1.5)",
		"RETRY(multiplier:3, backoff:exponential)":          "RETRY(backoff:3)",
		"RETRY(backoff:exponential, multiplier:3)":          "RETRY(backoff:3)",
		"RETRY(status:5XX | 503|429|429, methods:post)":     "RETRY(status:429|503|5xx, methods:POST)",
		"RETRY(status:none, exit:124|7, codes:unavailable)": "RETRY(status:none, exit:7|124, codes:UNAVAILABLE)",
		"RETRY(budget:.1, jitter:12.5 %)":                   "RETRY(jitter:12.5%, budget:10%)",
		"CB(0.5%, window:PT1M) > CB(100, window:20)":        "CB(0.5%, window:1m) > CB(100%, window:20)",
	} {
		if p, err := builtin.Parse(line); err != nil || p.String() != want {
			t.Errorf("%q gives %q, %v; want %q", line, p, err, want)
		}
	}
	for _, name := range builtin.PresetNames() {
		preset, _ := builtin.Preset(name)
		if p, err := builtin.Parse(preset.String()); err != nil || !slices.EqualFunc(p, preset, (*spec.Step).Equal) {
			t.Errorf("%s gives %q, %v", name, p, err)
		}
	}
}

// In each line, ^ marks the place that the error must name.
func TestMistakesAreNamedWithTheirPlace(t *testing.T) {
	for marked, want := range map[string]string{
		"^":                                      "expected a step",
		"RETRY(3) >^":                            "expected a step",
		"RETRY(3) ^CB":                           `expected ">"`,
		"RETRY ^3":                               `expected ">"`,
		"RETRY(3) ^-> CB":                        `expected ">"`,
		"RETRY(3^":                               `")" to close RETRY`,
		"RETRY(3 ^> CB(50%)":                     `")" to close RETRY`,
		"RETRY(3,^)":                             "expected an argument",
		"^RETYR(3)":                              "did you mean RETRY?",
		"^CircuitBreaker":                        "did you mean CIRCUIT_BREAKER?",
		"^standard":                              "preset",
		"LIMIT(^100)":                            "not a rate",
		"LIMIT(^0/s)":                            "from 1 to",
		"LIMIT(^0.5/s)":                          "write 1/2s",
		"LIMIT(^5/mins)":                         "period",
		"LIMIT(^5/0s)":                           "period",
		"LIMIT(5/s, algorithm:fixed, ^burst:9)":  "does not apply",
		"LIMIT(5/s, algorithm:^slidng)":          "did you mean sliding?",
		"BULKHEAD(5, ^maxWait:1s)":               "without a queue",
		"HEDGE(^p100)":                           "p1 to p99.9",
		"HEDGE(^95)":                             "no unit",
		"^TIMEOUT":                               "needs its duration",
		"RETRY(^maxAtempts:3)":                   "did you mean maxAttempts?",
		"RETRY(^max_wait:3s)":                    "did you mean maxWait?",
		"RETRY(^maxRetries:3)":                   "did you mean retries?",
		"RETRY(^delay:3s)":                       "did you mean waitDuration?",
		"RETRY(^timeout:3s)":                     "TIMEOUT(3s)",
		"CB(^colour:red)":                        "use failureRate, minCalls",
		"RETRY(maxAttempts^=3)":                  `write ":"`,
		"RETRY(maxAttempts:3 ^jitter:full)":      `expected ","`,
		"RETRY(3, ^1s)":                          "only the first",
		"RETRY(status:502, ^503)":                `joined by "|"`,
		"RETRY(3, jitter^)":                      "has no value",
		"RETRY(3, ^maxAttempts:3)":               "given twice",
		"RETRY(maxWait:1s, ^maxDelay:1s)":        "given twice",
		"RETRY(3, ^retries:2)":                   "keep one",
		"RETRY(^0)":                              "from 1 to",
		"RETRY(^2.5)":                            "whole number",
		"RETRY(^1 0)":                            "not a whole number",
		"RETRY(^-1)":                             "negative",
		"RETRY(^99999999999999999999999)":        "from 1 to 1000000",
		"RETRY(^forevr)":                         "did you mean forever?",
		"TIMEOUT(^600)":                          "no unit; write 600ms or 600s",
		"TIMEOUT(^0)":                            "longer than 0",
		"TIMEOUT(^3 seconds)":                    "not a duration",
		"TIMEOUT(^5mins)":                        "not a duration",
		"TIMEOUT(^P1M)":                          "ISO 8601",
		"TIMEOUT(^PT)":                           "ISO 8601",
		"TIMEOUT(^P999999999999D)":               "365 days",
		"TIMEOUT(^9000h)":                        "365 days",
		"CB(^0.5)":                               "write 50% or 0.5%",
		"CB(^1)":                                 "write 100% or 1%",
		"CB(^101%)":                              "at most 100%",
		"CB(^0)":                                 "above 0%",
		"CB(window:^2000000000)":                 "from 1 to",
		"CB(minCalls:20, ^window:10)":            "could never open",
		"CB(wait:5s, ^maxWait:1s)":               "shorter than wait",
		"RETRY(jitter:^250)":                     "250ms",
		"RETRY(jitter:^20)":                      "20% or 20ms",
		"RETRY(jitter:^ful)":                     "did you mean full?",
		"RETRY(budget:^10)":                      "write 10%",
		"RETRY(^reserve:5)":                      "without a budget",
		"RETRY(backoff:^0.5)":                    "from 1 to 1000",
		"RETRY(backoff:^NaN)":                    "is not a factor",
		"RETRY(^backoff:2, jitter:decorrelated)": "contradicts",
		"RETRY(^multiplier:2,jitter:decorrelated)": "contradicts",
		"RETRY(backoff:linear, ^multiplier:2)":     "keep one",
		"RETRY(^waitDuration:1m, backoff:2)":       "give a longer maxWait",
		"RETRY(waitDuration:5s, ^maxWait:1s)":      "shorter than waitDuration",
		"RETRY(status:^502|200)":                   `"200", which is not a status`,
		"RETRY(status:^502|none)":                  "stand alone",
		"RETRY(status:^502|)":                      "not a status",
		"RETRY(methods:^PSOT)":                     "did you mean POST?",
		"RETRY(exit:^0)":                           "from 1 to 255",
		"RETRY(codes:^CANCELED)":                   "did you mean CANCELLED?",
		strings.Repeat("CB>", 32) + "^CB":          "32 steps",
		strings.Repeat(" ", 4096) + "^CB":          "4096 bytes",
	} {
		_, err := builtin.Parse(strings.Replace(marked, "^", "", 1))
		if err == nil || err.At != strings.Index(marked, "^") || !strings.Contains(err.Message, want) {
			t.Errorf("%.60q: %+v, want mention of %s", marked, err, want)
		}
	}
}

func TestEveryDefaultAndExampleIsValid(t *testing.T) {
	for _, kind := range builtin.Kinds() {
		for _, key := range kind.Keys {
			example, err := key.Parse(key.Example)
			if err != nil || reflect.DeepEqual(example, key.Default) {
				t.Errorf("%s's %s has the example %v: %v", kind, key.Name, example, err)
			}
			if text := key.Default.String(); text != "" {
				if parsed, err := key.Parse(text); err != nil || !reflect.DeepEqual(parsed, key.Default) {
					t.Errorf("%s's %s has the default %+v, which reads back as %+v: %v", kind, key.Name, key.Default, parsed, err)
				}
			}
		}
	}
}

func TestTheShortestAttemptLimitApplies(t *testing.T) {
	for line, want := range map[string][2]time.Duration{
		"DEADLINE(1s)":                                  {0, 0},
		"TIMEOUT(3s) > CB(timeout:2s)":                  {2 * time.Second, 2 * time.Second},
		"TIMEOUT(3s, idle:1m) > CB(timeout:2s)":         {2 * time.Second, time.Minute},
		"TIMEOUT(3s, idle:none)":                        {3 * time.Second, 0},
		"TIMEOUT(3s, idle:1m) > TIMEOUT(4s, idle:none)": {3 * time.Second, time.Minute},
	} {
		p, _ := builtin.Parse(line)
		if timeout, idle := p.AttemptLimits(); [2]time.Duration{timeout, idle} != want {
			t.Errorf("%s: %v and %v, want %v", line, timeout, idle, want)
		}
	}
}

func checkRoundTrip(t *testing.T, line string) {
	t.Helper()
	first, err := builtin.Parse(line)
	if err != nil {
		if err.At < 0 || err.At > len(line) || err.Message == "" {
			t.Fatalf("%q: %+v", line, err)
		}
		return
	}
	second, err := builtin.Parse(first.String())
	if err != nil || second.String() != first.String() {
		t.Fatalf("%q prints as %q, which gives %q, %v", line, first, second, err)
	}
	for i := range first {
		a, b := *first[i], *second[i]
		if a.At, a.Args, b.At, b.Args = 0, nil, 0, nil; !reflect.DeepEqual(a, b) {
			t.Fatalf("%q: %+v became %+v", line, a, b)
		}
	}
}

func TestStringAndParseRoundTrip(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for range 2000 {
		checkRoundTrip(t, randomline.Line(rng))
	}
}

func FuzzParse(f *testing.F) {
	rng := rand.New(rand.NewPCG(4, 4))
	for range 30 {
		f.Add(randomline.Line(rng))
	}
	f.Fuzz(checkRoundTrip)
}

// FuzzDurationsAndRates checks that a value prints as text that reads back the same, and
// that a duration which Go also reads means what it does in Go.
func FuzzDurationsAndRates(f *testing.F) {
	for _, text := range []string{"1m30s", "2min", "1.5 h", "PT0.5S", "P1DT2H", "0", "5/10s", "30/min", "1/PT1S", "1µs"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, key := range []*spec.Key{builtin.Retry.Key("waitDuration"), builtin.Limit.Key("rate")} {
			v, err := key.Parse(text)
			if err != nil {
				continue
			}
			again, err := key.Parse(v.String())
			if err != nil || again.Duration != v.Duration || again.Count != v.Count || v.Duration < 0 || v.Duration > spec.MaxDuration {
				t.Errorf("%q is %+v, and then %+v, %v", text, v, again, err)
			}
			if inGo, err := time.ParseDuration(text); err == nil && inGo != v.Duration {
				t.Errorf("%q is %v, and in Go %v", text, v.Duration, inGo)
			}
		}
	})
}

func TestAHintIsRightOrAbsent(t *testing.T) {
	for line, want := range map[string]string{
		"RETRY(maxBackoff:5s)":       "did you mean maxWait?",
		"RETRY(initial_interval:5s)": "did you mean waitDuration?",
		"RETRY(backoffMultiplier:2)": "did you mean multiplier?",
		"RETRY(retryOn:5xx)":         "list HTTP statuses in status",
		"RETRY(attempts:3)":          "retries if it leaves out the first attempt, as Istio's does",
		"RETRY(perTryTimeout:1s)":    "TIMEOUT(3s)",
		"RETRY(maxElapsedTime:1s)":   "DEADLINE(3s)",
		"RETRY(maxAtempt:3)":         "did you mean maxAttempts?",
		"RETRY(bugdet:10%)":          "did you mean budget?",
		"RETRY(state:on)":            "; use maxAttempts,",
		"RETRY(max:3)":               "; use maxAttempts,",
		"CB(state:open)":             "; use failureRate,",
		"CB(slidingWindowSize:10)":   "did you mean window?",
		"CB(slidingWindowType:x)":    "window:30s for time",
		"FALLBACK(x)":                "rebound.Fallback",
		"RATE_LIMITER(5/s)":          "did you mean LIMIT?",
		"CACHE(1m)":                  "; use DEADLINE,",
		"DEADLINE(366d)":             "365 days",
		"DEADLINE(365d1s)":           "365 days",
		"DEADLINE(1d-1h)":            "not a duration",
		"DEADLINE(1d2d)":             "not a duration",
	} {
		if _, err := builtin.Parse(line); err == nil || !strings.Contains(err.Message, want) {
			t.Errorf("%s: %v, want mention of %s", line, err, want)
		}
	}
}
