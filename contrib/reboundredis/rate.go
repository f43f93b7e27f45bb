package reboundredis

import (
	"time"

	"github.com/rebound-go/rebound/ratelimit"
)

func isBucket(rate ratelimit.Config) bool { return rate.Algorithm <= ratelimit.LeakyBucket }

// sizeOf returns how many calls a rate passes at once.
func sizeOf(rate ratelimit.Config) int {
	if rate.Algorithm == ratelimit.LeakyBucket {
		return 1
	}
	return rate.Burst
}

// callsIn returns how many calls a rate earns in the given time.
func callsIn(rate ratelimit.Config, d time.Duration) float64 {
	return float64(d) * float64(rate.Limit) / float64(rate.Per)
}

// timeOf returns how long a rate takes to earn the given calls, up to a century.
func timeOf(rate ratelimit.Config, calls float64) time.Duration {
	const century = float64(100 * 365 * 24 * time.Hour)
	return time.Duration(min(calls*float64(rate.Per)/float64(rate.Limit), century))
}
