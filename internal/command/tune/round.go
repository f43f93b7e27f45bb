package tune

import (
	"math"
	"slices"
	"time"
)

// roundNumbers returns the numbers from least to most that are a power of ten times one of the leading digits.
func roundNumbers(least, most float64, leading ...float64) (all []float64) {
	for power := 1.0; power <= most; power *= 10 {
		for _, digits := range leading {
			if n := digits * power; n >= least && n <= most && n == math.Trunc(n) {
				all = append(all, n)
			}
		}
	}
	return all
}

// roundTimes are the durations that a person would write.
var roundTimes = func() (all []time.Duration) {
	for _, n := range roundNumbers(1, 30_000, 1, 1.5, 2, 3, 5, 7) {
		all = append(all, time.Duration(n)*time.Millisecond)
	}
	for _, minutes := range []float64{0.75, 1, 1.5, 2, 3, 5, 10, 15, 30, 60} {
		all = append(all, time.Duration(minutes*float64(time.Minute)))
	}
	return all
}()

// roundUp returns the first round time that is at least d, or the last of them.
func roundUp(d time.Duration) time.Duration {
	at, _ := slices.BinarySearch(roundTimes, d)
	return roundTimes[min(at, len(roundTimes)-1)]
}

// timesBetween returns the round times from least to just short of limit.
func timesBetween(least, limit time.Duration) []time.Duration {
	return slices.DeleteFunc(slices.Clone(roundTimes), func(d time.Duration) bool { return d < least || d >= limit })
}

// twoDigits rounds down to two significant digits, or to a whole number.
func twoDigits(n float64) float64 {
	unit := math.Pow(10, max(math.Floor(math.Log10(n))-1, 0))
	return math.Floor(n/unit+1e-9) * unit
}
