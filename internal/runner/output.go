package runner

import (
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	// lingerTime is how long a pipe is waited on after the command has exited. A
	// process that it left behind can hold the pipe open for ever.
	lingerTime = 2 * time.Second
	// longHold is how long output is held before that is pointed out.
	longHold = 10 * time.Second
)

// output is one attempt's stdout and stderr.
type output struct {
	held *heldOutput
	taps []*tap
}

// connectOutput puts a pipe between the command and each stream that must be held
// or searched. It is not the spool file itself, which a command would truncate by
// opening /dev/stdout.
func (r *runner) connectOutput(cmd *Command) (out *output, err error) {
	out = &output{}
	var stdout io.Writer = os.Stdout
	if !r.Stream && !term.IsTerminal(int(os.Stdout.Fd())) {
		out.held = &heldOutput{kept: spool{limit: r.SpoolLimit}, say: r.say}
		stdout = out.held
	}
	through := func(to io.Writer) *os.File {
		if file, direct := to.(*os.File); err != nil || direct && r.RetryMatch == nil {
			return file
		}
		t := &tap{to: to, matcher: matcher{pattern: r.RetryMatch}, done: make(chan struct{})}
		t.r, t.w, err = os.Pipe()
		out.taps = append(out.taps, t)
		return t.w
	}
	cmd.Stdout, cmd.Stderr = through(stdout), through(os.Stderr)
	return out, err
}

func (o *output) closeChildEnds() {
	for _, t := range o.taps {
		_ = t.w.Close()
	}
}

func (o *output) start() {
	for _, t := range o.taps {
		go t.copy()
	}
}

// wait gives the pipes time to reach their end, once the command has exited. Time
// spent passing output on to a slow reader does not count. A new signal ends the wait.
func (o *output) wait(signals func() int) {
	const polls = 40
	poll := time.NewTicker(lingerTime / polls)
	defer poll.Stop()
	before, waited := signals(), 0
	for _, t := range o.taps {
		for open := true; open && waited < polls && signals() == before; {
			select {
			case <-t.done:
				open = false
			case <-poll.C:
				if t.mu.TryLock() {
					waited++
					t.mu.Unlock()
				}
			}
		}
	}
}

// finish stops reading, and reports whether any line matched.
func (o *output) finish(say *reporter) (matched bool) {
	for _, t := range o.taps {
		cut, found := t.close()
		if matched = matched || found; cut {
			say.line("a process that the command left behind still holds its output open, and is no longer read; --stream lets it write on")
		}
	}
	o.held.stopTimer()
	return matched
}

// A tap copies from a pipe, and looks for a match on the way.
type tap struct {
	r, w *os.File
	to   io.Writer
	done chan struct{}

	mu      sync.Mutex // held while a chunk is passed on
	matcher matcher
	closed  bool
}

func (t *tap) copy() {
	defer close(t.done)
	defer func() { _ = t.r.Close() }() // if writing failed, the command finds out as it would alone
	chunk := make([]byte, 2*chunkSize)
	for {
		n, err := t.r.Read(chunk)
		if !t.pass(chunk[:n]) || err != nil {
			return
		}
	}
}

func (t *tap) pass(p []byte) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed || len(p) == 0 {
		return !t.closed
	}
	t.matcher.scan(p)
	_, err := t.to.Write(p)
	return err == nil
}

func (t *tap) close() (cut, matched bool) {
	select {
	case <-t.done:
	default:
		cut = true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	return cut, t.matcher.finish()
}
