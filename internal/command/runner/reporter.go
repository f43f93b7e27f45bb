package runner

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/words"
)

// A reporter writes Rebound's own lines to stderr.
type reporter struct {
	quiet    bool
	terminal bool
	said     sync.Once
	stop     func() // ends the countdown, if there is one
}

func newReporter(quiet bool) *reporter {
	return &reporter{quiet: quiet, terminal: term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"}
}

// problem reports what keeps the command from running, even when quiet.
func (r *reporter) problem(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "rebound: "+format+"\n", args...)
}

func (r *reporter) line(format string, args ...any) {
	if !r.quiet {
		r.problem(format, args...)
	}
}

func (r *reporter) once(message string) { r.said.Do(func() { r.line("%s", message) }) }

// retrying gives the size of the output and not the output, which may hold secrets.
func (r *reporter) retrying(e rebound.Event, held int64) {
	r.stopCountdown()
	why := cause(e.Err)
	if held > 0 {
		why += ", " + byteCount(held) + " of output withheld"
	}
	r.line("attempt %d failed (%s); retrying in %s", e.Attempt, why, words.Millis(float64(e.Delay)/float64(time.Millisecond)))
	if r.terminal && !r.quiet && e.Delay >= time.Second {
		r.countdown(e.Attempt+1, time.Now().Add(e.Delay))
	}
}

func (r *reporter) countdown(attempt int, until time.Time) {
	stop, done := make(chan struct{}), make(chan struct{})
	r.stop = func() { close(stop); <-done }
	go func() {
		defer close(done)
		// Spaces and not an escape sequence, which an old Windows console would print.
		defer fmt.Fprintf(os.Stderr, "\r%44s\r", "")
		for {
			left := max(time.Until(until), 0)
			fmt.Fprintf(os.Stderr, "\rrebound: attempt %d in %-12s", attempt, words.Duration((left + time.Second - 1).Truncate(time.Second)))
			select {
			case <-stop:
				return
			case <-time.After(max(left%time.Second, 50*time.Millisecond)):
			}
		}
	}()
}

func (r *reporter) stopCountdown() {
	if r.stop != nil {
		r.stop()
		r.stop = nil
	}
}
