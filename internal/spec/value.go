package spec

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Value is a key's value. Text is always set. A rate has a Count and a Duration.
type Value struct {
	Text     string // the canonical spelling
	Word     string
	Count    int
	Duration time.Duration
	Number   float64 // a factor, or a share from 0 to 1
	List     []string
}

// Numbers are read as whole billionths, so they print back exactly.
const (
	one       = int64(1e9)
	maxFactor = 1000
)

// read turns text into the key's value, or says what is wrong with it.
func (k *Key) read(text string) (v Value, problem string) {
	text = squeeze(text)
	lower := strings.ToLower(text)
	words := split(k.Words)
	if slices.Contains(words, lower) {
		return Value{Text: lower, Word: lower}, ""
	}
	digits, percent := strings.CutSuffix(lower, "%")
	n, numeric := decimal(digits)
	switch {
	case text == "":
		return v, "has no value; write, say, " + k.Example
	case k.Form&Lists != 0:
		return k.readList(text)
	case k.Form&Name != 0:
		if len(lower) > MaxName || strings.Trim(lower, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
			return v, "is not a name of up to " + strconv.Itoa(MaxName) + " letters, digits, hyphens, underscores and points"
		}
		if slices.Contains(split("true|false|yes|no|on|off|none|null"), lower) {
			return v, "reads as a switch; give a name, such as " + k.Example + ", or leave the key out"
		}
		return Value{Text: lower}, ""
	case text[0] == '-':
		return v, "must not be negative"
	case k.Form&Rate != 0:
		return readRate(lower)
	case k.Form&Quantile != 0 && lower[0] == 'p' && isDecimal(lower[1:]):
		n, _ = decimal(lower[1:])
		return readQuantile(n)
	case numeric && k.Form&(Percent|Fraction) != 0:
		return k.readShare(text, n, percent)
	case numeric && !percent && k.Form&Count != 0:
		if n%one != 0 || n/one < int64(k.Min) || n/one > int64(k.Max) {
			return v, "must be a whole number from " + strconv.Itoa(k.Min) + " to " + strconv.Itoa(k.Max)
		}
		return Value{Text: formatDecimal(n), Count: int(n / one)}, ""
	case numeric && !percent && k.Form&Factor != 0:
		if n < one || n > maxFactor*one {
			return v, "must be from 1 to " + strconv.Itoa(maxFactor)
		}
		return Value{Text: formatDecimal(n), Number: float64(n) / 1e9}, ""
	case k.Form&Duration != 0 && !percent && looksLikeDuration(lower):
		d, problem := readDuration(lower)
		if problem == "" && d == 0 && k.Form&Zero == 0 {
			problem = "must be longer than 0"
		}
		return Value{Text: FormatDuration(d), Duration: d}, problem
	}
	return v, "is not " + k.Accepts() + Suggest(lower, words)
}

// Parse is read for a value that stands alone.
func (k *Key) Parse(text string) (Value, error) {
	v, problem := k.read(text)
	if problem != "" {
		return Value{}, errors.New(Quote(text) + " " + problem)
	}
	return v, nil
}

// readShare reads n billionths, written with or without a percent sign.
func (k *Key) readShare(text string, n int64, percent bool) (v Value, problem string) {
	switch {
	case percent || k.Form&Percent != 0 && n > one:
		n /= 100
	case n == 0:
	case k.Form&Percent != 0 || n == one && k.Form&Zero == 0:
		return v, "is ambiguous; write " + formatDecimal(n*100) + "% or " + text + "%"
	case n > one && k.Form&Duration == 0:
		return v, "is ambiguous; write " + text + "%"
	case n > 100*one:
		return v, "is ambiguous; give it a unit, as in " + text + "ms"
	case n > one:
		return v, "is ambiguous; write " + text + "% or " + text + "ms"
	}
	switch {
	case n > one:
		return v, "must be at most 100%"
	case n == 0 && k.Form&Zero == 0:
		return v, "must be above 0%"
	case n == 0:
		return Value{Text: "0"}, ""
	}
	return Value{Text: formatDecimal(n*100) + "%", Number: float64(n) / 1e9}, ""
}

// Accepts describes the values that the key takes.
func (k *Key) Accepts() string {
	var forms []string
	for i, name := range [...]string{
		"a whole number", "a duration", "a factor", "a percentage", "a percentage", "a rate", "a quantile",
		"a list of statuses", "a list of methods", "a list of exit codes", "a list of gRPC codes", "a name",
	} {
		if k.Form&(1<<i) != 0 {
			forms = append(forms, name)
		}
	}
	return JoinOr(append(forms, split(k.Words)...))
}

// decimal reads digits, with at most one point, as billionths. What does not fit
// comes back as a number too large for any key.
func decimal(text string) (n int64, ok bool) {
	if !isDecimal(text) {
		return 0, false
	}
	whole, fraction, _ := strings.Cut(text, ".")
	fraction = (fraction + "000000000")[:9]
	n, _ = strconv.ParseInt(whole+fraction, 10, 64)
	return n, true
}

func isDecimal(text string) bool {
	digits := strings.Replace(text, ".", "", 1)
	return digits != "" && strings.Trim(digits, "0123456789") == ""
}

func formatDecimal(n int64) string {
	fraction := strconv.FormatInt(one+n%one, 10)[1:]
	return strings.TrimRight(strconv.FormatInt(n/one, 10)+"."+strings.TrimRight(fraction, "0"), ".")
}

// squeeze drops the spaces in a value, except those that keep two numbers or two
// words apart: "1 0" must not become 10.
func squeeze(text string) string {
	out := ""
	for _, field := range strings.Fields(text) {
		if out != "" {
			before, after := out[len(out)-1], field[0]
			if isNumeric(before) && isNumeric(after) || isLetter(before) && isLetter(after) {
				out += " "
			}
		}
		out += field
	}
	return out
}

func isNumeric(c byte) bool { return c >= '0' && c <= '9' || c == '.' }
func isLetter(c byte) bool  { return c|0x20 >= 'a' && c|0x20 <= 'z' }

func split(joined string) []string {
	if joined == "" {
		return nil
	}
	return strings.Split(joined, "|")
}
