package mcp

import "encoding/json"

// A question is a request of the server's, under its own id and the one the agent was shown.
type question struct {
	own, shown json.RawMessage
	forRoots   bool
	waiting    []func() // tells each attempt that it holds up that it is over
}

// holdAttempts stops the time limit of every running tool call, since a question
// does not say which call it belongs to. The caller holds the lock.
func (s *session) holdAttempts() (waiting []func()) {
	for _, a := range s.awaited {
		if a.asking != nil {
			waiting = append(waiting, a.asking())
		}
	}
	return waiting
}

// closeQuestion forgets a question that was answered or withdrawn. The caller holds the lock.
func (s *session) closeQuestion(key string) {
	for _, answered := range s.asked[key].waiting {
		answered()
	}
	delete(s.asked, key)
}
