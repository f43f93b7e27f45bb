// Package words spells numbers and times as policies and messages do.
package words

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// Duration prints a duration as Go does, less the units that are zero.
func Duration(d time.Duration) string {
	return Replace(Replace(Replace(d.String(), "m0s", "m"), "h0m", "h"), "µ", "u")
}

// Replace is strings.ReplaceAll for a short text, and as small as Index.
func Replace(text, old, with string) string {
	if at := Index(text, old); at >= 0 {
		return text[:at] + with + Replace(text[at+len(old):], old, with)
	}
	return text
}

// Index is strings.Index, which would add 4 KiB to every program.
//
//go:noinline
func Index(text, part string) int {
	for at := range len(text) {
		if text[at] == part[0] && strings.HasPrefix(text[at:], part) {
			return at
		}
	}
	return -1
}

// Count returns a number with its noun.
func Count(n float64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.FormatFloat(n, 'f', 0, 64) + " " + many
}

// Millis prints milliseconds as a duration, to three or four figures.
func Millis(n float64) string {
	const ms = float64(time.Millisecond)
	const year = 365 * 24 * float64(time.Hour) / ms
	if n >= year {
		return Count(math.Round(n/year), "year", "years")
	}
	d, unit := time.Duration(math.Round(n*ms)), time.Nanosecond
	for (d/unit >= 10_000 || d >= time.Minute) && unit < time.Second {
		unit *= 10
	}
	return Duration(d.Round(unit))
}

// Range prints two times in milliseconds, or one if they are the same.
func Range(lo, hi float64) string {
	if lo == hi {
		return Millis(lo)
	}
	return Millis(lo) + " to " + Millis(hi)
}
