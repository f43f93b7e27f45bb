package rebound

import (
	"strconv"
	"strings"
	"time"

	"github.com/rebound-go/rebound/internal/spec"
)

// stepWriter spells a settings struct's fields as a line would, so that one set
// of rules checks both. It leaves out zero values, and keeps the first error.
type stepWriter struct {
	step spec.Step
	err  *spec.Error
}

func (w *stepWriter) set(key, text string) {
	if w.err == nil && text != "" {
		w.err = w.step.Set(key, text, 0, 0)
	}
}

func (w *stepWriter) fail(message string) {
	if w.err == nil {
		w.err = &spec.Error{Message: message}
	}
}

func (w *stepWriter) count(key string, n int) {
	if n != 0 {
		w.set(key, strconv.Itoa(n))
	}
}

// duration writes None as the given text, if the key has a meaning for it.
func (w *stepWriter) duration(key string, d time.Duration, none string) {
	if d == None && none != "" {
		w.set(key, none)
	} else if d != 0 {
		w.set(key, d.String())
	}
}

func (w *stepWriter) number(key string, f float64) {
	if f != 0 {
		w.set(key, strconv.FormatFloat(f, 'f', 9, 64))
	}
}

func (w *stepWriter) share(key string, f float64) {
	switch {
	case f == None && key == "budget":
		w.set(key, "none")
	case !(f >= 0 && f <= 1):
		w.fail(w.step.Kind.String() + "'s " + key + " must be from 0 to 1; 50% is 0.5")
	case f != 0:
		w.set(key, strconv.FormatFloat(f*100, 'f', 7, 64)+"%")
	}
}

// word writes the word that an enumeration's value stands for.
func (w *stepWriter) word(key string, value int, words ...string) {
	if value >= len(words) {
		w.fail(w.step.Kind.String() + "'s " + key + " is not one of the named constants")
		return
	}
	w.set(key, words[value])
}

func (w *stepWriter) numbers(key string, list []int) {
	items := make([]string, len(list))
	for i, n := range list {
		switch {
		case n == None:
			items[i] = "none"
		case n == Any5xx && key == "status":
			items[i] = "5xx"
		default:
			items[i] = strconv.Itoa(n)
		}
	}
	w.set(key, strings.Join(items, "|"))
}
