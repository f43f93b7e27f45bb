package status

import (
	"math"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"
)

var now = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

func headers(lines string) Header {
	h := http.Header{}
	for line := range strings.SplitSeq(lines, "\n") {
		name, value, _ := strings.Cut(line, ": ")
		h.Add(name, value)
	}
	return Header(h)
}

func TestReadFindsTheServersWait(t *testing.T) {
	const sec = time.Second
	in30 := strconv.FormatInt(now.Unix()+30, 10)
	for _, c := range []struct {
		code    int
		headers string
		want    Signal
	}{
		{503, "Retry-After: 7", Signal{Code: 503, Wait: 7 * sec}},
		{503, "Retry-After: 0.5", Signal{Code: 503, Wait: sec / 2}},
		{503, "Retry-After: 7\nretry-after-ms: 20.5", Signal{Code: 503, Wait: 20500 * time.Microsecond}},
		{503, "Retry-After: 7\nretry-after-ms: soon", Signal{Code: 503, Wait: 7 * sec}},
		{503, "Retry-After: Sun, 01 Mar 2026 12:00:09 GMT", Signal{Code: 503, Wait: 9 * sec}},
		{503, "Retry-After: Sunday, 01-Mar-26 12:00:09 GMT", Signal{Code: 503, Wait: 9 * sec}},
		{503, "Retry-After: Sun Mar  1 12:00:09 2026", Signal{Code: 503, Wait: 9 * sec}},
		{503, "Retry-After: Sun, 01 Mar 2026 11:00:09 GMT", Signal{Code: 503}},
		{503, "Retry-After: Sun, 01 Mar 2026 11:00:09 GMT\nDate: Sun, 01 Mar 2026 11:00:00 GMT", Signal{Code: 503, Wait: 9 * sec}},
		{503, "Retry-After: " + strings.Repeat("9", 400), Signal{Code: 503, Wait: math.MaxInt64}},
		{503, "Retry-After: -5", Signal{Code: 503}},
		{503, "Retry-After: NaN", Signal{Code: 503}},
		{503, "Retry-After: 1e3", Signal{Code: 503}},
		{429, `RateLimit: "day";r=5;t=900, "a,r=0;t=99\"";r=0;t=9`, Signal{Code: 429, Wait: 9 * sec}},
		{429, "RateLimit: \"a\";r=0;t=9\nRetry-After: 2", Signal{Code: 429, Wait: 2 * sec}},
		{429, "RateLimit: limit=10, remaining=0, reset=4", Signal{Code: 429, Wait: 4 * sec}},
		{429, "RateLimit-Remaining: 0\nRateLimit-Reset: 6", Signal{Code: 429, Wait: 6 * sec}},
		{429, "x-rate-limit-remaining: 0\nx-rate-limit-reset: " + in30, Signal{Code: 429, Wait: 30 * sec}},
		{429, "X-RateLimit-Remaining: 0\nX-RateLimit-Reset: " + in30 + "000", Signal{Code: 429, Wait: 30 * sec}},
		{429, "X-RateLimit-Remaining: 3\nX-RateLimit-Reset: " + in30, Signal{Code: 429}},
		{429, "x-ratelimit-remaining-requests: 9\nx-ratelimit-reset-requests: 6m0s\n" +
			"x-ratelimit-remaining-tokens: 0\nx-ratelimit-reset-tokens: 1.5s", Signal{Code: 429, Wait: 1500 * time.Millisecond}},
		{429, "anthropic-ratelimit-input-tokens-remaining: 0\nanthropic-ratelimit-input-tokens-reset: 2026-03-01T12:00:05Z",
			Signal{Code: 429, Wait: 5 * sec}},
		{429, "X-RateLimit-Remaining: 0\nX-RateLimit-Reset: tomorrow", Signal{Code: 429}},
		{502, "X-RateLimit-Remaining: 0\nX-RateLimit-Reset: " + in30, Signal{Code: 502}},
		{403, "X-RateLimit-Remaining: 0\nX-RateLimit-Reset: " + in30, Signal{Code: 429, Wait: 30 * sec}},
		{403, "X-RateLimit-Remaining: 4999\nX-RateLimit-Reset: " + in30, Signal{Code: 403}},
		{403, "Retry-After: 1", Signal{Code: 429, Wait: sec}},
		{403, "Retry-After: junk", Signal{Code: 403}},
		{429, "Retry-After: 7, 9", Signal{Code: 429, Wait: 7 * sec}},
		{429, "Retry-After: 7\nx-ms-retry-after-ms: 6100", Signal{Code: 429, Wait: 6100 * time.Millisecond}},
		{503, "x-amz-retry-after: 1500", Signal{Code: 503, Wait: 1500 * time.Millisecond}},
		{400, "x-amz-retry-after: 2000", Signal{Code: 429, Wait: 2 * sec}},
		{400, "x-acs-retry-after: 2000", Signal{Code: 429, Wait: 2 * sec}},
		{400, "x-acs-retry-after: soon", Signal{Code: 400}},
		{400, "Retry-After: 2", Signal{Code: 400, Wait: 2 * sec}},
		{429, "x-ms-user-quota-remaining: 0\nx-ms-user-quota-resets-after: 00:01:03", Signal{Code: 429, Wait: 63 * sec}},
		{429, "x-ms-user-quota-remaining: 4\nx-ms-user-quota-resets-after: 00:01:03", Signal{Code: 429}},
		{409, "X-Should-Retry: true", Signal{Code: 409, Retry: true}},
		{503, "Stripe-Should-Retry: false", Signal{Code: 503, Stop: true}},
		{200, "X-Should-Retry: true", Signal{Code: 200}},
	} {
		c.want.NotActed = c.code == 429
		if got := Read(c.code, headers(c.headers), now); got != c.want {
			t.Errorf("%d with %q: %+v, want %+v", c.code, c.headers, got, c.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("Retry-After: 1.5\nDate: Sun, 01 Mar 2026 11:00:00 GMT")
	f.Add("RateLimit: \"a\\\"\";r=0;t=9\nX-RateLimit-Remaining: 0\nX-RateLimit-Reset: 6m0s")
	f.Fuzz(func(t *testing.T, lines string) {
		if s := Read(429, headers(lines), now); s.Wait < 0 || s.Retry && s.Stop {
			t.Errorf("%+v", s)
		}
	})
}
