package rebound

import (
	"time"

	"github.com/rebound-go/rebound/internal/adapter"
)

// Permanent marks an error as one not to retry. The result reads and matches as
// err does, and keeps the mark through wrapping and through other policies. A nil
// error stays nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &markedError{err, marks{permanent: true}}
}

// RetryAfter marks an error as asking for a wait of at least d. If that is longer
// than RETRY's maxWait, RETRY gives up instead of coming back early. A nil error
// stays nil.
func RetryAfter(err error, d time.Duration) error {
	if err == nil {
		return nil
	}
	return &markedError{err, marks{wait: d}}
}

type marks struct {
	wait         time.Duration
	permanent    bool
	unrepeatable bool // an inner policy found that a resend would be unsafe
	unknown      bool
}

type markedError struct {
	error
	marks
}

func (e *markedError) Unwrap() error { return e.error }

// gather adds every mark in an error's tree. It walks the tree itself because
// errors.As allocates, and stops at the first.
func (m *marks) gather(err error) {
	for err != nil {
		switch e := err.(type) { //nolint:errorlint // this is the unwrapping
		case *markedError:
			m.permanent, m.wait = m.permanent || e.permanent, max(m.wait, e.wait)
		case *ExhaustedError:
			m.unrepeatable = m.unrepeatable || e.Reason == ReasonUnsafe
		case *maskedError:
			m.gather(e.err)
		case *unknownError:
			m.unknown = true
		}
		switch e := err.(type) { //nolint:errorlint // as above
		case interface{ Unwrap() error }:
			err = e.Unwrap()
		case interface{ Unwrap() []error }:
			for _, branch := range e.Unwrap() {
				m.gather(branch)
			}
			return
		default:
			m.unknown = m.unknown || err == ErrOutcomeUnknown || adapter.LostItsMark(err) //nolint:errorlint // as above
			return
		}
	}
}
