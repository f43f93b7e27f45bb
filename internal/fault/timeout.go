package fault

import (
	"context"
	"errors"
	"time"

	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/words"
)

// TimedOut returns the error of an attempt or a call that a time limit ended. It wraps
// what the function returned, if that was running.
func TimedOut(limit time.Duration, err error) error { return &timeoutError{limit: limit, err: err} }

type timeoutError struct {
	_     seam.Incomparable
	limit time.Duration
	err   error
}

func (e *timeoutError) Error() string {
	text := "timed out after " + words.Duration(e.limit)
	if e.err == nil || e.err == context.DeadlineExceeded || e.err == seam.ErrTimeout { //nolint:errorlint // only these add nothing
		return text
	}
	return text + ": " + e.err.Error()
}

func (e *timeoutError) Is(target error) bool {
	return errors.Is(seam.ErrTimeout, target) //nolint:staticcheck // it matches whatever that one does
}
func (e *timeoutError) Unwrap() error { return e.err }
func (e *timeoutError) Timeout() bool { return true }
