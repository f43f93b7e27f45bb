package gauntlet

import (
	"flag"
	"os"
	"slices"
	"sync"
	"testing"
)

var (
	full  = flag.Bool("gauntlet.full", false, "run every trial, and print the tables")
	cells = flag.Bool("gauntlet.cells", false, "log each trial's figures")
)

// A cell names a trial.
type cell struct {
	situation string
	way       *way
	policy    *policy
}

// applies reports whether a way can meet a situation at all.
func applies(s *situation, w *way) bool {
	switch {
	case s.wire != noEvent: // only a client's policy has a part in this
		return w != viaDo && (!w.server || s.wire == recycled)
	case w == viaHTTP1 && len(s.calls) > 500: // it would show what HTTP/2 does, and need a connection for each call
		return false
	case s.keyed: // a gRPC client's key is its connection's target
		return w != viaGRPC
	case s.kind == healthy && w == viaDo: // Do cannot see a transfer's progress
		return !slices.ContainsFunc(s.calls, func(c call) bool { return c.pieces > 0 })
	}
	return true
}

// entrants returns the policies that run in a situation. The quick form runs all of Rebound's
// in the small situations through Do, and elsewhere those that most users will have.
func entrants(s *situation, w *way, all []*policy) []*policy {
	return slices.DeleteFunc(slices.Clone(all), func(p *policy) bool {
		switch {
		case p.peer != nil: // none of them keeps state for each key
			return !*full || !p.peer.serves(w) || s.keyed
		case w.server && p.repeats, !w.server && p == httpGuard:
			return true
		case *full:
			return false
		case w.server:
			return p != guard
		case w == viaDo && len(s.calls) <= 400:
			return false
		case w == viaDo:
			return !slices.Contains([]string{"default", "headline", "client", "breaker", "load"}, p.name)
		}
		return p != byDefault && p != headline
	})
}

func TestGauntlet(t *testing.T) {
	var mu sync.Mutex
	all, policies, results := situations(), append(recommended(), peers...), map[cell]result{}
	if *full {
		t.Cleanup(func() { report{all, policies, results}.print(os.Stdout) })
	}
	for i := range all {
		for _, w := range ways {
			s := &all[i]
			if !applies(s, w) || !*full && !s.quick.includes(w) {
				continue
			}
			t.Run(subtestName(s.name)+"/"+subtestName(w.name), func(t *testing.T) {
				if !s.sockets { // real time is not to be shared
					t.Parallel()
				}
				base := run(t, s, w, none)
				for _, p := range append(entrants(s, w, policies), none) {
					t.Run(p.name, func(t *testing.T) {
						c, res := cell{s.name, w, p}, base.against(t, p)
						mu.Lock()
						results[c] = res
						mu.Unlock()
						check(t, c, res)
					})
				}
			})
		}
	}
}

// against runs a trial that had no policy again, under the given one.
func (t *trial) against(test *testing.T, p *policy) result {
	if p == none {
		res := t.measure(t)
		if t.kind == healthy && t.answer == nil && !t.sockets && res.lost > 0 {
			test.Errorf("the service is healthy, but %d calls were lost with no policy", res.lost)
		}
		return res
	}
	return run(test, t.situation, t.way, p).measure(t)
}

func check(t *testing.T, c cell, res result) {
	if *cells {
		t.Logf("%+v", res)
	}
	if res.miss != "" && knownMissOf(c) == nil {
		t.Errorf("%s %s", c.policy.line, res.miss)
	}
}

// subtestName leaves out what has a meaning in the pattern of -run.
func subtestName(name string) string {
	return string(slices.DeleteFunc([]byte(name), func(b byte) bool { return b == '/' || b == ',' }))
}
