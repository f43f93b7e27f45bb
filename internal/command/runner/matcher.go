package runner

import (
	"bytes"
	"regexp"
)

// A line longer than maxLine is searched in pieces that overlap by half.
const maxLine = 128 << 10

// A matcher looks for a pattern in a stream, a line at a time, as grep does.
type matcher struct {
	pattern *regexp.Regexp // nil matches nothing
	line    []byte
	found   bool
}

func (m *matcher) scan(p []byte) {
	for m.pattern != nil && !m.found && len(p) > 0 {
		part, rest, ended := bytes.Cut(p, []byte("\n"))
		m.line, p = append(m.line, part...), rest
		if ended {
			m.found, m.line = m.matches(), m.line[:0]
		} else if len(m.line) >= maxLine {
			m.found = m.matches()
			m.line = m.line[:copy(m.line, m.line[len(m.line)-maxLine/2:])]
		}
	}
}

func (m *matcher) matches() bool { return m.pattern.Match(bytes.TrimSuffix(m.line, []byte("\r"))) }

// finish searches a last line that has no end, and reports whether any line matched.
func (m *matcher) finish() bool { return m.found || len(m.line) > 0 && m.matches() }
