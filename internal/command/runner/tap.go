package runner

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"
)

// A tap copies from a pipe, and looks for a match on the way.
type tap struct {
	r, w *os.File
	done chan struct{} // closed when the copying has ended
	cut  bool          // it ended before the pipe did, for a forwarder to go on; set before done is closed

	mu      sync.Mutex // held while a chunk is passed on, and while the tap is paused
	to      io.Writer
	err     error // from writing
	matcher matcher
	silence int // polls since the last chunk
}

func (t *tap) copy() {
	defer close(t.done)
	chunk := make([]byte, 2*chunkSize)
	for {
		n, err := t.r.Read(chunk)
		failed := n > 0 && !t.pass(chunk[:n])
		if failed || errors.Is(err, io.EOF) {
			_ = t.r.Close() // if writing failed, the command finds out as it would alone
			return
		}
		if err != nil {
			t.cut = true
			return
		}
	}
}

// handOver leaves the rest of the copying to a forwarder, and reports whether there was any.
func (t *tap) handOver() (bool, error) {
	for !t.ended() {
		interruptRead(t.r)
		select {
		case <-t.done:
		case <-time.After(pollTime):
		}
	}
	if !t.cut {
		return false, nil
	}
	return true, startForwarder(t.r, t.to.(*os.File), nil)
}

func (t *tap) pass(p []byte) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.silence = 0
	t.matcher.scan(p)
	_, t.err = t.to.Write(p)
	return t.err == nil
}

// pause leaves the tap's writer to the caller, until resume.
func (t *tap) pause() { t.mu.Lock() }

// resume goes on copying, to the given writer.
func (t *tap) resume(to io.Writer) {
	t.to = to
	t.mu.Unlock()
}

func (t *tap) ended() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// poll counts one poll of silence. Time spent passing output on to a slow reader is none.
func (t *tap) poll() (silence int) {
	if !t.mu.TryLock() {
		return 0
	}
	defer t.mu.Unlock()
	t.silence++
	return t.silence
}

// found reports whether a whole line has matched. It does not wait for a slow reader.
func (t *tap) found() bool {
	if !t.mu.TryLock() {
		return false
	}
	defer t.mu.Unlock()
	return t.matcher.found
}

// matched reports whether any line has matched, counting a last one that has no end.
func (t *tap) matched() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.matcher.finish()
}
