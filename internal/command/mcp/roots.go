package mcp

import (
	"io"
	"time"
)

const (
	// rootsExpectedWait is how long a restarted server has to ask for the roots, if an earlier one did so unprompted.
	rootsExpectedWait = 5 * time.Second
	// rootsPossibleWait is how long it has if it may not ask at all, or only during a tool call.
	rootsPossibleWait = time.Second
	// rootsAnswerWait is how long the agent has to answer.
	rootsAnswerWait = 10 * time.Second
	// rootsReadWait is how long the server has to show, by answering a ping, that it has read the answer.
	rootsReadWait = 2 * time.Second
	// rootsApplyTime is left for the server to act on the answer. The protocol has no
	// message to say that it has, and a server may look at each folder first.
	rootsApplyTime = 500 * time.Millisecond
)

// rootsHistory is what the servers so far have shown of their need for the agent's
// roots. The proxy's lock guards it.
type rootsHistory struct {
	offered    bool // the agent said in initialize that it has roots
	asked      bool
	unprompted bool // a server asked while it had no tool call
	given      bool // the agent has told a server its roots
	served     bool // a server has answered a tool call
}

// askWait returns how long to wait for a restarted server to ask for the roots.
func (h rootsHistory) askWait() time.Duration {
	switch {
	case h.unprompted:
		return rootsExpectedWait
	case h.asked, h.offered && !h.served:
		return rootsPossibleWait
	}
	return 0
}

// rootsExchange is one server's first request for the roots.
type rootsExchange struct {
	asked, answered chan object // nothing is sent on them; they are closed
}

// noteRootsAsked records a server's request for the roots. The caller holds the lock.
func (s *session) noteRootsAsked() {
	history := &s.setup.roots
	history.asked = true
	history.unprompted = history.unprompted || !s.called.Load()
	closeOnce(s.roots.asked)
}

// noteRootsAnswered records the agent's answer, which has been queued. The caller holds the lock.
func (s *session) noteRootsAnswered(answer object) {
	history := &s.setup.roots
	history.given = history.given || answer["result"] != nil
	closeOnce(s.roots.answered)
}

// awaitRoots holds the queue back until a restarted server has the agent's roots. Until then
// it would act within other bounds, such as the folders on its command line. It reports
// whether the server may be used.
func (s *session) awaitRoots(w io.Writer, history rootsHistory) bool {
	if history.askWait() == 0 {
		return true
	}
	if _, ok := s.holdQueue(w, s.roots.asked, history.askWait()); !ok {
		return true
	}
	if _, ok := s.holdQueue(w, s.roots.answered, rootsAnswerWait); !ok {
		return !history.given
	}
	id, key := s.newID()
	pong := s.expect(key, attempt{})
	defer s.unexpect(key)
	s.enqueue(&outgoing{line: message(members{"id": id, "method": "ping"}), urgent: true})
	s.holdQueue(w, pong, rootsReadWait)
	s.holdQueue(w, nil, rootsApplyTime)
	return true
}

func closeOnce(c chan object) {
	select {
	case <-c:
	default:
		close(c)
	}
}
