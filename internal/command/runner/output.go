package runner

import (
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/term"
)

const (
	// Waits for a pipe are counted in polls, which unlike the clock stop with this process.
	pollTime = 50 * time.Millisecond
	// A process that the command left behind can hold a pipe open for ever. So the pipe is
	// waited for until it has been silent for lingerPolls, and for mostPolls in all.
	lingerPolls = int(2 * time.Second / pollTime)
	mostPolls   = int(10 * time.Second / pollTime)
	// longHold is how long output is held before that is pointed out.
	longHold = 10 * time.Second
)

// output is one attempt's stdout and stderr. Its pipes outlast the attempt, since
// the command may have left a filter behind that is still writing.
type output struct {
	held   *heldOutput // nil if stdout is not held
	stdout *tap        // nil if the command has stdout itself
	taps   []*tap
}

// connectOutput puts a pipe between the command and each stream that must be held
// or searched. It is not the spool file itself, which a command would truncate by
// opening /dev/stdout.
func (r *runner) connectOutput(cmd *Command) (*output, error) {
	out := &output{}
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	var stdout io.Writer = os.Stdout
	if !r.Stream && !term.IsTerminal(int(os.Stdout.Fd())) {
		out.held = &heldOutput{kept: spool{limit: r.SpoolLimit}, say: r.say}
		stdout = out.held
	}
	var err error
	through := func(to io.Writer) *tap {
		t := &tap{to: to, matcher: matcher{pattern: r.RetryMatch}, done: make(chan struct{})}
		t.r, t.w, err = os.Pipe()
		out.taps = append(out.taps, t)
		return t
	}
	if out.held != nil || r.RetryMatch != nil {
		out.stdout = through(stdout)
		cmd.Stdout = out.stdout.w
	}
	if err == nil && r.RetryMatch != nil {
		cmd.Stderr = through(os.Stderr).w
	}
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

// settle reads a failed attempt's output for as long as the question of a retry needs, and
// reports whether any line matched. A process that writes for ever must not hold up a retry.
func (o *output) settle(searching bool, interrupted func() bool) (matched bool) {
	awaitEnd(o.taps, func(polls int) bool {
		return interrupted() || polls >= lingerPolls && (!searching || slices.ContainsFunc(o.taps, (*tap).found))
	})
	return slices.ContainsFunc(o.taps, (*tap).matched)
}

// pause keeps held output as it is, until it is discarded or released.
func (o *output) pause() {
	if o.held != nil {
		o.stdout.pause()
		o.held.stopTimer()
	}
}

// discard drops the held output of an attempt that is being retried, and what may follow
// it. It returns the taps that still pass something on.
func (o *output) discard(show bool) []*tap {
	taps := o.taps
	if o.held != nil {
		o.held.discard(show)
		if show {
			o.stdout.resume(os.Stderr)
		} else {
			o.stdout.resume(io.Discard)
		}
		taps = taps[1:]
	}
	return slices.DeleteFunc(taps, (*tap).ended)
}

// release writes out the last attempt's held output, and lets the rest follow it.
func (o *output) release() error {
	if o.held == nil {
		return nil
	}
	if err := o.held.release(); err != nil {
		return err
	}
	o.stdout.resume(os.Stdout)
	return nil
}

// writeErr returns the error that ended the copying to stdout, if one did.
func (o *output) writeErr() error {
	if o.stdout == nil || !o.stdout.ended() {
		return nil
	}
	return o.stdout.err
}

// awaitEnd waits until every pipe has ended, or has been waited for long enough, or enough says so.
// Time that is spent on a slow reader does not count toward mostPolls.
func awaitEnd(taps []*tap, enough func(polls int) bool) {
	ticker := time.NewTicker(pollTime)
	defer ticker.Stop()
	open := slices.Clone(taps)
	for polls, idle := 0, 0; ; {
		open = slices.DeleteFunc(open, (*tap).ended)
		if len(open) == 0 {
			return
		}
		select {
		case <-open[0].done:
			continue
		case <-ticker.C:
			polls++
		}
		silence := lingerPolls
		for _, t := range open {
			silence = min(silence, t.poll())
		}
		if silence > 0 {
			idle++
		}
		if silence == lingerPolls || idle == mostPolls || enough(polls) {
			return
		}
	}
}
