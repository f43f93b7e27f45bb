package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"time"

	"github.com/rebound-go/rebound/toolcall"
)

// maxPages bounds the walk through a server's list of tools.
const maxPages = 1000

// hints are what one life of the server has said of whether each tool may be repeated. The
// proxy's lock guards them, and they are replaced when the server says that its tools have changed.
type hints struct {
	byTool   map[string]hint
	unlisted *hint           // stands for any other tool, once a walk has seen the whole list
	listing  map[string]bool // the ids of the agent's own requests for the list
	walk     *walk           // nil if none is under way
}

type hint struct {
	repeatable bool
	expires    time.Time // zero if the list had no ttlMs
}

func (h hint) fresh() bool { return h.expires.IsZero() || time.Now().Before(h.expires) }

// A walk is one reading of the list of tools. Those who wait for it may use what it
// found, however soon that expires.
type walk struct {
	done  chan struct{}
	found map[string]hint
	err   error // why the list was not read to its end
}

func newHints() *hints { return &hints{byTool: map[string]hint{}, listing: map[string]bool{}} }

// expiryOf returns when a page of the list expires.
func expiryOf(page object) time.Time {
	const longest = 365 * 24 * time.Hour
	var ttl *float64
	if json.Unmarshal(page["ttlMs"], &ttl) != nil || ttl == nil {
		return time.Time{}
	}
	return time.Now().Add(time.Duration(min(max(*ttl, 0)*float64(time.Millisecond), float64(longest))))
}

func hintsIn(page object) map[string]hint {
	found, expires := map[string]hint{}, expiryOf(page)
	for _, tool := range page.list("tools") {
		said := tool.child("annotations")
		found[tool.text("name")] = hint{said.is("readOnlyHint") || said.is("idempotentHint"), expires}
	}
	return found
}

// A lookup waits for a server's word on whether a tool may be repeated.
type lookup func(ctx context.Context) (repeatable bool, err error)

// lookUp asks for the list of tools, unless the tool's hint is fresh. The request is queued when it
// returns, and so goes ahead of a call: a server that the call has blocked or killed could not say.
func (s *session) lookUp(tool string, meta object) lookup {
	s.mu.Lock()
	h := s.hints
	last, known := h.byTool[tool]
	if !known && h.unlisted != nil {
		last, known = *h.unlisted, true
	}
	if known && last.fresh() {
		s.mu.Unlock()
		return func(context.Context) (bool, error) { return last.repeatable, nil }
	}
	begin := h.walk == nil
	if begin {
		h.walk = &walk{done: make(chan struct{}), found: map[string]hint{}}
	}
	w := h.walk
	s.mu.Unlock()
	if begin {
		go s.walkTools(h, w, meta, s.askForPage(meta, nil))
	}
	return func(ctx context.Context) (bool, error) {
		var err error
		select {
		case <-w.done:
			err = w.err
		case <-ctx.Done():
			err = ctx.Err()
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if said, ok := w.found[tool]; ok || known && !last.repeatable {
			return said.repeatable, nil
		}
		return false, err
	}
}

func (s *session) askForPage(meta object, cursor json.RawMessage) *request {
	meta = maps.Clone(meta)
	delete(meta, "progressToken") // the rest says which revision the agent speaks
	params := members{}
	if len(meta) > 0 {
		params["_meta"] = meta
	}
	if cursor != nil {
		params["cursor"] = cursor
	}
	return s.post(objectOf(message(members{"method": "tools/list", "params": params})), nil, nil)
}

// walkTools reads the list, from the request for its first page on.
func (s *session) walkTools(h *hints, w *walk, meta object, next *request) {
	ctx, cancel := context.WithTimeout(s.ctx, handshakeTime)
	defer cancel()
	var page object
	for followed := map[string]bool{}; ; {
		reply := next.wait(ctx)
		if reply.Kind != toolcall.Result {
			if reply.Kind >= toolcall.Lost {
				w.err = errors.New(reply.Text)
			}
			page = nil
			break
		}
		page = reply.Value.(object).child("result")
		found := hintsIn(page)
		s.mu.Lock()
		maps.Copy(w.found, found)
		maps.Copy(h.byTool, found)
		s.mu.Unlock()
		// An empty cursor is a cursor. A server that means the end by it starts over, and gives it again.
		cursor := page.key("nextCursor")
		if cursor == "" || followed[cursor] || len(followed) == maxPages {
			break
		}
		followed[cursor] = true
		next = s.askForPage(meta, page["nextCursor"])
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if page != nil {
		h.byTool, h.unlisted = maps.Clone(w.found), &hint{expires: expiryOf(page)}
	}
	h.walk = nil
	close(w.done)
}

// repeatableNow asks the server that the next attempt would go to.
func (p *proxy) repeatableNow(ctx context.Context, tool string, meta object) (bool, error) {
	s, err := p.responsiveServer(ctx)
	if err != nil {
		return false, err
	}
	return s.lookUp(tool, meta)(ctx)
}
