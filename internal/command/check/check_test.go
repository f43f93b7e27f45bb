package check_test

import (
	"strings"
	"testing"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/check"
)

// In each line, ^ marks the place of the first finding.
func TestFindings(t *testing.T) {
	covered := map[string]bool{}
	for marked, want := range map[string]string{
		builtin.Default().String(): "",
		"DEADLINE(30s) > TIMEOUT(3s) > RETRY(3, jitter:20%, methods:PUT) > CB(slowCall:1s)": "",
		"RETRY(1, status:404, methods:POST) > RETRY(3, waitDuration:0)":                     "",
		"RETRY(9, jitter:1%) > DEADLINE(1s)":                                                "",
		"DEADLINE(7001ms) > RETRY(4, backoff:2, jitter:1%)":                                 "",
		"DEADLINE(7s) > RETRY(^4, backoff:2, jitter:1%)":                                    "unreachable-attempts",
		"DEADLINE(1s) > RETRY(forever, ^waitDuration:2s, jitter:1%)":                        "unreachable-attempts",
		"DEADLINE(1s) > TIMEOUT(^2s)":                                                       "timeout-exceeds-deadline",
		"CB(^timeout:2s) > DEADLINE(1s)":                                                    "timeout-exceeds-deadline",
		"DEADLINE(3s) > TIMEOUT(3s) > ^RETRY(2, jitter:full)":                               "no-time-to-retry",
		"^RETRY(3)": "no-jitter",
		"RETRY(jitter:full) > CB > ^RETRY(jitter:full)":                               "nested-retries",
		"RETRY(^forever, jitter:full)":                                                "forever-without-bound",
		"RETRY(^forever, waitDuration:0) > DEADLINE(1s)":                              "forever-without-bound forever-without-wait",
		"RETRY(^waitDuration:0, backoff:2)":                                           "backoff-never-grows",
		"RETRY(^maxWait:1s, backoff:2, jitter:full)":                                  "backoff-never-grows",
		"CB(minCalls:20, ^window:10)":                                                 "breaker-never-opens",
		"RETRY(3, ^retries:2)":                                                        "contradictory-keys",
		"RETRY(jitter:full) > CB(window:10s) > HEDGE(p95) > LIMIT(9/s) > BULKHEAD(5)": "",
		"^LIMIT(9/s) > RETRY(jitter:full)":                                            "limit-outside-retry",
		"^LIMIT(9/s) > HEDGE(1s)":                                                     "limit-outside-retry",
		"^BULKHEAD(5) > RETRY(jitter:full)":                                           "bulkhead-outside-retry",
		"CB(^minCalls:20, window:5s) > LIMIT(1/s)":                                    "breaker-never-opens",
		"TIMEOUT(1s) > HEDGE(^2s)":                                                    "hedge-never-starts",
		"HEDGE(1s, ^methods:PUT)":                                                     "hedges-writes",
		"RETRY(jitter:full, ^resetAfter:1s)":                                          "forever-without-bound",
		"DEADLINE(1s) > CB(^slowCall:2s)":                                             "slow-call-unreachable",
		"^LIMIT(9/s) > BULKHEAD(5, queue:9)":                                          "limit-outside-queue",
		"RETRY(jitter:full) > ^FAULT(5%)":                                             "injects-faults",
		"^FAULT(5%, delay:1s)":                                                        "injects-faults",
		"FAULT(0%) > CB(force:none, shadow:false)":                                    "",
		"CB(^force:open)":                                                             "breaker-forced",
		"CB(^force:closed)":                                                           "breaker-forced",
		"CB(force:open, ^shadow:true)":                                                "shadowed",
		"LIMIT(9/s, ^shadow:true) > BULKHEAD(5, queue:9)":                             "shadowed",
		"LIMIT(9/s) > BULKHEAD(5, queue:9, ^shadow:true)":                             "shadowed",
		"LIMIT(9/s, ^shadow:true) > BULKHEAD(5, shadow:true) > RETRY(jitter:full)":    "shadowed shadowed",
		"CB(minCalls:20, window:5s) > LIMIT(1/s, ^shadow:true)":                       "shadowed",
		"CB(minCalls:20, window:5s, ^shadow:true) > LIMIT(1/s)":                       "shadowed",
		"TIMEOUT(1s) > HEDGE(^2s) > LIMIT(1/s, shadow:true)":                          "hedge-never-starts shadowed",
		"server: TIMEOUT(1s) > ^RETRY(jitter:full)":                                   "cannot-guard-server",
		"server: ^HEDGE(1s) > LIMIT(auto)":                                            "cannot-guard-server cannot-guard-server",
		"server: BULKHEAD(4) > LIMIT(1/s, ^maxWait:5s)":                               "limit-inside-bulkhead",
		"server: BULKHEAD(4) > LIMIT(1/s)":                                            "",
		"server: BULKHEAD(4) > LIMIT(1/s, maxWait:0)":                                 "",
		"server: LIMIT(1/s, maxWait:5s) > BULKHEAD(auto)":                             "",
		"BULKHEAD(4) > LIMIT(1/s, maxWait:5s)":                                        "",
		"^RETYR":                                                                      "invalid",
		"RETRY(jitter:full, ^status:400)":                                             "retries-client-error",
		"RETRY(jitter:full, ^status:401|503)":                                         "retries-client-error",
		"RETRY(jitter:full, ^status:404)":                                             "retries-client-error",
		"RETRY(jitter:full, ^status:4xx)":                                             "retries-client-error",
		"RETRY(jitter:full, ^methods:PUT|POST)":                                       "repeats-writes",
		"TIMEOUT(1s) > CB(^slowCall:2s)":                                              "slow-call-unreachable",
	} {
		marked, server := strings.CutPrefix(marked, "server: ")
		steps, invalid := builtin.Parse(strings.Replace(marked, "^", "", 1))
		findings := check.Policy(steps)
		if server {
			findings = check.Guard(steps)
		}
		if invalid != nil {
			findings = append(findings, check.Unreadable(invalid.Message, invalid.Conflict, invalid.At))
		}
		var codes []string
		for _, f := range findings {
			if codes, covered[f.Code] = append(codes, f.Code), true; f.Reason == "" || f.Fix == "" {
				t.Errorf("%s: %+v", marked, f)
			}
		}
		if strings.Join(codes, " ") != want || want != "" && findings[0].At != strings.Index(marked, "^") {
			t.Errorf("%s: %+v, want %s", marked, findings, want)
		}
	}
	for _, rule := range check.Rules {
		if !covered[rule.Code] {
			t.Errorf("no case for %s", rule.Code)
		}
	}
}
