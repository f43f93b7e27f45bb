package status

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Header is an http.Header, whose keys are in canonical form.
type Header map[string][]string

func (h Header) get(key string) string {
	if values := h[key]; len(values) > 0 {
		return strings.TrimSpace(values[0])
	}
	return ""
}

var (
	// MillisecondHeaders give a wait in milliseconds. The first that holds a number counts, and
	// comes before Retry-After. They are those of OpenAI and Anthropic, Azure, AWS, and Alibaba Cloud.
	MillisecondHeaders = []string{"Retry-After-Ms", "X-Ms-Retry-After-Ms", "X-Amz-Retry-After", "X-Acs-Retry-After"}
	// ThrottlesWith400 lists those of the vendors that throttle with a 400.
	ThrottlesWith400 = MillisecondHeaders[2:]
	// ShouldRetryHeaders hold the server's own word on another attempt: true or false.
	ShouldRetryHeaders = []string{"X-Should-Retry", "Stripe-Should-Retry"}
)

// A Signal is what a response's headers say about trying again.
type Signal struct {
	// Code is the status, except that a 400 or a 403 which is really a rate limit is 429.
	Code int
	// Wait is how long the server asked the client to stay away.
	Wait time.Duration
	// Retry and Stop are the server's own word, which overrules the status.
	Retry, Stop bool
	// NotActed is set if the server said that it did not carry out the request.
	NotActed bool
}

// Read gathers the signals in a response. It ignores what it cannot make sense of.
func Read(code int, h Header, now time.Time) Signal {
	s := Signal{Code: code}
	// Times are the server's, so measure them against its clock when it tells it.
	if date, ok := httpDate(h.get("Date")); ok {
		now = date
	}
	var asked bool
	s.Wait, asked = retryAfter(h, now)
	if code == 403 || code == TooManyRequests {
		reset, spent := quotaReset(h, now)
		if asked || spent {
			s.Code = TooManyRequests
		}
		if !asked {
			s.Wait = reset
		}
	}
	if _, throttled := milliseconds(h, ThrottlesWith400); code == 400 && throttled {
		s.Code = TooManyRequests
	}
	if code >= 400 {
		s.NotActed = slices.Contains(NotActed, code) || h.get(Refused) != ""
		for _, name := range ShouldRetryHeaders {
			s.Retry = s.Retry || strings.EqualFold(h.get(name), "true")
			s.Stop = s.Stop || strings.EqualFold(h.get(name), "false")
		}
	}
	s.Retry = s.Retry && !s.Stop
	return s
}

func retryAfter(h Header, now time.Time) (time.Duration, bool) {
	if wait, ok := milliseconds(h, MillisecondHeaders); ok {
		return wait, true
	}
	value := h.get("Retry-After")
	if n, ok := number(value); ok {
		return seconds(n), true
	}
	if date, ok := httpDate(value); ok {
		return max(date.Sub(now), 0), true
	}
	return 0, false
}

func milliseconds(h Header, names []string) (time.Duration, bool) {
	for _, name := range names {
		if ms, ok := number(h.get(name)); ok {
			return seconds(ms / 1000), true
		}
	}
	return 0, false
}

// quotaReset reports whether any quota has nothing left, and the longest time
// until such a quota returns. Servers send reset times with every reply, so only
// a reset whose own remaining count is 0 is a reason to wait.
func quotaReset(h Header, now time.Time) (wait time.Duration, spent bool) {
	eachQuota(h, func(_, remaining, reset string) {
		if n, ok := number(remaining); ok && n == 0 {
			wait, spent = max(wait, resetTime(reset, now)), true
		}
	})
	return wait, spent
}

// Quota returns how many more requests a response says may be made, and how long it is until that quota
// returns. Of several it gives the tightest. One of tokens counts only when it has none left.
func Quota(h Header, now time.Time) (remaining int, reset time.Duration, ok bool) {
	eachQuota(h, func(name, left, resets string) {
		n, valid := number(left)
		if !valid || n > 0 && strings.Contains(name, "Token") || n > math.MaxInt32 {
			return
		}
		if date, told := httpDate(h.get("Date")); told {
			now = date
		}
		if until := resetTime(resets, now); until > 0 && (!ok || int(n) < remaining || int(n) == remaining && until > reset) {
			remaining, reset, ok = int(n), until, true
		}
	})
	return remaining, reset, ok
}

// eachQuota visits the remaining count and the reset of each quota in a header, with the name of the count's field.
func eachQuota(h Header, visit func(name, remaining, reset string)) {
	note := func(remaining, reset string) { visit("", remaining, reset) }
	for name := range h {
		// X-RateLimit-Remaining, X-Rate-Limit-Remaining, RateLimit-Remaining,
		// x-ratelimit-remaining-tokens, anthropic-ratelimit-requests-remaining.
		if strings.Contains(name, "Remaining") && (strings.Contains(name, "Ratelimit") || strings.Contains(name, "Rate-Limit")) {
			visit(name, h.get(name), h.get(strings.Replace(name, "Remaining", "Reset", 1)))
		}
	}
	// Azure Resource Graph gives its reset as hh:mm:ss.
	if clock := strings.Split(h.get("X-Ms-User-Quota-Resets-After"), ":"); len(clock) == 3 {
		note(h.get("X-Ms-User-Quota-Remaining"), clock[0]+"h"+clock[1]+"m"+clock[2]+"s")
	}
	if h["Ratelimit"] == nil {
		return
	}
	// The IETF field: a list of `"name";r=0;t=9`, or in older drafts the one
	// dictionary `limit=10, remaining=0, reset=9`.
	whole := map[string]string{}
	for item := range strings.SplitSeq(withoutQuoted(strings.Join(h["Ratelimit"], ",")), ",") {
		params := map[string]string{}
		for param := range strings.SplitSeq(item, ";") {
			key, value, _ := strings.Cut(strings.TrimSpace(param), "=")
			params[key], whole[key] = value, value
		}
		note(params["r"], params["t"])
	}
	note(whole["remaining"], whole["reset"])
}

// withoutQuoted drops quoted strings, which may hold commas and semicolons.
func withoutQuoted(field string) string {
	var out []byte
	quoted := false
	for i := 0; i < len(field); i++ {
		switch c := field[i]; {
		case c == '"':
			quoted = !quoted
		case !quoted:
			out = append(out, c)
		case c == '\\':
			i++
		}
	}
	return string(out)
}

// resetTime reads a reset as vendors write it: seconds from now, a Unix time in
// seconds or milliseconds, a duration such as 6m0s, or a date.
func resetTime(value string, now time.Time) time.Duration {
	const unixSeconds, unixMillis = 1e9, 1e12 // both fall in 2001
	if n, ok := number(value); ok {
		if n >= unixMillis {
			n /= 1000
		}
		if n >= unixSeconds {
			n -= float64(now.UnixMilli()) / 1000
		}
		return seconds(n)
	}
	if d, err := time.ParseDuration(value); err == nil {
		return max(d, 0)
	}
	date, ok := httpDate(value)
	if !ok {
		date, _ = time.Parse(time.RFC3339, value)
	}
	return max(date.Sub(now), 0)
}

// number reads digits with an optional fraction, and not NaN, 1e9 or -1. Of a header
// that was sent twice and then joined, it reads the first value.
func number(text string) (float64, bool) {
	text, _, _ = strings.Cut(text, ", ")
	if strings.Trim(text, "0123456789.") != "" {
		return 0, false
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil || math.IsInf(n, 1)
}

func seconds(n float64) time.Duration {
	if ns := math.Round(n * 1e9); ns < math.MaxInt64 {
		return time.Duration(max(ns, 0))
	}
	return math.MaxInt64
}

// httpDate reads the three forms that RFC 9110 allows.
func httpDate(text string) (time.Time, bool) {
	for _, layout := range [...]string{"Mon, 02 Jan 2006 15:04:05 GMT", "Monday, 02-Jan-06 15:04:05 GMT", time.ANSIC} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
