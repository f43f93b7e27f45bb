package spec

import (
	"strings"
	"time"

	"github.com/rebound-go/rebound/internal/words"
)

// ParseDuration reads a duration as the policy language spells it: Go's, with
// "min" as well as "m" and with "d" for 24 hours, or ISO 8601.
func ParseDuration(text string) (time.Duration, error) {
	v, err := (&Key{Form: Duration | Zero, Example: "500ms"}).Parse(text)
	return v.Duration, err
}

func looksLikeDuration(lower string) bool { return isNumeric(lower[0]) || lower[0] == 'p' }

func readDuration(lower string) (d time.Duration, problem string) {
	if n, bare := decimal(lower); bare {
		if n != 0 {
			problem = "has no unit; write " + lower + "ms or " + lower + "s"
		}
		return 0, problem
	}
	if iso, ok := strings.CutPrefix(lower, "p"); ok {
		return readISO(iso)
	}
	if days, rest, found := strings.Cut(lower, "d"); found && isDecimal(days) {
		if d, problem = readISO(days + "d"); problem != "" || rest == "" {
			return d, problem
		}
		lower = rest
	}
	clock, err := time.ParseDuration(words.Replace(lower, "min", "m"))
	if err != nil || !isNumeric(lower[0]) || lower == "0" || strings.Contains(lower, "mins") { // which would have become ms
		return 0, "is not a duration of at most 365 days; write, say, 500ms, 1.5s, 2min, 24h, 7d or PT1S"
	}
	return d + min(clock, MaxDuration+1), ""
}

// readISO reads what follows the P of an ISO 8601 duration. Years and months
// have no fixed length, so they are refused.
func readISO(text string) (total time.Duration, problem string) {
	const malformed = "is not an ISO 8601 duration in weeks, days, hours, minutes and seconds; write, say, PT30S or PT1M"
	if text == "" || strings.HasSuffix(text, "t") {
		return 0, malformed
	}
	date, clock, _ := strings.Cut(text, "t")
	for i, seconds := range [...]int64{7 * 86400, 86400, 3600, 60, 1} {
		part := &clock
		if i < 2 {
			part = &date
		}
		digits, rest, found := strings.Cut(*part, "wdhms"[i:i+1])
		if !found {
			continue
		}
		n, ok := decimal(digits)
		if !ok {
			return 0, malformed
		}
		if n > int64(MaxDuration-total)/seconds {
			return 0, tooLong
		}
		total += time.Duration(n * seconds)
		*part = rest
	}
	if date+clock != "" {
		return 0, malformed
	}
	return total, ""
}
