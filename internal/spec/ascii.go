package spec

import "strings"

// Every name in a policy is ASCII and short. These stand in for package strings in what checks
// and prints a step, where its Unicode tables and builders would add 25 KiB to a program that parses nothing.

// inCase moves the letters of one case to the other.
//
//go:noinline
func inCase(text string, from, to byte) string {
	letters := []byte(text)
	for i, c := range letters {
		if c-from < 26 {
			letters[i] = c - from + to
		}
	}
	return string(letters)
}

// only reports whether a text is all of an alphabet.
func only(text, alphabet string) bool {
	for _, c := range []byte(text) {
		if strings.IndexByte(alphabet, c) < 0 {
			return false
		}
	}
	return true
}

//go:noinline
func join(items []string, between string) (text string) {
	for i, item := range items {
		if i > 0 {
			text += between
		}
		text += item
	}
	return text
}

// split takes apart items that are joined by |.
//
//go:noinline
func split(joined string) (items []string) {
	for joined != "" || items != nil {
		end := strings.IndexByte(joined, '|')
		if end < 0 {
			return append(items, joined)
		}
		items, joined = append(items, joined[:end]), joined[end+1:]
	}
	return nil
}
