package fault

import (
	"errors"

	"github.com/rebound-go/rebound/internal/words"
)

// ErrOutcomeUnknown matches every error that Unknown has marked.
var ErrOutcomeUnknown = errors.New("the outcome is unknown")

// UnknownText is in the text of every such error.
const UnknownText = "; the outcome is unknown: "

// Unknown marks the error of a call that may have taken effect.
func Unknown(err error) error {
	if err == nil || errors.Is(err, ErrOutcomeUnknown) {
		return err
	}
	return &unknownError{WithoutRefusals(err)}
}

// SaysUnknown finds the mark in an error's text, which is all that is left of it after
// fmt's %v or the Timeout of an http.Client.
func SaysUnknown(err error) bool {
	defer func() { _ = recover() }() // a nil pointer that is an error may have no text
	return words.Index(err.Error(), UnknownText) >= 0
}

type unknownError struct{ err error }

func (e *unknownError) Error() string {
	text := e.err.Error()
	if words.Index(text, UnknownText) >= 0 {
		return text
	}
	return text + UnknownText + "the call may have been carried out"
}

func (e *unknownError) Is(target error) bool { return target == ErrOutcomeUnknown }
func (e *unknownError) Unwrap() error        { return e.err }

// Timeout is what net.Error and os.IsTimeout ask, and they do not unwrap.
func (e *unknownError) Timeout() bool {
	inner, ok := errors.AsType[timeouter](e.err)
	return ok && inner.Timeout()
}

type timeouter interface {
	error
	Timeout() bool
}
