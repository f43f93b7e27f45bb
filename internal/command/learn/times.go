package learn

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/rebound-go/rebound/internal/lazy"
)

// Unix times between these, in 2001 and 2100, show their unit by their size.
const earliestUnix, latestUnix = 1e9 * second, 4.1e9 * second

var (
	errTime       = errors.New("is not a date with a time of day, such as 2027-01-31 14:05:09.250, nor a Unix time")
	errDate       = errors.New("has a date that does not exist, or not in the order of the rows above; see --date-order")
	errNoTimeUnit = fatal{errors.New("is a number but no Unix time, and has no unit; give --time-unit s, ms, us or ns, or d for a spreadsheet's days")}
	errZones      = fatal{errors.New("names another time zone than the rows above, with no offset; write the times in UTC, or with offsets such as +01:00")}

	// The groups are what comes before, the hour, the minute, the second, its fraction, AM or PM, and what follows.
	clockPattern  = lazy.Regexp(`^(|.*?[\sT_]|.*?\d{4}:)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,:](\d+))?)?\s*(?:([AaPp])\.?[Mm]\b\.?)?(.*)$`)
	offsetPattern = lazy.Regexp(`^\s*(?:GMT|UTC)?([+-])(\d{1,2}):?(\d\d)?\b`)
	datePart      = lazy.Regexp(`\d+|\pL+`)

	commonLayouts = []string{time.RFC3339, time.DateTime, "20060102T150405Z0700", "20060102T150405", "20060102150405"}
	weekdays      = strings.Fields("mon tue wed thu fri sat sun")
	months        = strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")
)

// isClock reports whether a text starts with a time of day.
func isClock(text string) bool { return strings.Contains(text[:min(len(text), 3)], ":") }

// time returns microseconds since 1970. A time with no zone is taken as it stands.
func (s *spelling) time(text, unit string) (int64, error) {
	if text == "" {
		return 0, errors.New("is empty")
	}
	if numeric := !strings.ContainsAny(text, ":T/") && strings.LastIndexByte(text, '-') <= 0; numeric && (len(text) != 14 || !strings.HasPrefix(text, "20")) {
		return s.numericTime(text, unit)
	}
	for _, layout := range commonLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UnixMicro(), nil
		}
	}
	return s.spelledTime(text)
}

func (s *spelling) numericTime(text, unit string) (int64, error) {
	n, err := s.number(text)
	if errors.Is(err, errNumber) {
		err = errTime
	}
	if err != nil {
		return 0, err
	}
	scale := units[unit]
	if unit == "d" {
		return checkedTime(math.Round((n-25569)*24*hour/1000) * 1000) // a spreadsheet's day 25569 began 1970
	}
	for _, candidate := range []float64{1e6, 1e3, 1, 1e-3} {
		if scale == 0 && n*candidate >= earliestUnix && n*candidate <= latestUnix {
			scale = candidate
		}
	}
	if scale == 0 {
		return 0, errNoTimeUnit
	}
	return checkedTime(math.Round(n * scale))
}

func checkedTime(micros float64) (int64, error) {
	if math.Abs(micros) > 10*latestUnix {
		return 0, errors.New("is too large for its unit; see --time-unit")
	}
	return int64(micros), nil
}

func (s *spelling) spelledTime(text string) (int64, error) {
	text = strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		}
		return r
	}, strings.Trim(text, "[]'"))
	m := clockPattern().FindStringSubmatch(text)
	if m == nil {
		return 0, errTime
	}
	h, mins, secs := atoi(m[2]), atoi(m[3]), atoi(m[4])
	if h > 23 || mins > 59 || secs > 60 || m[6] != "" && h > 12 {
		return 0, errTime
	}
	if m[6] != "" {
		if h %= 12; strings.EqualFold(m[6], "p") {
			h += 12
		}
	}
	offset, rest, hasOffset := cutOffset(m[7])
	date, err := s.date(strings.TrimSuffix(m[1], "T")+" "+rest, hasOffset)
	micros := atoi((m[5] + "000000")[:6])
	return date + h*hour + mins*minute + secs*second + micros - offset, err
}

func atoi(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 32)
	return n
}

// cutOffset takes the zone's offset from what follows a time of day, and keeps a year if that is there.
func cutOffset(text string) (offset int64, rest string, found bool) {
	m := offsetPattern().FindStringSubmatch(text)
	if m == nil {
		return 0, text, false
	}
	if offset = atoi(m[2])*hour + atoi(m[3])*minute; m[1] == "-" {
		offset = -offset
	}
	if rest = strings.TrimSpace(text[len(m[0]):]); len(rest) != 4 {
		rest = "" // such as the zone's name, or Go's monotonic reading
	}
	return offset, rest, true
}

// date reads what surrounds a time of day, and returns the start of that day.
func (s *spelling) date(text string, hasOffset bool) (int64, error) {
	var numbers []string
	month := 0
	for _, part := range datePart().FindAllString(text, 12) {
		lower := strings.ToLower(part)
		short := lower[:min(len(lower), 3)]
		switch {
		case isNumber(part):
			numbers = append(numbers, part)
		case slices.Contains(months, short):
			month = slices.Index(months, short) + 1
		case hasOffset, slices.Contains(weekdays, short), slices.Contains([]string{"at", "st", "nd", "rd", "th", "z", "utc", "gmt"}, lower):
		case part != strings.ToUpper(part) || len(part) > 5:
			return 0, errTime
		case s.zone != "" && s.zone != part:
			return 0, errZones
		default:
			s.zone = part
		}
	}
	order := s.order
	switch {
	case month > 0 && len(numbers) == 2:
		if numbers, order = []string{numbers[0], strconv.Itoa(month), numbers[1]}, "dmy"; len(numbers[0]) == 4 {
			order = "ymd"
		}
	case month > 0 || len(numbers) != 3:
		return 0, errTime
	case len(numbers[0]) == 4:
		order = "ymd"
	case order == "":
		return 0, errNeedsOrder
	}
	return dayOf(numbers, order)
}

func dayOf(numbers []string, order string) (int64, error) {
	part := func(letter string) int { return int(atoi(numbers[strings.Index(order, letter)])) }
	y, m, d := part("y"), part("m"), part("d")
	if y < 100 {
		y += 2000
	}
	t := time.Date(y, time.Month(m), d, 0, 0, 0, 0, time.UTC)
	if y > 9999 || int(t.Month()) != m || t.Day() != d {
		return 0, errDate
	}
	return t.UnixMicro(), nil
}
