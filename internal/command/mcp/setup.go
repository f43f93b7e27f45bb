package mcp

import (
	"maps"
	"slices"
	"strings"
)

// listen is the request that stays open for notifications, in the 2026-07-28 revision.
const listen = "subscriptions/listen"

// setup is what the agent has told the server that a new one must be told too. The
// proxy's lock guards it.
type setup struct {
	initialize, initialized object
	settings                map[string]object // the log level, subscriptions, and open listen requests
	roots                   rootsHistory
}

func (u *setup) keep(name string, m object) {
	if u.settings == nil {
		u.settings = map[string]object{}
	}
	u.settings[name] = m
}

func (u *setup) forget(key string) { delete(u.settings, listen+key) }

func (u *setup) sent(m object) {
	switch m.text("method") {
	case "notifications/initialized":
		u.initialized = m
	case listen:
		u.keep(listen+m.key("id"), m)
	}
}

func (u *setup) answered(request, response object) {
	switch method, uri := request.text("method"), request.child("params").text("uri"); {
	case method == listen:
		u.forget(request.key("id"))
	case response["result"] == nil:
	case method == "initialize":
		u.initialize = request
		u.roots.offered = request.child("params").child("capabilities").child("roots") != nil
	case method == "logging/setLevel", method == "resources/subscribe":
		u.keep(method+uri, request)
	case method == "resources/unsubscribe":
		delete(u.settings, "resources/subscribe"+uri)
	}
}

// A step is a line that restores something, and the answer to wait for, if any.
type step struct {
	line   []byte
	answer chan object
}

func (u *setup) replay(s *session) (steps []step) {
	if u.initialize != nil {
		id, key := s.newID()
		s.awaited[key] = attempt{answer: make(chan object, 1)}
		steps = append(steps, step{u.initialize.with("id", encode(id)), s.awaited[key].answer})
		if u.initialized != nil {
			steps = append(steps, step{line: encode(u.initialized)})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(u.settings)) {
		if m := u.settings[name]; m.text("method") == listen {
			s.passed[m.key("id")], steps = m, append(steps, step{line: encode(m)})
		} else {
			id, _ := s.newID()
			steps = append(steps, step{line: m.with("id", encode(id))})
		}
	}
	return steps
}

// rootsToRestore returns the history that a new server's wait for the roots goes by. It is empty
// unless the whole handshake is replayed, since a server asks only after that.
func (u *setup) rootsToRestore() rootsHistory {
	if u.initialize == nil || u.initialized == nil {
		return rootsHistory{}
	}
	return u.roots
}

// isOwn reports whether an id was made here.
func (p *proxy) isOwn(key string) bool { return strings.HasPrefix(key, "string "+p.prefix) }
