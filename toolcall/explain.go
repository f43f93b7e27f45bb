package toolcall

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/fault"
	"github.com/rebound-go/rebound/internal/words"
)

// explain words a failure for a model: what failed, how many attempts there were,
// and what to do next.
func (r *run) explain(err error) string {
	if r.inDoubt() {
		return r.failed(r.doubt(err)) + "The outcome is unknown: it may have taken effect, so it was not repeated. Check whether it did before you call it again."
	}
	if refusal, ok := errors.AsType[*rebound.RejectedError](err); ok {
		return fmt.Sprintf("The tool %q was not called, so nothing has happened: %v. %s", r.Tool, refusal.Err, comeBack(refusal.RetryAfter()))
	}
	if errors.Is(err, rebound.ErrInjected) {
		return r.injected(err) + comeBack(0)
	}
	if r.last == nil {
		return fmt.Sprintf("The tool %q was not called: %v.", r.Tool, err)
	}
	what, wait := r.last.Text, time.Duration(0)
	if exhausted, ok := errors.AsType[*rebound.ExhaustedError](err); ok {
		err, wait = exhausted.Err, exhausted.RetryAfter()
	}
	if r.last.Kind >= Lost {
		what = err.Error()
	}
	return r.failed(what) + comeBack(wait)
}

func (r *run) failed(what string) string {
	return fmt.Sprintf("The tool %q failed after %s: %s. ", r.Tool, words.Count(float64(r.attempts), "attempt", "attempts"), clip(what))
}

// injected words a call whose last attempt a FAULT failed.
func (r *run) injected(err error) string {
	const what = "a fault was injected on purpose"
	if r.sent == 0 {
		return fmt.Sprintf("The tool %q was not called, so nothing has happened: %s. ", r.Tool, what)
	}
	if exhausted, ok := errors.AsType[*rebound.ExhaustedError](err); ok {
		r.attempts = exhausted.Attempts
	}
	return r.failed(what)
}

// doubt says what left the outcome unknown. It does not quote the tool, which may well say to try again.
func (r *run) doubt(err error) string {
	if exhausted, ok := errors.AsType[*rebound.ExhaustedError](err); ok {
		err = exhausted.Err
	}
	what, _, _ := strings.Cut(err.Error(), fault.UnknownText)
	return strings.TrimSuffix(what, ": "+context.DeadlineExceeded.Error())
}

// comeBack falls back on a wait that lets a brief fault pass.
func comeBack(wait time.Duration) string {
	if wait <= 0 {
		wait = 30 * time.Second
	}
	return "Try again in " + words.Count(float64((wait+time.Second-1)/time.Second), "second", "seconds") + ", or go on without it."
}

// clip keeps a message short enough for a model to read.
func clip(text string) string {
	const most = 2000
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "…"
	}
	return strings.TrimRight(text, ". \n")
}
