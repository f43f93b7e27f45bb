// Package lazy puts off work that would otherwise slow the start of every program that links it.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp is regexp.MustCompile, done when the pattern is first needed.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
