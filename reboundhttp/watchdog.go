package reboundhttp

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/words"
)

// smallBody is a size that goes into the socket at once, so that there is no
// progress to follow. Left unwrapped, it shares a packet with the headers.
const smallBody = 16 << 10

// A watchdog owns an attempt's context, and ends it after too long a silence. A
// nil one does nothing.
type watchdog struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	limit  time.Duration
	kept   bool // the response body has taken over the context

	mu       sync.Mutex
	timer    seam.Timer
	idle     time.Duration // set once the timer serves the body
	answered bool
	fired    bool
}

// start returns the attempt's context.
func (w *watchdog) start(ctx context.Context, limit time.Duration) context.Context {
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.limit = limit
	if limit > 0 {
		w.timer.Set(limit, w)
	}
	return w.ctx
}

// Ring ends the attempt, whose time has run out.
func (w *watchdog) Ring() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fired = w.ctx.Err() == nil
	if w.idle > 0 {
		w.cancel(&idleError{w.idle})
	}
	w.cancel(rebound.ErrTimeout)
}

// followUpload restarts the clock whenever the request's body moves.
func (w *watchdog) followUpload(out *http.Request) {
	if w == nil || w.limit == 0 || out.GetBody != nil && out.ContentLength > 0 && out.ContentLength <= smallBody {
		return
	}
	out.Body = &upload{out.Body, w}
	if get := out.GetBody; get != nil {
		out.GetBody = func() (io.ReadCloser, error) {
			body, err := get()
			if err != nil {
				return nil, err
			}
			return &upload{body, w}, nil
		}
	}
}

type upload struct {
	io.ReadCloser
	watchdog *watchdog
}

// Read keeps its reads small, since HTTP/2 would take half a megabyte at a time
// and then seem silent while it sends them.
func (u *upload) Read(p []byte) (int, error) {
	u.watchdog.progress() // the last chunk has gone
	n, err := u.ReadCloser.Read(p[:min(len(p), chunkSize)])
	u.watchdog.progress()
	return n, err
}

func (w *watchdog) progress() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.answered {
		w.timer.Postpone(w.limit)
	}
}

// headersArrived stops the clock, and reports whether time had run out.
func (w *watchdog) headersArrived() (timedOut bool) {
	if w == nil || w.limit == 0 {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	running := !w.answered && w.timer.Stop()
	w.answered = true
	return !running && (w.fired || w.ctx.Err() == nil)
}

// keepFor keeps the context alive until the response's body ends, and bounds
// each read of it.
func (w *watchdog) keepFor(resp *http.Response, idle time.Duration) {
	if w == nil {
		return
	}
	w.kept = true
	if !hasBody(resp.Body) {
		w.end()
		return
	}
	if idle > 0 && resp.StatusCode != http.StatusSwitchingProtocols {
		w.mu.Lock()
		w.idle = idle
		w.mu.Unlock()
	}
	hold(resp).watchdog = w
}

// read reads from the response's body, which may be silent for the idle time.
func (w *watchdog) read(body io.Reader, p []byte) (int, error) {
	if w == nil || w.idle == 0 {
		return body.Read(p)
	}
	w.mu.Lock()
	w.timer.Stop()
	w.timer.Set(w.idle, w)
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.timer.Stop()
	}()
	return body.Read(p)
}

// An idleError is the end of a body that was silent for too long.
type idleError struct{ idle time.Duration }

func (e *idleError) Error() string {
	return rebound.ErrTimeout.Error() + ": the body was idle for " + words.Duration(e.idle)
}

func (*idleError) Unwrap() error { return rebound.ErrTimeout }

// errAttemptOver ends the context of an attempt that has no more use for it.
var errAttemptOver = fmt.Errorf("the attempt is over: %w", context.Canceled)

func (w *watchdog) end() { w.cancel(errAttemptOver) }

func (w *watchdog) endUnlessKept() {
	if w != nil && !w.kept {
		w.headersArrived()
		w.end()
	}
}
