package yamlfile

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/rebound-go/rebound/internal/spec"
)

// With its aliases written out, a file may weigh this much: its text, and a
// fixed amount for each node.
const (
	maxWeight  = 32 << 20
	nodeWeight = 32
)

// weigh returns what a node would weigh with its aliases written out, without
// writing them. Once it has passed, walking the file is bounded.
func (f *File) weigh(n *Node, anchored map[*Node]int) (int, error) {
	if n.Kind == yaml.AliasNode {
		weight, finished := anchored[n.Alias]
		if !finished {
			return 0, f.Errorf(n, "the alias *%s is inside what it refers to, so it would expand without end", n.Value)
		}
		return weight, nil
	}
	if n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!") {
		return 0, f.Errorf(n, `YAML reads a leading "!" as a tag, which means nothing here; remove it`)
	}
	total := nodeWeight + len(n.Value)
	for _, child := range n.Content {
		weight, err := f.weigh(child, anchored)
		if err != nil {
			return 0, err
		}
		if total += weight; total > maxWeight {
			return 0, f.Errorf(child, "aliases expand the file past the limit of 32 MiB; nest them less")
		}
	}
	if n.Anchor != "" {
		anchored[n] = total
	}
	return total, nil
}

// Resolve returns what an alias refers to, or the node itself.
func Resolve(n *Node) *Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// IsNull reports whether a node is empty, or a word for null.
func IsNull(n *Node) bool { return IsScalar(n) && n.ShortTag() == "!!null" }

// IsScalar reports whether a node is a single value.
func IsScalar(n *Node) bool { return n.Kind == yaml.ScalarNode }

// IsMapping reports whether a node is a set of keys and values.
func IsMapping(n *Node) bool { return n.Kind == yaml.MappingNode }

// IsList reports whether a node is a sequence.
func IsList(n *Node) bool { return n.Kind == yaml.SequenceNode }

// An Entry is a key of a mapping and its value, with aliases resolved.
type Entry struct {
	Name       string // the key, in canonical form
	Key, Value *Node
	anchors    bool // the value has an anchor, and is not an alias of one
}

// HoldsAnchor reports whether the key is there only to give a place to an anchor,
// by the convention of Compose and GitLab files.
func (e Entry) HoldsAnchor() bool {
	return e.anchors && (strings.HasPrefix(strings.ToLower(e.Key.Value), "x-") || strings.HasPrefix(e.Key.Value, "."))
}

// Entries lists a mapping's own keys, and then those that "<<" merges in and it
// does not override. Keys with the same canonical form are the same key.
func (f *File) Entries(mapping *Node, canonical func(string) string) ([]Entry, error) {
	w := merger{File: f, canonical: canonical, owner: map[string]*Node{}, keys: map[string]*Node{}, visited: map[*Node]bool{}}
	err := w.add(mapping)
	return w.entries, err
}

// A merger visits each mapping once, so the work is no more than their keys.
type merger struct {
	*File
	canonical   func(string) string
	entries     []Entry
	owner, keys map[string]*Node // for each name, the latest mapping and key that had it
	visited     map[*Node]bool
}

func (m *merger) add(mapping *Node) error {
	var merged []*Node
	m.visited[mapping] = true
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := Resolve(mapping.Content[i]), Resolve(mapping.Content[i+1])
		name := m.canonical(key.Value)
		switch {
		case !IsScalar(key):
			return m.Errorf(key, "a key must be a plain name")
		case m.owner[name] == mapping && key.ShortTag() == "!!merge":
			return m.Errorf(key, `"<<" is given twice; write "<<: [*first, *second]", where the first wins`)
		case m.owner[name] == mapping:
			return m.Errorf(key, "%s repeats %s on line %d; remove or rename one",
				spec.Quote(key.Value), spec.Quote(m.keys[name].Value), m.keys[name].Line)
		case key.ShortTag() == "!!merge" && IsList(value):
			merged = value.Content
		case key.ShortTag() == "!!merge":
			merged = mapping.Content[i+1 : i+2]
		case m.owner[name] == nil:
			m.entries = append(m.entries, Entry{name, key, value, mapping.Content[i+1].Anchor != ""})
		}
		m.owner[name], m.keys[name] = mapping, key
	}
	for _, source := range merged {
		if !IsMapping(Resolve(source)) {
			return m.Errorf(source, `"<<" merges keys, but this is a single value or a list; write "<<: *name", for an anchor on a set of keys`)
		}
		if m.visited[Resolve(source)] {
			continue
		}
		if err := m.add(Resolve(source)); err != nil {
			return err
		}
	}
	return nil
}

// PlaceIn returns where a byte of a scalar's value stands in the file. Quoting and
// folding change only what lies between the visible characters, so it matches
// those one by one.
func (f *File) PlaceIn(scalar *Node, offset int) Place {
	visible := []rune(strings.Join(strings.Fields(scalar.Value[:min(offset+1, len(scalar.Value))]), ""))
	from := scalar.Column - 1
	for line := scalar.Line; len(visible) > 0 && line <= scalar.Line+len(scalar.Value) && !f.wide(); line, from = line+1, 0 {
		text := f.line(line)
		for i := from; i < len(text); i++ {
			if unicode.IsSpace(text[i]) || text[i] != visible[0] && visible[0] != utf8.RuneError {
				continue
			}
			if visible = visible[1:]; len(visible) == 0 {
				return Place{f.Name, line, i + 1}
			}
		}
	}
	return f.Place(scalar)
}
