package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/rebound-go/rebound"
)

const (
	clientLeft     = "client_left"
	clientLeftCode = 499 // as nginx logs it

	logBacklog = 16 << 10 // lines
	logBatch   = 32 << 10 // bytes
)

// An entry is a line of the access log. It has no query, header, client's address or error's text, which can hold secrets.
type entry struct {
	Time            string   `json:"time"`
	DurationMs      float64  `json:"duration_ms"`
	Status          int      `json:"status"`
	Method          string   `json:"method"`
	Path            string   `json:"path,omitempty"`
	Route           string   `json:"route,omitempty"`
	Upstream        string   `json:"upstream,omitempty"`
	Attempts        int      `json:"attempts"`
	FirstStatus     *int     `json:"first_status,omitempty"`
	FirstDurationMs *float64 `json:"first_duration_ms,omitempty"`
	Bytes           int64    `json:"bytes"`
	Error           string   `json:"error,omitempty"`
	Injected        bool     `json:"injected,omitempty"`
}

// An attemptRecord is what a visit has heard of its attempts. Those of a hedge may end at any time.
type attemptRecord struct {
	mu       sync.Mutex
	count    int
	upstream string // that answered, or else the latest
	answered bool
	injected bool

	hasFirst      bool
	firstStatus   int
	firstDuration time.Duration
}

// noteAttempt is an observer. The guard's events have no host.
func noteAttempt(ctx context.Context, e rebound.Event) {
	if e.Host == "" || e.Kind != rebound.EventAttempt && e.Kind != rebound.EventHedge && e.Kind != rebound.EventFault {
		return
	}
	r := &visitOf(ctx).attempts
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count = max(r.count, e.Attempt)
	r.injected = r.injected || e.Kind == rebound.EventFault
	if e.Kind != rebound.EventAttempt {
		return
	}
	if !r.answered {
		r.upstream = e.Host
	}
	if e.Attempt == 1 {
		r.hasFirst, r.firstStatus, r.firstDuration = true, e.Status, e.Duration
	}
}

// noteAnswer is needed beside the events, since that of an upgrade can come after the visit.
func (r *attemptRecord) noteAnswer(resp *http.Response) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.upstream, r.answered = resp.Request.URL.Host, true
	r.count = max(r.count, 1)
	if resp.StatusCode == http.StatusSwitchingProtocols {
		r.count = max(r.count, rebound.Attempt(resp.Request.Context()))
	}
}

func (p *Proxy) logVisit(v *visit, began time.Time) {
	e := &entry{
		Time: began.UTC().Format("2006-01-02T15:04:05.000000Z07:00"), DurationMs: millis(time.Since(began)),
		Status: v.status, Method: v.req.Method, Bytes: v.written, Error: v.failure,
	}
	if len(e.Method) > 16 || strings.Trim(e.Method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "" {
		e.Method = "_OTHER"
	}
	if p.config.LogPaths {
		path := v.req.URL.EscapedPath()
		e.Path = strings.Clone(path[:min(len(path), 1024)])
	}
	if v.policy != nil {
		e.Route = v.policy.Name()
	}
	switch {
	case v.abandoned && v.inDoubt:
		e.Status = clientLeftCode
	case v.abandoned:
		e.Status, e.Error = clientLeftCode, clientLeft
	case e.Error == "" && !v.hasAnswer:
		e.Error = guardName
	}
	v.attempts.describe(e)
	if !p.accessLog.entries.add(e) {
		p.messages.seldom("the access log is not keeping up, and loses lines")
	}
}

func (r *attemptRecord) describe(e *entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e.Attempts, e.Upstream, e.Injected = r.count, r.upstream, r.injected
	if r.hasFirst {
		e.FirstStatus, e.FirstDurationMs = new(r.firstStatus), new(millis(r.firstDuration))
	}
}

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

// An accessLog writes whole lines, several at once when they come quickly.
type accessLog struct {
	open     func() (io.WriteCloser, error)
	messages *messages
	entries  *backlog[*entry]

	mu   sync.Mutex
	file io.WriteCloser
}

func openAccessLog(open func() (io.WriteCloser, error), messages *messages) (*accessLog, error) {
	file, err := open()
	if err != nil {
		return nil, err
	}
	l := &accessLog{open: open, messages: messages, file: file}
	var batch bytes.Buffer
	encoder := json.NewEncoder(&batch)
	l.entries = newBacklog(logBacklog, func(e *entry, more bool) {
		_ = encoder.Encode(e) // it is all text and finite numbers
		if !more || batch.Len() >= logBatch {
			l.write(batch.Bytes())
			batch.Reset()
		}
	})
	return l, nil
}

func (l *accessLog) write(lines []byte) {
	l.mu.Lock()
	file := l.file
	l.mu.Unlock()
	_, err := file.Write(lines)
	if err != nil {
		l.entries.dropped.Add(uint64(bytes.Count(lines, []byte("\n"))))
		l.messages.seldom("the access log loses lines: %v", err)
	}
}

func (l *accessLog) reopen() {
	file, err := l.open()
	if err != nil {
		l.messages.say("the access log stays where it was: %v", err)
		return
	}
	l.mu.Lock()
	old := l.file
	l.file = file
	l.mu.Unlock()
	time.AfterFunc(lastWords, func() { _ = old.Close() }) // a write may have just taken it
}

func (l *accessLog) close() {
	if l.entries.close() {
		l.mu.Lock()
		defer l.mu.Unlock()
		_ = l.file.Close()
	}
}
