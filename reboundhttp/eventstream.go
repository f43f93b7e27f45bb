package reboundhttp

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

// WithEventStreams holds a response of type text/event-stream until its first event, so that one which breaks, falls silent
// for TIMEOUT, or begins with an error event can be retried. A later error event counts as a failure. Nothing that
// the caller has been given is ever repeated.
//
// It cannot make a write safe to resend. To retry calls to a model, which are POSTs, give RETRY methods:POST.
func WithEventStreams() Option { return func(o *options) { o.holdEvents = holdEvents } }

var errNoEvent = errors.New("the event stream ended before its first event")

func isEventStream(resp *http.Response) bool {
	mediaType, _, _ := strings.Cut(resp.Header.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), "text/event-stream")
}

// holdEvents finishes an attempt that has been answered well so far.
func holdEvents(ctx context.Context, a attempt, resp *http.Response) (*http.Response, *driver.Outcome) {
	if resp.StatusCode != http.StatusOK || resp.Body == nil || methodOf(a.req) == http.MethodHead || !isEventStream(resp) {
		return resp, nil
	}
	stream := &eventStream{ReadCloser: resp.Body}
	stream.source, stream.opaque = decoded(resp)
	resp.Body = stream
	timedOut := stream.await(a.rules.Timeout, a.watchdog)
	stream.held = hold(resp)
	stream.report()
	var failure *driver.Outcome
	switch events := &stream.scanner; {
	case timedOut, !events.began && stream.err != nil && !errors.Is(stream.err, io.EOF):
		failure = a.brokeEarly(ctx, resp, cmp.Or(stream.err, rebound.ErrTimeout), timedOut)
		if events.keptAlive && errors.Is(ctx.Err(), context.DeadlineExceeded) { // it was merely quiet
			failure.Trouble = driver.Ours
		}
		return nil, failure
	case events.beganBadly:
		failure = new(*events.failure)
	case !events.began && stream.err != nil:
		failure = &driver.Outcome{Err: errNoEvent, Helps: driver.Always, Trouble: driver.Failing}
		if events.keptAlive {
			failure.Trouble = driver.Ours
		}
	default:
		return resp, nil
	}
	if a.isWrite && failure.Trouble == driver.Nobody {
		failure.Effect = driver.NoEffect // a clear no
		return resp, failure
	}
	if a.isWrite && a.write.lost.Load() { // as with a 5xx, the answer would hide what an earlier attempt may have done
		closeBody(resp.Body)
		resp = nil
	}
	return resp, a.withEffect(failure, false)
}

// An eventStream is a response's body, whose events are watched as they pass.
type eventStream struct {
	io.ReadCloser
	source  io.Reader // the body, decompressed
	opaque  bool      // it is compressed in a way that cannot be read here
	held    *heldBody
	scanner eventScanner

	start bytes.Buffer // what has been read ahead
	err   error        // and what ended that, if anything
}

// await reads ahead to the first event, or to the limit of what is held. Each silence may last for the timeout.
func (s *eventStream) await(timeout time.Duration, w *watchdog) (timedOut bool) {
	chunk := make([]byte, 4<<10)
	for !s.scanner.began && s.err == nil && s.start.Len() < peekLimit && !timedOut {
		var silence *time.Timer
		if timeout > 0 {
			silence = time.AfterFunc(timeout, func() { w.cancel(rebound.ErrTimeout) })
		}
		var n int
		n, s.err = s.scan(chunk)
		s.start.Write(chunk[:n])
		timedOut = silence != nil && !silence.Stop()
	}
	return timedOut
}

func (s *eventStream) scan(p []byte) (int, error) {
	n, err := s.source.Read(p)
	if s.opaque {
		s.scanner.began = s.scanner.began || n > 0
	} else {
		s.scanner.write(p[:n])
	}
	return n, err
}

// report has the response counted as a failure when it ends, if an error event has come.
func (s *eventStream) report() {
	if s.scanner.failure != nil {
		s.held.reported.Store(s.scanner.failure)
	}
}

func (s *eventStream) Read(p []byte) (int, error) {
	switch {
	case s.start.Len() > 0:
		return s.start.Read(p)
	case s.err != nil:
		return 0, s.err
	}
	defer s.report()
	return s.scan(p)
}

// decoded undoes the compression that a caller has asked for by itself, as net/http does for its own.
func decoded(resp *http.Response) (_ io.Reader, opaque bool) {
	body := resp.Body
	var open func() (io.Reader, error)
	switch strings.ToLower(strings.Join(resp.Header["Content-Encoding"], ",")) {
	case "", "identity":
		return body, false
	case "gzip", "x-gzip":
		open = func() (io.Reader, error) { return gzip.NewReader(body) }
	case "deflate":
		open = func() (io.Reader, error) { return zlib.NewReader(body) }
	default:
		return body, true
	}
	resp.Header.Del("Content-Encoding")
	resp.Header.Del("Content-Length")
	resp.ContentLength, resp.Uncompressed = -1, true
	return &lazyReader{open: open}, false
}

// A lazyReader opens a decompressor at the first read, since that already waits for the stream.
type lazyReader struct {
	open   func() (io.Reader, error)
	reader io.Reader
	err    error
}

func (l *lazyReader) Read(p []byte) (int, error) {
	if l.open != nil {
		l.reader, l.err = l.open()
		l.open = nil
	}
	if l.err != nil {
		return 0, l.err
	}
	return l.reader.Read(p)
}
