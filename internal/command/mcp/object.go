package mcp

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"unicode/utf8"
)

// An object is a JSON object whose members are left as they were written. Unlike a
// struct, it matches names exactly, as the server will.
//
// Its members are valid JSON, and share the memory of the line that they came in. So a large
// message is checked once, where encoding/json would check and copy it again at every level.
type object map[string]json.RawMessage

// objectOf returns nil for what is not an object.
func objectOf(text []byte) object {
	if !json.Valid(text) {
		return nil
	}
	return split(bytes.TrimSpace(text))
}

// split finds the members of valid JSON, if it is an object.
func split(text []byte) object {
	if len(text) == 0 || text[0] != '{' {
		return nil
	}
	o, name := object{}, ""
	depth, start := 0, 0 // start is where the member's value begins, and zero until its colon
	for i := 0; i < len(text); i++ {
		c := text[i]
		if depth == 1 && start > 0 && (c == ',' || c == '}') {
			o[name], start = slices.Clip(bytes.TrimSpace(text[start:i])), 0
		}
		switch {
		case c == '"':
			end := closingQuote(text, i)
			if start == 0 {
				name = unquote(text[i : end+1])
			}
			i = end
		case c == ':' && depth == 1:
			start = i + 1
		case c == '{', c == '[':
			depth++
		case c == '}', c == ']':
			depth--
		}
	}
	return o
}

// closingQuote returns the end of the string that opens at i: the next quote that follows an even number of backslashes.
func closingQuote(text []byte, i int) int {
	for {
		i += 1 + bytes.IndexByte(text[i+1:], '"')
		backslashes := 0
		for text[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i
		}
	}
}

// unquote returns "" for a value that is not a string.
func unquote(value []byte) string {
	if len(value) == 0 || value[0] != '"' {
		return ""
	}
	if bytes.IndexByte(value, '\\') < 0 && utf8.Valid(value) {
		return string(value[1 : len(value)-1])
	}
	var text string
	_ = json.Unmarshal(value, &text)
	return text
}

func (o object) child(name string) object { return split(o[name]) }
func (o object) text(name string) string  { return unquote(o[name]) }
func (o object) is(name string) bool      { return string(o[name]) == "true" }

func (o object) list(name string) (items []object) {
	_ = json.Unmarshal(o[name], &items)
	return items
}

// key returns an id or a token in a form that is the same however its string was spelt. It
// is empty if there is none.
func (o object) key(name string) string {
	switch value := o[name]; {
	case len(value) == 0, string(value) == "null":
		return ""
	case value[0] == '"':
		return "string " + unquote(value)
	default:
		return string(value)
	}
}

// with returns the object's text with one member replaced. It has room for a newline.
func (o object) with(name string, value json.RawMessage) json.RawMessage {
	changed := object{}
	maps.Copy(changed, o)
	changed[name] = value
	size := len("}\n")
	for n, v := range changed {
		size += len(`,"":`) + len(n) + len(v)
	}
	text, before := make([]byte, 0, size), byte('{')
	for _, n := range slices.Sorted(maps.Keys(changed)) {
		text = append(append(text, before), encode(n)...)
		text = append(append(text, ':'), changed[n]...)
		before = ','
	}
	return append(text, '}')
}
