package fault

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/rebound-go/rebound/internal/words"
)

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

	detail GiveUpDetail
}

// A GiveUpDetail is the private part of an ExhaustedError.
type GiveUpDetail struct {
	Ended   error          // the context's error, if it ended the call or was about to
	Refusal *RejectedError // of the next attempt
	Asked   time.Duration  // the wait that the other side asked for
}

// GiveUpDetailOf returns an error's details. Only its maker may change them.
func GiveUpDetailOf(e *ExhaustedError) *GiveUpDetail { return &e.detail }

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
		text += " (the next was refused"
		if e.detail.Refusal != nil {
			text += ": " + e.detail.Refusal.Err.Error()
		}
		text += ")"
	case ReasonWaitTooLong:
		text += " (wait too long: asked for " + words.Duration(e.detail.Asked.Round(time.Millisecond)) + ", which is past maxWait)"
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
	errs := []error{WithoutRefusals(e.Err), e.detail.Ended}
	if errs[1] == nil {
		errs = errs[:1]
	}
	if errs[0] == nil {
		errs = errs[1:]
	}
	return errs
}

// RetryAfter returns how long the other side, or the step that refused the next
// attempt, asked to be left alone. It is zero if neither did.
func (e *ExhaustedError) RetryAfter() time.Duration {
	if e.detail.Refusal != nil {
		return e.detail.Refusal.RetryAfter()
	}
	return e.detail.Asked
}

// Timeout reports whether time ran out. It is what net.Error and os.IsTimeout ask.
func (e *ExhaustedError) Timeout() bool {
	last, ok := e.Err.(interface{ Timeout() bool })
	return ok && last.Timeout() || errors.Is(e, context.DeadlineExceeded)
}
