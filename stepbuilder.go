package rebound

import (
	"strconv"
	"time"

	"github.com/rebound-go/rebound/internal/spec"
)

// A stepBuilder gives a settings struct's fields to a step, as the parser gives it a line's
// values, so that one set of rules checks both. It leaves out zero values, and keeps the first error.
type stepBuilder struct {
	step spec.Step
	err  *spec.Error
}

//go:noinline
func (b *stepBuilder) put(key string, value spec.Value) {
	if b.err == nil {
		b.err = b.step.Put(key, value)
	}
}

//go:noinline
func (b *stepBuilder) fail(key, problem string) {
	if b.err == nil {
		b.err = &spec.Error{Message: b.step.Kind.Name + "'s " + key + " " + problem}
	}
}

//go:noinline
func (b *stepBuilder) word(key, word string) {
	if word != "" {
		b.put(key, spec.Value{Word: word})
	}
}

func (b *stepBuilder) flag(key string, set bool) {
	if set {
		b.word(key, "true")
	}
}

// choice gives the word that an enumeration's value stands for.
func (b *stepBuilder) choice(key string, value int, words ...string) {
	if value >= len(words) || value > 0 && words[value] == "" {
		b.fail(key, "is not one of the named constants")
		return
	}
	b.word(key, words[value])
}

func (b *stepBuilder) name(key, name string) {
	if name != "" {
		b.put(key, spec.Value{Form: spec.Name, Word: name})
	}
}

func (b *stepBuilder) count(key string, n int) {
	if n != 0 {
		b.put(key, spec.Value{Form: spec.Count, Count: n})
	}
}

// duration gives None as the word none or as zero, whichever the key takes.
func (b *stepBuilder) duration(key string, d time.Duration) {
	switch declared := b.step.Declared(key); {
	case d == 0:
	case d != None:
		b.put(key, spec.Value{Form: spec.Duration, Duration: d})
	case declared.Words == "none":
		b.word(key, "none")
	case declared.Form&spec.Zero != 0:
		b.put(key, spec.Value{Form: spec.Duration})
	default:
		b.fail(key, "cannot be None; give it a time, or leave it zero for its default")
	}
}

func (b *stepBuilder) number(key string, form spec.Form, n float64) {
	if n != 0 {
		b.put(key, spec.Value{Form: form, Number: n})
	}
}

func (b *stepBuilder) share(key string, share float64) {
	switch {
	case share == None && b.step.Declared(key).Words == "none":
		b.word(key, "none")
	case !(share >= 0 && share <= 1):
		b.fail(key, "must be from 0 to 1; 50% is 0.5")
	default:
		b.number(key, spec.Fraction, share)
	}
}

func (b *stepBuilder) list(key string, items []string) {
	switch {
	case len(items) == 0:
	case len(items) == 1 && spec.Fold(items[0]) == "none":
		b.word(key, "none")
	default:
		b.put(key, spec.Value{Form: b.step.Declared(key).Form & spec.Lists, List: items})
	}
}

func (b *stepBuilder) numbers(key string, list []int) {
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
	b.list(key, items)
}
