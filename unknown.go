package rebound

import (
	"errors"
	"strings"

	"github.com/rebound-go/rebound/internal/adapter"
)

// ErrOutcomeUnknown matches the error of a call that may have taken effect: a write
// that left, and got no clear answer. Find out what happened before making it again.
var ErrOutcomeUnknown = errors.New("the outcome is unknown")

// Unknown marks the error of a call that may have taken effect. No policy retries it,
// whatever its filters say. The result matches err and [ErrOutcomeUnknown], but never
// [ErrRejected], and keeps the mark through wrapping and through other policies. A nil
// error stays nil.
func Unknown(err error) error {
	if err == nil || errors.Is(err, ErrOutcomeUnknown) {
		return err
	}
	return &unknownError{withoutRefusals(err)}
}

type unknownError struct{ err error }

func (e *unknownError) Error() string {
	text := e.err.Error()
	if strings.Contains(text, adapter.OutcomeUnknown) {
		return text
	}
	return text + adapter.OutcomeUnknown + "the call may have been carried out"
}

func (e *unknownError) Is(target error) bool { return target == ErrOutcomeUnknown }
func (e *unknownError) Unwrap() error        { return e.err }

// Timeout is what net.Error and os.IsTimeout ask, and they do not unwrap.
func (e *unknownError) Timeout() bool {
	var inner interface{ Timeout() bool }
	return errors.As(e.err, &inner) && inner.Timeout()
}
