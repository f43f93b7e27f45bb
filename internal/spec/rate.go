package spec

import (
	"strconv"
	"strings"

	"github.com/rebound-go/rebound/ratelimit"
)

func readRate(lower string) (v Value, problem string) {
	digits, period, found := strings.Cut(lower, "/")
	n, numeric := decimal(digits)
	switch period {
	case "sec", "second":
		period = "s"
	case "minute":
		period = "m"
	case "hour":
		period = "h"
	case "d", "day":
		period = "24h"
	}
	switch {
	case !found || !numeric || period == "":
		return v, "is not a rate; write, say, 100/s, 30/min or 5/10s"
	case n%one != 0 && n/one < ratelimit.MaxLimit:
		return v, "must be a whole number of calls; for half a call a second, write 1/2s"
	case n == 0 || n/one > ratelimit.MaxLimit:
		return v, "must allow from 1 to " + strconv.Itoa(ratelimit.MaxLimit) + " calls"
	case !looksLikeDuration(period):
		period = "1" + period
	}
	if v.Duration, problem = readDuration(period); problem != "" || v.Duration == 0 {
		return v, "does not end in a period of up to 365 days; write, say, 100/s, 30/min or 5/10s"
	}
	switch period = FormatDuration(v.Duration); period {
	case "1s", "1h":
		period = period[1:]
	case "1m":
		period = "min"
	}
	v.Count, v.Text = int(n/one), formatDecimal(n)+"/"+period
	return v, ""
}

// readQuantile reads what follows the p of p95.
func readQuantile(n int64) (v Value, problem string) {
	if n < one || n > 999*one/10 {
		return v, "must be from p1 to p99.9"
	}
	return Value{Text: "p" + formatDecimal(n), Number: float64(n) / 1e11}, ""
}
