package proxy

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// longAgo, as a deadline, ends a transfer at once.
var longAgo = time.Unix(1, 0)

// A silence ends a read from a client, or a write to it, that stays blocked for too long. Only the time within
// one counts, so neither a long transfer nor a quiet stream is cut. It sets no deadline until then, and so undoes none of the guard's.
type silence struct {
	limit  time.Duration
	writer http.ResponseWriter
	cut    func(*http.ResponseController, time.Time) error

	mu          sync.Mutex
	timer       *time.Timer
	fired, over bool
}

func (s *silence) begin() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer == nil {
		s.timer = time.AfterFunc(s.limit, s.strike)
	} else {
		s.timer.Reset(s.limit)
	}
}

func (s *silence) pause() { s.timer.Stop() }

func (s *silence) strike() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.over {
		s.fired = true
		_ = s.cut(http.NewResponseController(s.writer), longAgo)
	}
}

func (s *silence) struck() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fired
}

// end leaves the ResponseWriter alone from now on.
func (s *silence) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.over = true
}

// An upload is a request's body. The zero value is that of a request with none.
type upload struct {
	body    io.Reader
	silence silence

	reading              sync.Mutex // held during a read
	began, ended, broken atomic.Bool
	over                 atomic.Bool
}

func (u *upload) start(w http.ResponseWriter, req *http.Request, patience time.Duration) {
	u.body = req.Body
	u.silence.limit, u.silence.writer, u.silence.cut = patience, w, (*http.ResponseController).SetReadDeadline
}

func (u *upload) unfinished() bool { return u.body != nil && !u.ended.Load() }

func (u *upload) Read(p []byte) (int, error) {
	u.reading.Lock()
	defer u.reading.Unlock()
	u.began.Store(true) // first, so that either this sees over or decline sees this
	if u.over.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	u.silence.begin()
	defer u.silence.pause()
	n, err := u.body.Read(p)
	if errors.Is(err, io.EOF) {
		u.ended.Store(true)
	} else if err != nil {
		u.broken.Store(true)
	}
	return n, err
}

// decline allows no more reads, and reports whether there has been none.
func (u *upload) decline() (untouched bool) {
	u.over.Store(true)
	return !u.began.Load()
}

// Close leaves the body to the server.
func (*upload) Close() error { return nil }

// end stops the reading. Over HTTP/1 the server then reads some more of an unfinished body, which needs a limit too.
func (u *upload) end(http1 bool) {
	u.over.Store(true)
	u.silence.end()
	if !http1 || !u.unfinished() || u.silence.struck() {
		return
	}
	control := http.NewResponseController(u.silence.writer)
	_ = control.SetReadDeadline(longAgo)
	u.reading.Lock()
	defer u.reading.Unlock()
	_ = control.SetReadDeadline(time.Now().Add(u.silence.limit))
}
