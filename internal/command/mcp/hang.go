package mcp

import (
	"context"
	"fmt"
	"time"
)

// hangTime is how long a server may ignore a probe before it is taken to hang.
var hangTime = 10 * time.Second

// patience multiplies hangTime for a server that has yet to speak, and so may be starting. It does so too if a write was
// given up: a server that does one thing at a time may still be busy with it, and stopping it could leave it half done.
const patience = 6

// A silence is a stretch in which the server has sent nothing, although it was probed. The
// proxy's lock guards it.
type silence struct {
	earlier []string // the tool calls that were sent before the probe
	limit   time.Duration
	broken  chan struct{}
}

// suspectHang probes the server after a request was given up, and stops it if it stays
// silent. hint is the tool's, or nil if the request was no tool call.
func (s *session) suspectHang(meta object, hint lookup) {
	quiet, isNew := s.beginSilence()
	if isNew {
		go s.probe(quiet, meta)
	}
	if hint != nil {
		go s.allowForWrite(quiet, hint)
	}
}

func (s *session) allowForWrite(quiet *silence, hint lookup) {
	ctx, cancel := context.WithTimeout(s.ctx, hangTime/10)
	defer cancel()
	if repeatable, _ := hint(ctx); !repeatable {
		s.mu.Lock()
		defer s.mu.Unlock()
		quiet.limit = patience * hangTime
	}
}

func (s *session) beginSilence() (quiet *silence, isNew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.silence != nil {
		return s.silence, false
	}
	s.silence = &silence{limit: hangTime, broken: make(chan struct{})}
	if !s.spoke {
		s.silence.limit *= patience
	}
	for key, a := range s.awaited {
		if a.call != nil {
			s.silence.earlier = append(s.silence.earlier, key)
		}
	}
	return s.silence, true
}

// noteMessage ends any silence. The caller holds the lock.
func (s *session) noteMessage() {
	if s.silence != nil {
		close(s.silence.broken)
	}
	s.spoke, s.silence = true, nil
}

// responsiveServer waits until a server that may hang has spoken or been replaced. A call
// that was sent to it meanwhile could be lost with it, and a write left in doubt.
func (p *proxy) responsiveServer(ctx context.Context) (*session, error) {
	for {
		s, err := p.server()
		if err != nil {
			return nil, err
		}
		p.mu.Lock()
		quiet := s.silence
		p.mu.Unlock()
		if quiet == nil {
			return s, nil
		}
		select {
		case <-quiet.broken:
			return s, nil
		case <-s.gone:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// probe asks for the list of tools, which unlike ping is in every revision.
func (s *session) probe(quiet *silence, meta object) {
	request := s.askForPage(meta, nil)
	defer s.unexpect(request.key)
	ticks := time.NewTicker(hangTime / 10)
	defer ticks.Stop()
	for since := time.Now(); ; {
		select {
		case <-s.gone:
			return
		case <-s.ctx.Done():
			return
		case <-ticks.C:
		}
		s.mu.Lock()
		broken := s.silence != quiet
		if s.excused(quiet) {
			since = time.Now()
		}
		hangs := !broken && time.Since(since) >= quiet.limit
		if hangs {
			s.unfit = fmt.Errorf("the server was stopped after %v of silence", quiet.limit)
			s.stop()
		}
		s.mu.Unlock()
		if broken || hangs {
			return
		}
	}
}

// excused reports whether the server is being set up, may be waiting for the agent, or may be busy
// with a call that is still wanted. The caller holds the lock.
func (s *session) excused(quiet *silence) bool {
	for _, key := range quiet.earlier {
		if s.awaited[key].call != nil {
			return true
		}
	}
	return !s.ready.Load() || len(s.asked) > 0 || s.delivering.Load()
}
