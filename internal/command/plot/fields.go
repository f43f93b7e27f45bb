// Package plot works out what the charts show: waits under each strategy, and
// traffic under each limiter. The command and the studio share it.
package plot

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
)

// A Field is a setting: a flag of the command, and a control in the studio.
type Field struct{ Name, Default, Help string }

// FieldErrors says what is wrong with each field that is.
type FieldErrors map[string]string

func (e FieldErrors) Error() string {
	first := slices.Min(slices.Collect(maps.Keys(e)))
	return "--" + first + ": " + e[first]
}

// A form reads fields from text, and gathers their errors.
type form struct {
	values map[string]string
	errors FieldErrors
}

func newForm(fields []Field, given map[string]string) *form {
	f := &form{map[string]string{}, FieldErrors{}}
	for _, field := range fields {
		f.values[field.Name] = field.Default
		if value, ok := given[field.Name]; ok {
			f.values[field.Name] = strings.TrimSpace(value)
		}
	}
	return f
}

func (f *form) number(name string, least, most float64) float64 {
	n, err := strconv.ParseFloat(f.values[name], 64)
	if err != nil || !(n >= least && n <= most) {
		f.errors[name] = "enter a number from " + Figure(least) + " to " + Figure(most)
	}
	return n
}

func (f *form) count(name string, least, most int) int {
	n, err := strconv.Atoi(f.values[name])
	if err != nil || n < least || n > most {
		f.errors[name] = fmt.Sprintf("enter a whole number from %d to %d", least, most)
	}
	return n
}

func (f *form) duration(name string) time.Duration {
	d, err := spec.ParseDuration(f.values[name])
	if err != nil || d < time.Millisecond || d > 24*time.Hour {
		f.errors[name] = "enter a duration from 1ms to 24h, with its unit, such as 500ms"
	}
	return d
}

func (f *form) err() error {
	if len(f.errors) == 0 {
		return nil
	}
	return f.errors
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

var spell = words.Millis

// Figure prints a number to four significant digits, without an exponent.
func Figure(n float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(n, 'e', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// A Table is figures as people read them. The first row is the heading.
type Table [][]string
