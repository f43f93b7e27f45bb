// Package fault holds the errors and marks that the engine and package retry share. Package
// rebound exports and documents them. The functions here that it does not export give the
// engine the errors' private details.
package fault

import (
	"errors"
	"time"

	"github.com/rebound-go/rebound/internal/seam"
)

// ErrNotReady is what an attempt returns for a value that is to be polled again.
var ErrNotReady = errors.New("the value is not ready")

// Marks are what an error's tree says about trying again.
type Marks struct {
	_         seam.Incomparable
	Wait      time.Duration
	Permanent bool
	Unknown   bool // the call may have taken effect
	Unsafe    bool // an inner policy found that it cannot be made again
	NotReady  bool // it is or wraps ErrNotReady
}

// Mark returns err with the marks. A nil error stays nil.
func Mark(err error, marks Marks) error {
	if err == nil {
		return nil
	}
	return &markedError{error: err, marks: marks}
}

type markedError struct {
	_ seam.Incomparable
	error
	marks Marks
}

func (e *markedError) Unwrap() error { return e.error }

// Gather adds every mark in an error's tree. It walks the tree itself because
// errors.As allocates, and stops at the first.
func (m *Marks) Gather(err error) {
	for err != nil {
		switch e := err.(type) { //nolint:errorlint // this is the unwrapping
		case *markedError:
			m.Permanent = m.Permanent || e.marks.Permanent
			m.Wait = max(m.Wait, e.marks.Wait)
		case *ExhaustedError:
			m.Unsafe = m.Unsafe || e.Reason == ReasonUnsafe
		case *maskedError:
			m.Gather(e.err)
		case *unknownError:
			m.Unknown = true
		}
		switch e := err.(type) { //nolint:errorlint // as above
		case interface{ Unwrap() error }:
			err = e.Unwrap()
		case interface{ Unwrap() []error }:
			for _, branch := range e.Unwrap() {
				m.Gather(branch)
			}
			return
		default:
			m.NotReady = m.NotReady || err == ErrNotReady                         //nolint:errorlint // as above
			m.Unknown = m.Unknown || err == ErrOutcomeUnknown || SaysUnknown(err) //nolint:errorlint // as above
			return
		}
	}
}
