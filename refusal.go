package rebound

import (
	"errors"
	"time"
)

// ErrRejected matches the error of a call whose function was never called, so
// nothing was sent and nothing can have happened. That error is a
// [*RejectedError], and also matches the sentinel of the step that refused.
//
// Once the function has run, the call's error matches none of these, even if a
// later attempt was refused or the function returned another policy's refusal.
var ErrRejected error = &refusalKind{"rejected"}

// The refusals of CB, LIMIT and BULKHEAD.
var (
	ErrOpen         error = &refusalKind{"circuit breaker is open"}
	ErrRateLimited  error = &refusalKind{"rate limit reached"}
	ErrBulkheadFull error = &refusalKind{"bulkhead is full"}
)

type refusalKind struct{ text string }

func (k *refusalKind) Error() string        { return k.text }
func (k *refusalKind) Is(target error) bool { return target == ErrRejected }

// A RejectedError means that a step refused the call before any attempt. Calls
// may share one, so do not change it.
type RejectedError struct {
	Err     error     // which step refused, such as ErrOpen
	RetryAt time.Time // when to come back, or zero if that is not known

	ended    error // the context's error, if it ended while the call waited to get in
	hopeless error // why no wait would help
}

func (e *RejectedError) Error() string {
	text := "rejected: " + e.Err.Error()
	if e.hopeless != nil {
		text += ": " + e.hopeless.Error()
	}
	if e.ended != nil {
		text += " (" + e.ended.Error() + ")"
	}
	return text
}

// Unwrap returns Err.
func (e *RejectedError) Unwrap() error { return e.Err }

// Is finds the context's error, if the call ended while it waited to get in.
func (e *RejectedError) Is(target error) bool { return e.ended != nil && errors.Is(e.ended, target) }

// RetryAfter returns the time left until RetryAt, or zero if there is none.
func (e *RejectedError) RetryAfter() time.Duration { return max(time.Until(e.RetryAt), 0) }

// withoutRefusals hides any refusal in the error of a function that did run. A
// caller that took it for "not called" could send a write twice.
func withoutRefusals(err error) error {
	if err != nil && errors.Is(err, ErrRejected) {
		return &maskedError{err}
	}
	return err
}

// A maskedError matches all that its error does, refusals apart. It has no
// Unwrap, which would let errors.Is look past it.
type maskedError struct{ err error }

func (e *maskedError) Error() string { return e.err.Error() }

func (e *maskedError) Is(target error) bool {
	_, refusal := target.(*refusalKind)
	return !refusal && errors.Is(e.err, target)
}

func (e *maskedError) As(target any) bool {
	_, refusal := target.(**RejectedError)
	return !refusal && errors.As(e.err, target)
}
