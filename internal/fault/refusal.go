package fault

import (
	"errors"
	"time"
)

// ErrRejected matches every refusal, and the rest those of CB, LIMIT and BULKHEAD.
var (
	ErrRejected     error = &refusalKind{"rejected"}
	ErrOpen         error = &refusalKind{"circuit breaker is open"}
	ErrRateLimited  error = &refusalKind{"rate limit reached"}
	ErrBulkheadFull error = &refusalKind{"bulkhead is full"}
)

// ErrInjected matches the error of an attempt that a FAULT failed.
var ErrInjected = errors.New("injected fault")

type refusalKind struct{ text string }

func (k *refusalKind) Error() string        { return k.text }
func (k *refusalKind) Is(target error) bool { return target == ErrRejected }

// A RejectedError means that a step refused the call before any attempt. Calls
// may share one, so do not change it.
type RejectedError struct {
	Err     error     // which step refused, such as ErrOpen
	RetryAt time.Time // when to come back, or zero if that is not known

	detail RefusalDetail
}

// A RefusalDetail is the private part of a RejectedError.
type RefusalDetail struct {
	Ended error // the context's error, if it ended while the call waited to get in
	Why   error // more than Err says
	Final bool  // no wait would help
	Brief bool  // the step may soon admit calls again, so RETRY can spend its turns on waiting for that

	// The quota of the LIMIT that refused, if one did.
	Limit int
	Per   time.Duration
}

// Refusal returns a RejectedError with details.
func Refusal(err error, retryAt time.Time, detail RefusalDetail) *RejectedError {
	return &RejectedError{err, retryAt, detail}
}

// DetailOf returns a refusal's details.
func DetailOf(e *RejectedError) RefusalDetail { return e.detail }

// EndedBy returns a copy of a refusal that also has the context's error.
func EndedBy(e *RejectedError, ended error) *RejectedError {
	copied := *e
	copied.detail.Ended = ended
	return &copied
}

func (e *RejectedError) Error() string {
	text := "rejected: " + e.Err.Error()
	if e.detail.Why != nil {
		text += ": " + e.detail.Why.Error()
	}
	if e.detail.Ended != nil {
		text += " (" + e.detail.Ended.Error() + ")"
	}
	return text
}

// Unwrap returns Err.
func (e *RejectedError) Unwrap() error { return e.Err }

// Is matches ErrRejected. It also finds the context's error, if the call ended while
// it waited to get in, and ratelimit.ErrTooLarge.
func (e *RejectedError) Is(target error) bool {
	return target == ErrRejected || errors.Is(e.detail.Ended, target) || errors.Is(e.detail.Why, target)
}

// RetryAfter returns the time left until RetryAt, or zero if there is none.
func (e *RejectedError) RetryAfter() time.Duration { return max(time.Until(e.RetryAt), 0) }

// WithoutRefusals hides any refusal in the error of a function that did run. A
// caller that took it for "not called" could send a write twice.
func WithoutRefusals(err error) error {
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
