package spec

import (
	"fmt"
	"time"

	"github.com/rebound-go/rebound/internal/words"
)

// Sentences are a step's explanation.
type Sentences []string

// Say adds a sentence. Durations in it print as they do in a policy.
func (s *Sentences) Say(format string, args ...any) {
	for i, arg := range args {
		if d, ok := arg.(time.Duration); ok {
			args[i] = words.Duration(d)
		}
	}
	*s = append(*s, fmt.Sprintf(format, args...))
}
