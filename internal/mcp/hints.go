package mcp

import (
	"context"
	"maps"
	"sync"

	"github.com/rebound-go/rebound/internal/tools"
)

// maxPages bounds the walk through a server's list of tools.
const maxPages = 1000

// hints are whether each tool may be repeated. The proxy's lock guards them, and they are
// replaced when the server says that its tools have changed.
type hints struct {
	repeatable map[string]bool
	fetched    chan struct{} // closed when the walk that was begun here ends; nil if there is none
}

func newHints() *hints { return &hints{repeatable: map[string]bool{}} }

func (h *hints) learn(list object) {
	for _, tool := range list.list("tools") {
		said := tool.child("annotations")
		h.repeatable[tool.text("name")] = said.is("readOnlyHint") || said.is("idempotentHint")
	}
}

// fetchHints asks for the list of tools, if the agent has not listed this one. It does so ahead of a
// call, since a server that the call has blocked or killed could not say. The channel is nil if the
// hint is known.
func (p *proxy) fetchHints(tool string, meta object) (h *hints, fetched <-chan struct{}) {
	p.mu.Lock()
	h = p.hints
	_, known := h.repeatable[tool]
	begin := !known && h.fetched == nil
	if begin {
		h.fetched = make(chan struct{})
	}
	done := h.fetched
	p.mu.Unlock()
	if begin {
		queued := make(chan struct{})
		go func() {
			defer close(done)
			p.walkTools(h, meta, sync.OnceFunc(func() { close(queued) }))
		}()
		select {
		case <-queued:
		case <-done:
		}
	}
	if known {
		return h, nil
	}
	return h, done
}

func (p *proxy) walkTools(h *hints, meta object, queued func()) {
	ctx, cancel := context.WithTimeout(p.ctx, handshakeTime)
	defer cancel()
	meta = maps.Clone(meta)
	delete(meta, "progressToken") // the rest says which revision the agent speaks
	params := members{}
	if len(meta) > 0 {
		params["_meta"] = meta
	}
	for page, more := 0, true; more && page < maxPages; page++ {
		reply := p.request(ctx, objectOf(message(members{"method": "tools/list", "params": params})), nil, queued)
		result := object{}
		if reply.Kind == tools.Result {
			result = reply.Value.(object).child("result")
		}
		p.mu.Lock()
		if h.learn(result); reply.Kind >= tools.Lost {
			h.fetched = nil // so that it is tried again
		}
		p.mu.Unlock()
		params["cursor"], more = result["nextCursor"], result.text("nextCursor") != ""
	}
}

// repeatable waits for a tool's hint. A walk that a crash cut short is made once more.
func (p *proxy) repeatable(ctx context.Context, tool string, meta object) bool {
	for range 2 {
		h, fetched := p.fetchHints(tool, meta)
		if fetched != nil {
			select {
			case <-fetched:
			case <-ctx.Done():
			}
		}
		p.mu.Lock()
		repeatable, known := h.repeatable[tool]
		p.mu.Unlock()
		if known || ctx.Err() != nil {
			return repeatable
		}
	}
	return false
}
