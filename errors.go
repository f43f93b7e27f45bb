package rebound

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
)

// ErrTimeout matches the error of a call that TIMEOUT or DEADLINE ended, or left
// no room for its next wait. Such an error matches context.DeadlineExceeded too.
var ErrTimeout = seam.ErrTimeout

// Reason is why RETRY gave up.
type Reason uint8

// The reasons.
const (
	ReasonAttempts    Reason = iota + 1 // every attempt was used
	ReasonDeadline                      // the deadline passed, or would have during the next wait
	ReasonCancelled                     // the caller cancelled
	ReasonBudget                        // the retry budget was empty
	ReasonRefused                       // a step refused the next attempt
	ReasonWaitTooLong                   // the other side asked for a wait past maxWait
	ReasonUnsafe                        // another attempt could repeat a write
)

var reasonNames = [...]string{"", "attempts", "deadline", "cancelled", "budget", "refused", "wait too long", "unsafe to resend"}

func (r Reason) String() string {
	if int(r) >= len(reasonNames) {
		r = 0
	}
	return reasonNames[r]
}

// An ExhaustedError means that the function was called and RETRY gave up.
// errors.Is finds the last attempt's error in it, and the context's error if
// that ended the call or was about to.
type ExhaustedError struct {
	Attempts int
	Reason   Reason
	Err      error // the last attempt's

	ended   error
	refusal *RejectedError
	asked   time.Duration
}

func (e *ExhaustedError) Error() string {
	text := "failed after " + strconv.Itoa(e.Attempts) + " attempt"
	if e.Attempts != 1 {
		text += "s"
	}
	switch e.Reason {
	case ReasonDeadline:
		text += " (the deadline leaves no time for another)"
	case ReasonCancelled:
		text += " (cancelled)"
	case ReasonBudget:
		text += " (the retry budget is empty)"
	case ReasonRefused:
		if text += " (the next was refused"; e.refusal != nil {
			text += ": " + e.refusal.Err.Error()
		}
		text += ")"
	case ReasonWaitTooLong:
		text += " (wait too long: asked for " + spec.FormatDuration(e.asked.Round(time.Millisecond)) + ", which is past maxWait)"
	case ReasonUnsafe:
		text += " (unsafe to resend)"
	default:
	}
	if e.Err == nil {
		return text
	}
	return text + ": " + e.Err.Error()
}

// Unwrap returns the last attempt's error, and the context's if there is one.
func (e *ExhaustedError) Unwrap() []error {
	var errs []error
	for _, err := range [...]error{withoutRefusals(e.Err), e.ended} {
		if err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

// RetryAfter returns how long the other side, or the step that refused the next
// attempt, asked to be left alone. It is zero if neither did.
func (e *ExhaustedError) RetryAfter() time.Duration {
	if e.refusal != nil {
		return e.refusal.RetryAfter()
	}
	return e.asked
}

// Timeout reports whether time ran out. It is what net.Error and os.IsTimeout ask.
func (e *ExhaustedError) Timeout() bool {
	last, ok := e.Err.(interface{ Timeout() bool })
	return ok && last.Timeout() || errors.Is(e, context.DeadlineExceeded)
}

// A timeoutError is the error of an attempt or a call that a time limit ended.
type timeoutError struct {
	limit time.Duration
	err   error // what the function returned, if it was running
}

func (e *timeoutError) Error() string {
	text := "timed out after " + spec.FormatDuration(e.limit)
	if e.err == nil || e.err == context.DeadlineExceeded || e.err == ErrTimeout { //nolint:errorlint // only these add nothing
		return text
	}
	return text + ": " + e.err.Error()
}

func (e *timeoutError) Is(target error) bool { return errors.Is(ErrTimeout, target) }
func (e *timeoutError) Unwrap() error        { return e.err }
func (e *timeoutError) Timeout() bool        { return true }
