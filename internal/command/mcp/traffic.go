package mcp

import (
	"errors"
	"io"
	"maps"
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
func (s *session) write(w io.WriteCloser, restore []step, roots rootsHistory) {
	defer w.Close()
	if err := s.restore(w, restore, roots); err != nil {
		s.mu.Lock()
		s.unfit = err
		s.mu.Unlock()
		s.stop()
		return
	}
	s.ready.Store(true)
	for s.flush(w, false) {
		select {
		case <-s.wake:
		case <-s.gone:
			return
		}
	}
}

// restore brings a restarted server to where the last one was, or says why it must not be used.
func (s *session) restore(w io.Writer, steps []step, roots rootsHistory) error {
	for _, step := range steps {
		send(w, step.line)
		if step.answer == nil {
			continue
		}
		if response, _ := s.holdQueue(w, step.answer, handshakeTime); response["result"] == nil {
			return errors.New("the restarted server did not accept initialize")
		}
	}
	if !s.awaitRoots(w, roots) {
		return errors.New("the restarted server asked for the roots, and got no answer")
	}
	if len(steps) > 0 && s.isStopping() { // that cut the waits short
		return errors.New("the restarted server stopped before it was ready")
	}
	return nil
}

func send(w io.Writer, line []byte) bool {
	_, err := w.Write(append(line, '\n'))
	return err == nil
}

// flush sends the queue, or only what is urgent in it. It reports whether the server's input is still open.
func (s *session) flush(w io.Writer, urgentOnly bool) bool {
	s.queueing.Lock()
	var due, held []*outgoing
	for _, out := range s.queue {
		if urgentOnly && !out.urgent {
			held = append(held, out)
		} else {
			due = append(due, out)
		}
	}
	s.queue = held
	s.queueing.Unlock()
	for _, out := range due {
		if out.line == nil || out.taken.CompareAndSwap(false, true) && !s.deliver(w, out) {
			s.stop()
			return false
		}
	}
	return true
}

func (s *session) deliver(w io.Writer, out *outgoing) bool {
	if out.toolCall {
		s.called.Store(true)
	}
	return send(w, out.line)
}

// holdQueue sends only what is urgent, until an event, the limit or the server's end. It
// reports whether the event came.
func (s *session) holdQueue(w io.Writer, event <-chan object, limit time.Duration) (object, bool) {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for s.flush(w, true) {
		select {
		case <-s.wake:
			continue
		case value := <-event:
			return value, true
		case <-timer.C:
		case <-s.stopping:
		case <-s.gone:
		}
		break
	}
	return nil, false
}

func (s *session) expect(key string, a attempt) chan object {
	s.mu.Lock()
	defer s.mu.Unlock()
	a.answer = make(chan object, 1)
	s.awaited[key], s.working = a, true
	return a.answer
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
	s.setup.sent(m)
	if live && key != "" {
		s.passed[key] = m
		if m.text("method") == "tools/list" {
			s.hints.listing[key] = true
		}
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
	s.noteMessage()
	switch {
	case s.session != s: // all that it left open has been answered
		return nil
	case method == "" && key != "":
		return s.routeResponse(m, key, line)
	case method != "" && key != "":
		// A new server counts from the start again, and the agent may still answer the old one.
		q := question{own: m["id"], shown: m["id"], forRoots: method == "roots/list"}
		if q.forRoots {
			s.noteRootsAsked()
		}
		if method == "elicitation/create" || method == "sampling/createMessage" {
			q.waiting = s.holdAttempts()
		}
		if s.restarted {
			var id string
			id, key = s.newID()
			q.shown = encode(id)
			line = m.with("id", q.shown)
		}
		s.closeQuestion(key) // a server may use an id again
		s.asked[key] = q
	case method == "notifications/cancelled":
		for key, q := range s.asked {
			if params := m.child("params"); (object{"id": q.own}).key("id") == params.key("requestId") {
				if s.closeQuestion(key); s.restarted {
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
	s.working = true
	if s.isOwn(key) {
		if s.awaited[key].call != nil {
			s.setup.roots.served = true
		}
		select {
		case s.awaited[key].answer <- m:
		default: // its attempt is over
		}
		return nil
	}
	if request := s.passed[key]; request != nil {
		delete(s.passed, key)
		s.setup.answered(request, m)
	}
	if s.hints.listing[key] { // a list that was asked for before a change may be from before it
		delete(s.hints.listing, key)
		maps.Copy(s.hints.byTool, hintsIn(m.child("result")))
	}
	return line
}
