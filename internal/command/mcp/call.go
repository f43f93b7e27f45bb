package mcp

import (
	"context"
	"encoding/json"
	"math"
	"sync"
	"time"

	"github.com/rebound-go/rebound/toolcall"
)

// orderWait is how long the agent's next message waits for a call to be on its way,
// which keeps them in order unless the policy holds the call back.
const orderWait = 20 * time.Millisecond

// A call is one of the agent's tool calls, over all of its attempts.
type call struct {
	tool     string
	meta     object
	hint     lookup // from the server that first had the call
	left     bool   // a server has had it
	cancel   context.CancelFunc
	token    json.RawMessage // the agent's progress token, if attempts get their own in its place
	progress float64         // the most that the agent has been told
}

func (p *proxy) startCall(m object) {
	ctx, cancel := context.WithCancel(p.ctx)
	key, params := m.key("id"), m.child("params")
	c := &call{tool: params.text("name"), meta: params.child("_meta"), cancel: cancel, progress: math.Inf(-1)}
	if c.meta.key("progressToken") != "" && params["task"] == nil { // a task's token outlasts its call
		c.token = c.meta["progressToken"]
	}
	p.mu.Lock()
	p.running[key] = c
	p.mu.Unlock()

	underWay := make(chan struct{})
	queued := sync.OnceFunc(func() { close(underWay) })
	p.calls.Go(func() {
		defer cancel()
		reply, failure := p.rules.Do(ctx, toolcall.Call{
			Tool:       c.tool,
			Arguments:  func() []byte { return params["arguments"] },
			Send:       func(ctx context.Context) *toolcall.Reply { return p.send(ctx, m, c, queued) },
			Repeatable: func(ctx context.Context) bool { return p.wasRepeatable(ctx, c) },
			Recheck:    func(ctx context.Context) (bool, error) { return p.repeatableNow(ctx, c.tool, c.meta) },
		})
		queued()
		p.mu.Lock()
		delete(p.running, key)
		p.mu.Unlock()
		switch {
		case ctx.Err() != nil: // a cancelled request is not answered
		case reply != nil:
			p.toAgent(reply.Value.(object).with("id", m["id"]))
		case params.child("task") != nil: // its result must be a task, which a tool error is not
			p.fail(m["id"], failure)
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

// send makes one attempt.
func (p *proxy) send(ctx context.Context, m object, c *call, queued func()) *toolcall.Reply {
	s, err := p.responsiveServer(ctx)
	if err != nil {
		return &toolcall.Reply{Kind: toolcall.NotSent, Text: err.Error()}
	}
	if !c.left {
		c.hint = s.lookUp(c.tool, c.meta)
	}
	sent := s.post(m, c, func() func() { return toolcall.Asking(ctx) })
	queued()
	reply := sent.wait(ctx)
	if reply.Kind == toolcall.Lost && ctx.Err() != nil {
		s.suspectHang(c.meta, c.hint)
	}
	c.left = c.left || reply.Kind != toolcall.NotSent
	return reply
}

// wasRepeatable goes by the server that first had the call. If that one died before it
// could say, the next speaks for it.
func (p *proxy) wasRepeatable(ctx context.Context, c *call) bool {
	repeatable, err := c.hint(ctx)
	if err != nil && ctx.Err() == nil {
		repeatable, _ = p.repeatableNow(ctx, c.tool, c.meta)
	}
	return repeatable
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
