package mcp

import (
	"io"
	"os"
	"time"
)

// handshakeTime is how long a restarted server has to answer initialize.
const handshakeTime = time.Minute

func (s *session) enqueue(out *outgoing) {
	s.queueing.Lock()
	s.queue = append(s.queue, out)
	s.queueing.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// write restores what an earlier server had been told, and then sends the queue.
func (s *session) write(w io.WriteCloser, restore []step) {
	defer w.Close()
	send := func(line []byte) bool {
		_, err := w.Write(append(line, '\n'))
		return err == nil
	}
	for _, step := range restore {
		if send(step.line); step.answer != nil && !s.succeeds(step.answer) {
			logf("the restarted server did not accept initialize")
			s.stop()
			return
		}
	}
	for {
		select {
		case <-s.wake:
		case <-s.gone:
			return
		}
		s.queueing.Lock()
		queue := s.queue
		s.queue = nil
		s.queueing.Unlock()
		for _, out := range queue {
			if out.line == nil || out.taken.CompareAndSwap(false, true) && !send(out.line) {
				s.stop()
				return
			}
		}
	}
}

func (s *session) succeeds(answer <-chan object) bool {
	select {
	case response := <-answer:
		return response["result"] != nil
	case <-s.gone:
	case <-time.After(handshakeTime):
	}
	return false
}

func (s *session) expect(key string, c *call) chan object {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaited[key], s.working = attempt{make(chan object, 1), c}, true
	return s.awaited[key].answer
}

func (s *session) unexpect(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.awaited, key)
}

// forward passes on a message of the agent's as it was written.
func (s *session) forward(m object, line []byte) {
	s.mu.Lock()
	live, key := s.session == s, m.key("id")
	if s.setup.sent(m); live && key != "" {
		s.passed[key] = m
	}
	s.mu.Unlock()
	if !live && key != "" && m.text("method") != listen {
		s.fail(m["id"], "the server exited")
	}
	s.enqueue(&outgoing{line: line})
}

func (s *session) fromServer(line []byte) {
	m := objectOf(line)
	if !isProtocol(m, line) {
		_, _ = os.Stderr.Write(append(line, '\n')) // a log line, which would break the agent's parser
		return
	}
	if line = s.route(m, line); line != nil {
		s.delivering.Store(true)
		defer s.delivering.Store(false)
		s.toAgent(line)
	}
}

// route returns what the agent is to get for a message of the server's, if anything.
func (s *session) route(m object, line []byte) []byte {
	method, key := m.text("method"), m.key("id")
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.session != s: // all that it left open has been answered
		return nil
	case method == "" && key != "":
		return s.routeResponse(m, key, line)
	case method != "" && key != "":
		// A new server counts from the start again, and the agent may still answer the old one.
		q := question{m["id"], m["id"]}
		if s.restarted {
			var id string
			id, key = s.newID()
			q.shown, line = encode(id), m.with("id", id)
		}
		s.asked[key] = q
	case method == "notifications/cancelled":
		for key, q := range s.asked {
			if params := m.child("params"); (object{"id": q.own}).key("id") == params.key("requestId") {
				if delete(s.asked, key); s.restarted {
					line = m.with("params", params.with("requestId", q.shown))
				}
			}
		}
	case method == "notifications/progress" && s.isOwn(m.child("params").key("progressToken")):
		return s.progressFor(m, m.child("params"))
	case method == "notifications/tools/list_changed":
		s.hints = newHints()
	}
	return line
}

func (s *session) routeResponse(m object, key string, line []byte) []byte {
	if s.working = true; s.isOwn(key) {
		select {
		case s.awaited[key].answer <- m:
		default: // its attempt is over
		}
		return nil
	}
	if request := s.passed[key]; request != nil {
		delete(s.passed, key)
		if s.setup.answered(request, m); request.text("method") == "tools/list" {
			s.hints.learn(m.child("result"))
		}
	}
	return line
}
