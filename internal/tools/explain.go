package tools

import (
	"errors"
	"fmt"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/explain"
)

// explain words a failure for a model: what failed, how many attempts there were,
// and what to do next.
func (r *run) explain(err error) string {
	if refusal, ok := errors.AsType[*rebound.RejectedError](err); ok {
		return fmt.Sprintf("The tool %q was not called, so nothing has happened: %v. %s", r.Tool, refusal.Err, comeBack(refusal.RetryAfter()))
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
	text := fmt.Sprintf("The tool %q failed after %s: %s. ", r.Tool, explain.Count(float64(r.attempts), "attempt", "attempts"), clip(what))
	if r.last.Kind != NotSent && !r.repeatable() {
		return text + "The outcome is unknown: it may have taken effect, so it was not repeated. Check whether it did before you call it again."
	}
	return text + comeBack(wait)
}

// comeBack falls back on a wait that lets a brief fault pass.
func comeBack(wait time.Duration) string {
	if wait <= 0 {
		wait = 30 * time.Second
	}
	return "Try again in " + explain.Count(float64((wait+time.Second-1)/time.Second), "second", "seconds") + ", or go on without it."
}
