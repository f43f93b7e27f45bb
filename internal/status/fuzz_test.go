package status

import (
	"math"
	"testing"
	"time"
)

// A quota is usable as it stands, does not depend on the order in which a map gives the headers, and is the tightest.
func FuzzQuota(f *testing.F) {
	f.Add("X-RateLimit-Remaining: 7\nX-RateLimit-Reset: 1772362830\nDate: Sun, 01 Mar 2026 11:00:00 GMT")
	f.Add("x-ratelimit-remaining-requests: 9\nx-ratelimit-reset-requests: 6m0s\nx-ratelimit-remaining-tokens: 0\nx-ratelimit-reset-tokens: 20ms")
	f.Add("RateLimit: \"a\";r=5;t=9, \"b,c\";r=5;t=60\nRateLimit: limit=10, remaining=2.5, reset=1")
	f.Add("X-Ms-User-Quota-Remaining: 3\nX-Ms-User-Quota-Resets-After: 00:00:05")
	f.Add("anthropic-ratelimit-requests-remaining: 99999999999\nanthropic-ratelimit-requests-reset: 2026-03-01T12:01:00Z")
	f.Fuzz(func(t *testing.T, lines string) {
		h := headers(lines)
		remaining, reset, ok := Quota(h, now)
		if ok && (remaining < 0 || remaining > math.MaxInt32 || reset <= 0) || !ok && (remaining != 0 || reset != 0) {
			t.Fatal(remaining, reset, ok)
		}
		if again, resetAgain, _ := Quota(h, now); again != remaining || resetAgain != reset {
			t.Errorf("%d in %v, and then %d in %v", remaining, reset, again, resetAgain)
		}
		if h["Ratelimit-Extra-Remaining"] != nil || h["Ratelimit-Extra-Reset"] != nil {
			return
		}
		h["Ratelimit-Extra-Remaining"], h["Ratelimit-Extra-Reset"] = []string{"4"}, []string{"30"}
		if !ok || remaining > 4 || remaining == 4 && reset < 30*time.Second {
			remaining, reset = 4, 30*time.Second
		}
		if got, gotReset, _ := Quota(h, now); got != remaining || gotReset != reset {
			t.Errorf("beside 4 in 30s it is %d in %v, want %d in %v", got, gotReset, remaining, reset)
		}
	})
}
