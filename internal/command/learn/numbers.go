package learn

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/rebound-go/rebound/internal/lazy"
)

const (
	digits = "0123456789"
	second = 1_000_000 // microseconds, in which all times are kept
	minute = 60 * second
	hour   = 60 * minute
	// maxDuration is the longest that a call is taken to last.
	maxDuration = hour
)

// A spelling is how a log writes dates and numbers. A field is zero until a row has depended on it.
type spelling struct {
	order   string
	decimal byte
	zone    string // the name of the one zone that comes with no offset
}

var (
	errNeedsOrder   = errors.New("depends on the order of a date")
	errNeedsDecimal = errors.New("depends on the decimal mark")
	errNeedsComma   = fmt.Errorf("has a comma, and %w", errNeedsDecimal)
	errNumber       = errors.New("is not a number, or has another decimal mark than the rest; see --decimal")
	errDuration     = errors.New("is not a duration, such as 12.5 or 12.5ms")
	errNoUnit       = fatal{errors.New("has no unit, nor does its name; give --unit s, ms, us or ns")}

	grouped       = lazy.Regexp(`^[1-9]\d{0,2}(_\d{2,3})*_\d{3}$`)
	clockDuration = lazy.Regexp(`^(\d+):(\d\d):(\d\d([.,]\d+)?)$`)
)

// isNumber reports whether a text starts as a number does.
func isNumber(text string) bool { return text != "" && '0' <= text[0] && text[0] <= '9' }

// number reads one that is not negative, and whose thousands may be set apart.
func (s *spelling) number(text string) (float64, error) {
	if s.decimal == 0 && strings.Contains(text, ",") {
		return 0, errNeedsComma
	}
	if s.decimal == 0 && strings.Contains(text, ".") {
		return 0, errNeedsDecimal
	}
	whole, fraction, hasFraction := strings.Cut(text, string(rune(s.decimal)))
	if strings.Trim(whole, digits) != "" && !strings.ContainsAny(whole, "eE") {
		whole = strings.Map(func(r rune) rune {
			if unicode.IsSpace(r) || strings.ContainsRune(".,'’", r) {
				return '_'
			}
			return r
		}, whole)
		if !grouped().MatchString(whole) {
			return 0, errNumber
		}
		text = strings.ReplaceAll(whole, "_", "") + "." + fraction
	} else if hasFraction && s.decimal == ',' {
		text = whole + "." + fraction
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !(n >= 0) || math.IsInf(n, 0) {
		return 0, errNumber
	}
	return n, nil
}

// duration returns microseconds. A unit that the text has itself comes before the column's.
func (s *spelling) duration(text, unit string) (int64, error) {
	amount := strings.TrimRightFunc(text, unicode.IsLetter)
	if amount != text {
		unit = strings.ToLower(text[len(amount):])
	}
	switch {
	case text == "":
		return 0, errors.New("is empty")
	case text[0] == '-':
		return 0, errors.New("is negative or missing")
	case !strings.ContainsAny(amount, digits):
		return 0, errDuration
	case strings.Contains(text, ":"):
		return goDuration(clockDuration().ReplaceAllString(text, "${1}h${2}m${3}s"))
	case amount != text && (units[unit] == 0 || strings.ContainsAny(amount, "hm")):
		return goDuration(text)
	}
	n, err := s.number(strings.TrimSpace(amount))
	if err == nil && unit == "" {
		err = errNoUnit
	}
	return int64(math.Round(min(n*units[unit], maxDuration))), err
}

func goDuration(text string) (int64, error) {
	d, err := time.ParseDuration(strings.Replace(text, ",", ".", 1))
	if err != nil {
		return 0, errDuration
	}
	return min(d.Microseconds(), maxDuration), nil
}
