package spec

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Set gives the named key a value that is written as text. Errors carry nameAt or valueAt as their place.
func (s *Step) Set(name, text string, nameAt, valueAt int) *Error {
	key := s.Kind.Key(name)
	if key == nil {
		return &Error{At: nameAt, Message: s.Kind.Name + " has no key " + Quote(name) + s.hint(name)}
	}
	if err := s.checkFresh(key, nameAt); err != nil {
		return err
	}
	value, problem := key.read(text)
	if problem != "" {
		if written := strings.TrimSpace(text); written != "" {
			problem = Quote(written) + " " + problem
		}
		return &Error{At: valueAt, Message: s.Kind.Name + "'s " + key.Name + " " + problem}
	}
	s.Args = append(s.Args, Arg{key, nameAt, value})
	return nil
}

func (s *Step) hint(name string) string {
	names := s.Kind.Names()
	for _, key := range s.Kind.Keys {
		if key.Alias != "" {
			names = append(names, key.Alias)
		}
	}
	return s.Kind.KeyHint(name, names)
}

// Parse is Set for a value that stands alone.
func (k *Key) Parse(text string) (Value, error) {
	v, problem := k.read(text)
	if problem != "" {
		return Value{}, errors.New(Quote(text) + " " + problem)
	}
	return v, nil
}

// read turns text into the key's value, or says what is wrong with it.
func (k *Key) read(text string) (v Value, problem string) {
	v, problem = k.scan(squeeze(text))
	if problem == "" {
		problem = k.check(&v)
	}
	return v, problem
}

// scan finds the form of a value, and leaves its range to be checked.
func (k *Key) scan(text string) (v Value, problem string) {
	lower := inCase(text, 'A', 'a')
	words := split(k.Words)
	if slices.Contains(words, lower) {
		return Value{Word: lower}, ""
	}
	digits, percent := strings.CutSuffix(lower, "%")
	n, numeric := decimal(digits)
	switch {
	case text == "":
		return v, "has no value; write, say, " + k.Example
	case k.Form&Lists != 0:
		return Value{Form: k.Form & Lists, List: split(text)}, ""
	case k.Form&Name != 0:
		return Value{Form: Name, Word: text}, ""
	case text[0] == '-':
		return v, negative
	case k.Form&Rate != 0:
		return scanRate(lower)
	case k.Form&Quantile != 0 && lower[0] == 'p' && isDecimal(lower[1:]):
		n, _ = decimal(lower[1:])
		return Value{Form: Quantile, Number: float64(n) / 1e11}, ""
	case numeric && k.Form&(Percent|Fraction) != 0:
		return k.scanShare(text, n, percent)
	case numeric && !percent && k.Form&Count != 0 && n%one != 0:
		return v, k.countRange()
	case numeric && !percent && k.Form&Count != 0:
		return Value{Form: Count, Count: whole(n)}, ""
	case numeric && !percent && k.Form&Factor != 0:
		return Value{Form: Factor, Number: float64(n) / 1e9}, ""
	case k.Form&Duration != 0 && !percent && looksLikeDuration(lower):
		d, problem := readDuration(lower)
		return Value{Form: Duration, Duration: d}, problem
	}
	return v, "is not " + k.Accepts() + Suggest(lower, words)
}

// whole turns billionths into an int. What does not fit comes back as a number too large for any key.
func whole(n int64) int { return int(min(n/one, math.MaxInt32)) }

// scanShare reads n billionths, written with or without a percent sign.
func (k *Key) scanShare(text string, n int64, percent bool) (v Value, problem string) {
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
	return Value{Form: Fraction, Number: float64(n) / 1e9}, ""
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
	whole, fraction, _ := strings.Cut(text, ".")
	digits := whole + fraction
	return digits != "" && strings.Trim(digits, "0123456789") == ""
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
