package spec

import (
	"strings"

	"github.com/rebound-go/rebound/ratelimit"
)

func scanRate(lower string) (v Value, problem string) {
	digits, period, found := strings.Cut(lower, "/")
	n, numeric := decimal(digits)
	switch period {
	case "sec", "second":
		period = "s"
	case "minute":
		period = "m"
	case "hour":
		period = "h"
	case "day":
		period = "d"
	}
	switch {
	case !found || !numeric || period == "":
		return v, "is not a rate; write, say, 100/s, 30/min or 5/10s"
	case n%one != 0 && n/one < ratelimit.MaxLimit:
		return v, "must be a whole number of calls; for half a call a second, write 1/2s"
	case !looksLikeDuration(period):
		period = "1" + period
	}
	per, problem := readDuration(period)
	if problem != "" {
		return v, badPeriod
	}
	return Value{Form: Rate, Count: whole(n), Duration: per}, ""
}
