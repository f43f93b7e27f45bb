// Package yamlfile reads the YAML files that users write, as nodes that know their
// place, so that every mistake can be reported with its line and column.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// MaxSize is the largest file that is read, in bytes.
const MaxSize = 1 << 20

const maxItems = 150_000

// A Node is a YAML node.
type Node = yaml.Node

// A File is one YAML document.
type File struct {
	Name string
	Root *Node

	data  []byte
	lines [][]rune // split on demand
}

// A Place is a position in a file. Line and Column count from 1, and are zero
// when the whole file is meant.
type Place struct {
	File         string
	Line, Column int
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// An Error is a mistake at a place.
type Error struct {
	Place
	Message string
}

func (e *Error) Error() string { return e.String() + ": " + e.Message }

// ReadAll reads a file's content, but no more than shows that it is too large.
func ReadAll(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, MaxSize+1)) }

// Parse reads a document. Its errors are of type *Error.
func Parse(name string, data []byte) (*File, error) {
	f := &File{Name: name, data: data}
	if len(data) > MaxSize {
		return nil, &Error{Place{File: name}, "the file is larger than the limit of 1 MiB"}
	}
	// Each of these can make two nodes of a few hundred bytes.
	if bytes.Count(data, []byte(","))+bytes.Count(data, []byte(":"))+bytes.Count(data, []byte("- "))+bytes.Count(data, []byte("?")) > maxItems {
		return nil, &Error{Place{File: name}, "the file has more than the limit of 150,000 keys and items"}
	}
	loader, err := yaml.NewLoader(bytes.NewReader(data))
	for err == nil {
		var doc Node
		if err = loader.Load(&doc); err != nil || len(doc.Content) == 0 || IsNull(doc.Content[0]) {
			continue
		}
		if f.Root != nil {
			return nil, f.Errorf(&doc, `a second document starts here; remove the "---" so that the file is one`)
		}
		f.Root = doc.Content[0]
	}
	switch {
	case !errors.Is(err, io.EOF):
		return nil, f.syntaxError(err)
	case f.Root == nil:
		return nil, &Error{Place{File: name}, "the file is empty"}
	}
	if _, err := f.weigh(f.Root, map[*Node]int{}); err != nil {
		return nil, err
	}
	return f, nil
}

// Place returns where a node starts.
func (f *File) Place(n *Node) Place { return Place{f.Name, n.Line, n.Column} }

// Errorf returns an error at a node.
func (f *File) Errorf(n *Node, format string, args ...any) error {
	return &Error{f.Place(n), fmt.Sprintf(format, args...)}
}

func (f *File) line(n int) []rune {
	if f.lines == nil {
		for line := range bytes.Lines(bytes.TrimPrefix(f.data, []byte("\ufeff"))) {
			f.lines = append(f.lines, bytes.Runes(line))
		}
	}
	if n < 1 || n > len(f.lines) {
		return nil
	}
	return f.lines[n-1]
}

// wide reports whether the file is UTF-16, whose lines cannot be read from data.
func (f *File) wide() bool { return f.data[0] >= 0xfe }

// syntaxError adds the fix to the library's message, for the usual slips.
func (f *File) syntaxError(err error) error {
	load, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &Error{Place{File: f.Name}, err.Error()}
	}
	place, message := Place{f.Name, load.Mark.Line, load.Mark.Column}, load.Message
	line := string(f.line(place.Line))
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	switch {
	case load.Stage == yaml.ReaderStage:
		message += "; save the file as plain UTF-8 text"
		for n := 1; place.Line == 0 && f.line(n) != nil && !f.wide(); n++ {
			if at := slices.Index(f.line(n), utf8.RuneError); at >= 0 {
				place.Line, place.Column = n, at+1
			}
		}
	case strings.Contains(indent, "\t") && place.Column <= len(indent)+1:
		message = "this line is indented with a tab, which YAML does not allow; use spaces"
	case strings.HasPrefix(line, "```"):
		message = "this line is a Markdown fence; remove it, and the one at the end"
	case strings.Contains(string(f.line(place.Line-1))+line, "\u00a0"):
		message += "; this line or the one above has a no-break space, as pasted text can: type a plain space in its place"
	case strings.Contains(line, "[") && strings.Contains(line, "/{"):
		message += "; inside [ ], put quotes around a pattern that has { }"
	case strings.Contains(message, "mapping values are not allowed"):
		message += `; check this line's indentation and that the line above has ": " after its key, and put quotes around a value that holds ": "`
	case strings.Contains(message, "expected key"):
		message += "; indent this line exactly as the keys that it belongs with"
	case load.ContextMark.Line > 0 && load.ContextMark.Line != place.Line:
		message += fmt.Sprintf(", %s that starts on line %d", load.ContextMsg, load.ContextMark.Line)
	}
	return &Error{place, message}
}
