package sim

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/yamlfile"
)

// A field is a key of a scenario, and the way to read its value: from text, or from a node.
type field struct {
	name     string
	example  string // if it is set, the key is required
	fromText func(string) error
	fromNode func(*yamlfile.Node) error
}

func (f field) needed(example string) field {
	f.example = example
	return f
}

func scalar[T any](name string, into *T, key spec.Key, pick func(spec.Value) T) field {
	return field{name: name, fromText: func(text string) error {
		value, err := key.Parse(text)
		*into = pick(value)
		return err
	}}
}

func count(name string, into *int, least, most int) field {
	return scalar(name, into, spec.Key{Form: spec.Count, Min: least, Max: most, Example: "10"}, func(v spec.Value) int { return v.Count })
}

func duration(name string, into *time.Duration, form spec.Form) field {
	return scalar(name, into, spec.Key{Form: spec.Duration | form, Example: "10s"}, func(v spec.Value) time.Duration { return v.Duration })
}

func rate(name string, into *Rate) field {
	return scalar(name, into, spec.Key{Form: spec.Rate, Example: "100/s"}, func(v spec.Value) Rate { return Rate{v.Count, v.Duration} })
}

func share(name string, into *float64) field {
	return scalar(name, into, spec.Key{Form: spec.Fraction | spec.Zero, Example: "50%"}, func(v spec.Value) float64 { return v.Number })
}

func word(name string, into *string, words string) field {
	return scalar(name, into, spec.Key{Words: words, Example: strings.Split(words, "|")[0]}, func(v spec.Value) string { return v.Word })
}

func flag(name string, into *bool) field {
	return scalar(name, into, spec.Key{Words: "true|false|yes|no", Example: "true"}, func(v spec.Value) bool { return v.Word == "true" || v.Word == "yes" })
}

func number(name string, into *float64, most float64) field {
	return field{name: name, fromText: func(text string) (err error) {
		if *into, err = strconv.ParseFloat(strings.TrimSpace(text), 64); err != nil || !(*into > 0 && *into <= most) {
			return fmt.Errorf("%s must be a number above 0, and at most %v", spec.Quote(text), most)
		}
		return nil
	}}
}

type reader struct{ *yamlfile.File }

// mapping reads a node's keys, and returns those that were given.
func (r reader) mapping(node *yamlfile.Node, what string, fields ...field) (given map[string]*yamlfile.Node, err error) {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	if !yamlfile.IsMapping(node) {
		return nil, r.Errorf(node, "%s needs keys, indented under it or in braces: %s", what, spec.JoinOr(names))
	}
	entries, err := r.Entries(node, spec.Fold)
	if err != nil {
		return nil, err
	}
	given = map[string]*yamlfile.Node{}
	for _, e := range entries {
		i := slices.IndexFunc(fields, func(f field) bool { return spec.Fold(f.name) == e.Name })
		if i < 0 && e.HoldsAnchor() {
			continue
		}
		if i < 0 {
			hint := spec.SuggestOrList(e.Key.Value, names)
			if strings.Contains(e.Key.Value, ":") {
				hint = `; put a space after the ":"`
			}
			return nil, r.Errorf(e.Key, "%s has no key %s%s", what, spec.Quote(e.Key.Value), hint)
		}
		if err := r.value(fields[i], e); err != nil {
			return nil, err
		}
		given[fields[i].name] = e.Key
	}
	for _, f := range fields {
		if f.example != "" && given[f.name] == nil {
			return nil, r.Errorf(node, "%s needs %s; add, say, \"%s: %s\"", what, f.name, f.name, f.example)
		}
	}
	return given, nil
}

func (r reader) value(f field, e yamlfile.Entry) error {
	if f.fromNode != nil {
		return f.fromNode(e.Value)
	}
	err := errors.New("needs a single value on its line")
	if yamlfile.IsScalar(e.Value) {
		err = f.fromText(e.Value.Value)
	}
	if err != nil {
		return r.Errorf(e.Value, "%s %v", e.Key.Value, err)
	}
	return nil
}
