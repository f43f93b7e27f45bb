package studio

import (
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/yamlfile"
)

// A section is a mapping of a scenario's file, to read and to edit. One with no node is empty.
type section struct {
	file *yamlfile.File
	node *yamlfile.Node
}

// get returns a key's value, or nil.
func (s section) get(key string) *yamlfile.Node {
	if s.node == nil {
		return nil
	}
	entries, _ := s.file.Entries(s.node, spec.Fold)
	if at := slices.IndexFunc(entries, func(e yamlfile.Entry) bool { return e.Name == spec.Fold(key) }); at >= 0 {
		return entries[at].Value
	}
	return nil
}

// text returns a key's single value, or nothing.
func (s section) text(key string) string {
	if value := s.get(key); value != nil {
		return value.Value
	}
	return ""
}

// put gives a key a value, or with nil removes it. Its comments stay.
func (s section) put(key string, value *yamlfile.Node) {
	if value == nil && s.get(key) != nil {
		s.unmerge()
	}
	for at := 0; at < len(s.node.Content); at += 2 {
		if spec.Fold(s.node.Content[at].Value) != spec.Fold(key) {
			continue
		}
		if old := s.node.Content[at+1]; value == nil {
			s.node.Content = slices.Delete(s.node.Content, at, at+2)
		} else {
			value.Anchor, value.LineComment, s.node.Content[at+1] = old.Anchor, old.LineComment, value
		}
		return
	}
	if value != nil {
		s.node.Content = append(s.node.Content, scalar(key), value)
	}
}

// unmerge writes out the keys that "<<" brings in, so that one of them can be removed.
func (s section) unmerge() {
	entries, _ := s.file.Entries(s.node, spec.Fold)
	own := s.node.Content
	s.node.Content = nil
	for at := 0; at < len(own); at += 2 {
		if own[at].ShortTag() != "!!merge" {
			s.node.Content = append(s.node.Content, own[at], own[at+1])
		}
	}
	for _, e := range entries[len(s.node.Content)/2:] {
		s.node.Content = append(s.node.Content, e.Key, e.Value)
	}
}

// set is put for a single value. No text removes the key.
func (s section) set(key, text string) {
	if text == "" {
		s.put(key, nil)
	} else {
		s.put(key, scalar(text))
	}
}

func scalar(text string) *yamlfile.Node { return &yamlfile.Node{Kind: yaml.ScalarNode, Value: text} }

// part returns one of the scenario's sections by its key. That of "faults" is the first
// fault, and that of no key is the whole.
func (s section) part(key string) section {
	node := s.get(key)
	switch {
	case key == "":
		return s
	case node != nil && yamlfile.IsList(node) && len(node.Content) > 0:
		return section{s.file, yamlfile.Resolve(node.Content[0])}
	case node != nil && yamlfile.IsMapping(node):
		return section{s.file, node}
	}
	return section{file: s.file}
}

// addFault gives a scenario that has no fault an empty one.
func (s section) addFault() {
	fault := &yamlfile.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	s.put("faults", &yamlfile.Node{Kind: yaml.SequenceNode, Content: []*yamlfile.Node{fault}})
}

func (s section) removeFirstFault() {
	if faults := s.get("faults"); len(faults.Content) > 1 {
		faults.Content = faults.Content[1:]
	} else {
		s.put("faults", nil)
	}
}

func (s section) dump() (string, error) {
	text, err := yaml.Dump(s.node, yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
	return string(text), err
}
