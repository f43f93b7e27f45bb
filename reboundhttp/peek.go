package reboundhttp

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

// How much of a response is read ahead, and for how long. A stalled body must not
// hold up a retry.
const (
	peekLimit = 64 << 10
	peekTime  = 200 * time.Millisecond
)

// peek returns the start of a response's body without consuming it.
func peek(resp *http.Response) []byte {
	if !hasBody(resp.Body) || resp.StatusCode == http.StatusSwitchingProtocols {
		return nil
	}
	start, _ := readAhead(resp).sofar()
	return start
}

// keepCopy reads the start of a response and closes it, which frees its
// connection for the next attempt. The response keeps what was read.
func keepCopy(resp *http.Response) {
	if !hasBody(resp.Body) {
		return
	}
	ahead := readAhead(resp)
	start, whole := ahead.sofar()
	_ = ahead.Close()
	var rest io.Reader = http.NoBody
	if !whole {
		rest = cutShort{}
	}
	resp.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), rest))
}

type cutShort struct{}

func (cutShort) Read([]byte) (int, error) { return 0, io.ErrUnexpectedEOF }

// An aheadBody is a body whose start a goroutine has read, or is still reading.
// That goroutine ends with its current read, which Close cuts short.
type aheadBody struct {
	body io.ReadCloser
	done chan struct{}

	mu     sync.Mutex
	start  []byte
	err    error
	enough bool // the time is up
	offset int
}

func readAhead(resp *http.Response) *aheadBody {
	if b, ok := resp.Body.(*aheadBody); ok {
		return b
	}
	b := &aheadBody{body: resp.Body, done: make(chan struct{})}
	resp.Body = b
	go b.fill()
	timer := time.NewTimer(peekTime)
	defer timer.Stop()
	select {
	case <-b.done:
	case <-timer.C:
		b.mu.Lock()
		b.enough = true
		b.mu.Unlock()
	}
	return b
}

// fill reads one byte past the limit, to find the end of a body of just that size.
func (b *aheadBody) fill() {
	defer close(b.done)
	chunk := make([]byte, 4<<10)
	for room := peekLimit + 1; room > 0; {
		n, err := b.body.Read(chunk[:min(room, len(chunk))])
		b.mu.Lock()
		b.start, b.err = append(b.start, chunk[:n]...), err
		if room -= n; err != nil || b.enough {
			room = 0
		}
		b.mu.Unlock()
	}
}

func (b *aheadBody) sofar() (start []byte, whole bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := min(len(b.start), peekLimit)
	return b.start[:n:n], n == len(b.start) && errors.Is(b.err, io.EOF)
}

func (b *aheadBody) Read(p []byte) (int, error) {
	if n := b.readStart(p); n > 0 || len(p) == 0 {
		return n, nil
	}
	<-b.done
	if n := b.readStart(p); n > 0 {
		return n, nil
	}
	if b.err != nil {
		return 0, b.err
	}
	return b.body.Read(p)
}

func (b *aheadBody) readStart(p []byte) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := copy(p, b.start[b.offset:])
	b.offset += n
	return n
}

func (b *aheadBody) Close() error { return b.body.Close() }
