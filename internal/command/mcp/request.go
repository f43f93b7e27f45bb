package mcp

import (
	"context"

	"github.com/rebound-go/rebound/toolcall"
)

// A request is one that was made here, and has been queued for the server.
type request struct {
	session *session
	id, key string
	out     *outgoing
	answer  chan object
}

// post queues a request under a new id. The id is its progress token too, so that
// progress from an attempt that is over reaches nobody. The last two are nil unless it is a tool call.
func (s *session) post(m object, c *call, asking func() (answered func())) *request {
	id, key := s.newID()
	if c != nil && c.token != nil {
		params := m.child("params")
		m["params"] = params.with("_meta", params.child("_meta").with("progressToken", encode(id)))
	}
	r := &request{session: s, id: id, key: key, out: &outgoing{line: m.with("id", encode(id)), toolCall: c != nil}, answer: s.expect(key, attempt{call: c, asking: asking})}
	s.enqueue(r.out)
	return r
}

// wait returns the request's end. If that is no answer, it withdraws or cancels the request.
func (r *request) wait(ctx context.Context) *toolcall.Reply {
	s := r.session
	defer s.unexpect(r.key)
	reply := &toolcall.Reply{Kind: toolcall.Lost}
	select {
	case response := <-r.answer:
		return replyOf(response)
	case <-s.gone:
		reply.Text = s.ending
	case <-ctx.Done():
		reply.Text = ctx.Err().Error()
	}
	if len(r.answer) > 0 {
		return replyOf(<-r.answer)
	}
	if r.out.taken.CompareAndSwap(false, true) {
		reply.Kind = toolcall.NotSent
	} else {
		s.enqueue(&outgoing{line: cancellation(r.id, reply.Text)})
	}
	return reply
}
