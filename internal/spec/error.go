package spec

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// An Error is a mistake in a policy.
type Error struct {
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
func Fold(name string) string {
	var kept []byte
	for _, c := range []byte(name) {
		if c != '_' && c != '-' {
			kept = append(kept, c)
		}
	}
	return inCase(string(kept), 'A', 'a')
}

// Suggest returns "; did you mean X?" if one of the choices is near the word.
func Suggest(word string, choices []string) string {
	if near, edits := nearest(word, choices); edits <= min(len(near)/3+1, len(word)/2, 3) {
		return "; did you mean " + near + "?"
	}
	for _, choice := range choices {
		if len(word) >= 3 && strings.Contains(Fold(choice), Fold(word)) {
			return "; did you mean " + choice + "?"
		}
	}
	return ""
}

// SuggestOrList is Suggest, but names all the choices when none is near.
func SuggestOrList(word string, choices []string) string {
	if hint := Suggest(word, choices); hint != "" {
		return hint
	}
	return "; use " + JoinOr(choices)
}

func nearest(word string, choices []string) (near string, edits int) {
	const far = 40 // longer than any name, so longer words are not compared
	edits, word = far, Fold(word)
	for _, choice := range choices {
		if len(word) < far && len(choice) < far {
			if d := distance(word, Fold(choice)); d < edits {
				near, edits = choice, d
			}
		}
	}
	return near, edits
}

// distance counts the insertions, deletions, changes and swaps that turn a into b.
func distance(a, b string) int {
	width := len(b) + 1
	d := make([]int, (len(a)+1)*width)
	for at := range d {
		i, j := at/width, at%width
		switch {
		case i == 0 || j == 0:
			d[at] = i + j
		case a[i-1] == b[j-1]:
			d[at] = d[at-width-1]
		case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
			d[at] = 1 + min(d[at-1], d[at-width], d[at-2*width-2])
		default:
			d[at] = 1 + min(d[at-1], d[at-width], d[at-width-1])
		}
	}
	return d[len(d)-1]
}
