package mcp

import (
	"context"
	"encoding/json"
	"math"
	"sync"
	"time"

	"github.com/rebound-go/rebound/internal/tools"
)

// orderWait is how long the agent's next message waits for a call to be on its way,
// which keeps them in order unless the policy holds the call back.
const orderWait = 20 * time.Millisecond

// A call is one of the agent's tool calls, over all of its attempts.
type call struct {
	cancel   context.CancelFunc
	token    json.RawMessage // the agent's progress token, if attempts get their own in its place
	progress float64         // the most that the agent has been told
}

func (p *proxy) startCall(m object) {
	ctx, cancel := context.WithCancel(p.ctx)
	c, params := &call{cancel: cancel, progress: math.Inf(-1)}, m.child("params")
	key, tool := m.key("id"), params.text("name")
	meta := params.child("_meta")
	if meta.key("progressToken") != "" && params["task"] == nil { // a task's token outlasts its call
		c.token = meta["progressToken"]
	}
	p.mu.Lock()
	p.running[key] = c
	p.mu.Unlock()

	p.fetchHints(tool, meta)
	underWay := make(chan struct{})
	queued := sync.OnceFunc(func() { close(underWay) })
	p.calls.Go(func() {
		defer cancel()
		reply, failure := p.rules.Do(ctx, tools.Call{
			Tool:       tool,
			Send:       func(ctx context.Context) *tools.Reply { return p.request(ctx, m, c, queued) },
			Repeatable: func(ctx context.Context) bool { return p.repeatable(ctx, tool, meta) },
		})
		queued()
		p.mu.Lock()
		delete(p.running, key)
		p.mu.Unlock()
		switch {
		case ctx.Err() != nil: // a cancelled request is not answered
		case reply != nil:
			p.toAgent(reply.Value.(object).with("id", m["id"]))
		default:
			p.toAgent(message(members{"id": m["id"], "result": members{
				"isError": true, "resultType": "complete", "content": []members{{"type": "text", "text": failure}},
			}}))
		}
	})
	if time.Since(p.heldAt) > time.Second { // many held calls must not keep a cancellation waiting
		select {
		case <-underWay:
		case <-time.After(orderWait):
			p.heldAt = time.Now()
		}
	}
}

// request sends a request under a new id, and waits for its end. The id is its progress
// token too, so that progress from an attempt that is over reaches nobody.
func (p *proxy) request(ctx context.Context, m object, c *call, queued func()) *tools.Reply {
	s, err := p.server()
	if err != nil {
		return &tools.Reply{Kind: tools.NotSent, Text: err.Error()}
	}
	id, key := p.newID()
	if c != nil && c.token != nil {
		params := m.child("params")
		m["params"] = params.with("_meta", params.child("_meta").with("progressToken", id))
	}
	out := &outgoing{line: m.with("id", id)}
	answer := s.expect(key, c)
	defer s.unexpect(key)
	s.enqueue(out)
	queued()
	reply := &tools.Reply{Kind: tools.Lost}
	select {
	case response := <-answer:
		return replyOf(response)
	case <-s.gone:
		reply.Text = s.ending
	case <-ctx.Done():
		reply.Text = ctx.Err().Error()
	}
	if len(answer) > 0 {
		return replyOf(<-answer)
	}
	if out.taken.CompareAndSwap(false, true) {
		reply.Kind = tools.NotSent
	} else {
		s.enqueue(&outgoing{line: cancellation(id, reply.Text)})
	}
	return reply
}

// progressFor returns what the agent is to get for an attempt's progress, if anything. A retry
// starts again from nothing, but the agent's values must rise. The caller holds the lock.
func (s *session) progressFor(m, params object) []byte {
	var value float64
	c := s.awaited[params.key("progressToken")].call
	if c == nil || json.Unmarshal(params["progress"], &value) != nil || value <= c.progress {
		return nil
	}
	c.progress = value
	return m.with("params", params.with("progressToken", c.token))
}
