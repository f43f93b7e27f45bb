package randomline

import (
	"bytes"
	"strings"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/spec"
)

// Contrast returns two valid lines of one step that differ only in a key, which the second gives its Example.
// They have any other key that it needs. It panics if there are no such lines.
func Contrast(kind *spec.Kind, key *spec.Key) (without, with string) {
	line := func(args ...string) string {
		return kind.Name + "(" + strings.Join(strings.Fields(strings.Join(args, " ")), ", ") + ")"
	}
	example := func(k *spec.Key) string { return k.Name + ":" + k.Example }
	var required string
	if first := &kind.Keys[0]; first.Form&spec.Required != 0 {
		if first.Name == key.Name { // changing a digit makes another value, whatever the form
			other := []byte(example(first))
			other[bytes.LastIndexAny(other, "0123456789")] ^= 1
			return line(string(other)), line(example(first))
		}
		required = example(first)
	}
	others := []string{required}
	for i := range kind.Keys {
		other := &kind.Keys[i]
		others = append(others, required+" "+example(other))
		if word, _, _ := strings.Cut(other.Words, "|"); i == 0 && word != "" {
			others = append(others, other.Name+":"+word)
		}
	}
	for _, other := range others {
		without, with = line(other), line(other, example(key))
		if _, err := builtin.Parse(with); err == nil {
			return without, with
		}
	}
	panic("no valid line gives " + kind.Name + " its " + key.Name)
}
