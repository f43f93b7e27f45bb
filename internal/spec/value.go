package spec

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rebound-go/rebound/internal/words"
	"github.com/rebound-go/rebound/ratelimit"
)

// A Value is a key's value. The parser and the typed form both make them.
type Value struct {
	Form     Form   // exactly one, or none for one of the key's Words
	Word     string // that word, or a name
	Count    int    // a rate has this and a Duration
	Duration time.Duration
	Number   float64 // a factor, or a share or quantile from 0 to 1
	List     []string
}

// Numbers are whole billionths, so they print and read back exactly.
const (
	one       = int64(1e9)
	maxFactor = 1000
)

//go:noinline
func billionths(n float64) int64 { return int64(math.Round(n * 1e9)) }

// String returns the canonical spelling.
func (v Value) String() string {
	switch v.Form {
	case Count:
		return strconv.Itoa(v.Count)
	case Duration:
		return words.Duration(v.Duration)
	case Factor:
		return formatDecimal(billionths(v.Number))
	case Percent, Fraction:
		if v.Number == 0 {
			return "0"
		}
		return formatDecimal(billionths(v.Number)*100) + "%"
	case Quantile:
		return "p" + formatDecimal(billionths(v.Number*100))
	case Rate:
		return strconv.Itoa(v.Count) + "/" + formatPeriod(v.Duration)
	case Statuses, Methods, ExitCodes, GRPCCodes:
		return join(v.List, "|")
	default:
		return v.Word
	}
}

//go:noinline
func formatDecimal(n int64) string {
	text := strconv.FormatInt(n/one, 10) + "." + strconv.FormatInt(one+n%one, 10)[1:]
	for text[len(text)-1] == '0' {
		text = text[:len(text)-1]
	}
	return strings.TrimSuffix(text, ".")
}

func formatPeriod(period time.Duration) string {
	switch period {
	case time.Second:
		return "s"
	case time.Minute:
		return "min"
	case time.Hour:
		return "h"
	default:
		return words.Duration(period)
	}
}

func (v *Value) equal(other *Value) bool {
	return v.Form == other.Form && v.Word == other.Word && v.Count == other.Count && v.Duration == other.Duration &&
		v.Number == other.Number && slices.Equal(v.List, other.List)
}

const (
	negative  = "must not be negative"
	tooLong   = "is longer than the limit of 365 days"
	badPeriod = "does not end in a period of up to 365 days; write, say, 100/s, 30/min or 5/10s"
)

// check puts a value in its canonical form, or says why the key does not take it.
func (k *Key) check(v *Value) (problem string) {
	if v.Count < 0 || v.Duration < 0 || v.Number < 0 {
		return negative
	}
	switch v.Form {
	case Count:
		if v.Count < k.Min || v.Count > k.Max {
			return k.countRange()
		}
	case Duration:
		if v.Duration > MaxDuration {
			return tooLong
		}
		if v.Duration == 0 && k.Form&Zero == 0 {
			return "must be longer than 0"
		}
	case Factor:
		if !(v.Number >= 1 && v.Number <= maxFactor) {
			return "must be from 1 to " + strconv.Itoa(maxFactor)
		}
		v.Number = float64(billionths(v.Number)) / 1e9
	case Percent, Fraction:
		return k.checkShare(v)
	case Quantile:
		if !(v.Number >= 0.01 && v.Number <= 0.999) {
			return "must be from p1 to p99.9"
		}
		v.Number = float64(billionths(v.Number*100)) / 1e11
	case Rate:
		if v.Count == 0 || v.Count > ratelimit.MaxLimit {
			return "must allow from 1 to " + strconv.Itoa(ratelimit.MaxLimit) + " calls"
		}
		if v.Duration == 0 || v.Duration > MaxDuration {
			return badPeriod
		}
	case Name:
		return k.checkName(v)
	case Statuses, Methods, ExitCodes, GRPCCodes:
		return k.checkList(v)
	default:
	}
	return ""
}

//go:noinline
func (k *Key) countRange() string {
	return "must be a whole number from " + strconv.Itoa(k.Min) + " to " + strconv.Itoa(k.Max)
}

func (k *Key) checkShare(v *Value) (problem string) {
	if !(v.Number <= 1) {
		return "must be at most 100%"
	}
	v.Form, v.Number = k.Form&(Percent|Fraction), float64(billionths(v.Number))/1e9
	if v.Number == 0 && k.Form&Zero == 0 {
		return "must be above 0%"
	}
	return ""
}

func (k *Key) checkName(v *Value) (problem string) {
	v.Word = inCase(v.Word, 'A', 'a')
	if len(v.Word) > MaxName || !only(v.Word, "abcdefghijklmnopqrstuvwxyz0123456789-_.") {
		return "is not a name of up to " + strconv.Itoa(MaxName) + " letters, digits, hyphens, underscores and points"
	}
	if slices.Contains(split("true|false|yes|no|on|off|none|null"), v.Word) {
		return "reads as a switch; give a name, such as " + k.Example + ", or leave the key out"
	}
	return ""
}
