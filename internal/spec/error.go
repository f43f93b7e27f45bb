package spec

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rebound-go/rebound/internal/seam"
)

// An Error is a mistake in a policy.
type Error struct {
	_ seam.Incomparable
	// At is the place, as the caller of Set gave it. From Parse it is a byte offset.
	At      int
	Message string
	// Conflict names the rule that was broken, if each key is valid but they
	// contradict each other.
	Conflict string
}

func (e *Error) Error() string { return e.Message }

// Position turns a byte offset into a line and a column, both counted from 1.
func Position(text string, offset int) (line, column int) {
	before := text[:min(offset, len(text))]
	return strings.Count(before, "\n") + 1, utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
}

// Quote makes a user's text safe and short enough for a message.
func Quote(text string) string {
	const most = 60
	if len(text) > most {
		return strconv.Quote(text[:most]) + "…"
	}
	return strconv.Quote(text)
}

// JoinOr lists choices as "a, b or c".
func JoinOr(choices []string) string {
	last := len(choices) - 1
	if last < 1 {
		return strings.Join(choices, "")
	}
	return strings.Join(choices[:last], ", ") + " or " + choices[last]
}

// Fold drops what differs between maxWait, max_wait and MAX-WAIT.
//
//go:noinline
func Fold(name string) string {
	var kept []byte
	for _, c := range []byte(name) {
		if c != '_' && c != '-' {
			kept = append(kept, c)
		}
	}
	return inCase(string(kept), 'A', 'a')
}

// sameName is strings.EqualFold for names in ASCII, which links no tables of Unicode.
func sameName(a, b string) bool {
	return len(a) == len(b) && inCase(a, 'A', 'a') == inCase(b, 'A', 'a')
}
