package proxy

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/rebound-go/rebound"
)

// messages are the lines for whoever runs the proxy. A reader that falls behind loses some, and holds up no request.
type messages struct {
	lines *backlog[string]

	mu       sync.Mutex
	quietTil time.Time
	skipped  int
}

func newMessages(to io.Writer) *messages {
	return &messages{lines: newBacklog(256, func(line string, _ bool) { fmt.Fprintln(to, "rebound:", line) })}
}

func (m *messages) say(format string, args ...any) { m.lines.add(fmt.Sprintf(format, args...)) }

// seldom is for what can happen to every request. It says one such thing a second.
func (m *messages) seldom(format string, args ...any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if now.Before(m.quietTil) {
		m.skipped++
		return
	}
	line := strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " ")
	if m.skipped > 0 {
		line += fmt.Sprintf(" (%d earlier messages were left out)", m.skipped)
	}
	m.quietTil, m.skipped = now.Add(time.Second), 0
	m.lines.add(line)
}

// Write takes the server's own log.
func (m *messages) Write(line []byte) (int, error) {
	m.seldom("%s", line)
	return len(line), nil
}

func (m *messages) observe(_ context.Context, e rebound.Event) {
	switch e.Kind {
	case rebound.EventUpdate:
		m.say("%q is now %s", e.Policy, e.Line)
	case rebound.EventBreakerChange:
		subject := "a breaker"
		if e.Shadow {
			subject = "a shadowed breaker"
		}
		if e.Host != "" {
			subject += " for " + e.Host
		}
		m.say("%q: %s is now %s", e.Policy, subject, e.To)
	default:
	}
}
