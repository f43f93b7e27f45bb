package rebound

import (
	"strconv"
	"time"

	"github.com/rebound-go/rebound/internal/fault"
	"github.com/rebound-go/rebound/internal/seam"
)

// ErrTimeout matches the error of a call that TIMEOUT or DEADLINE ended, or left
// no room for its next wait. Such an error matches context.DeadlineExceeded too.
var ErrTimeout = seam.ErrTimeout

// ErrOutcomeUnknown matches the error of a call that may have taken effect: a write
// that left, and got no clear answer. Find out what happened before making it again.
var ErrOutcomeUnknown = fault.ErrOutcomeUnknown

// ErrInjected matches the error of an attempt that a FAULT failed on purpose, with no call.
var ErrInjected = fault.ErrInjected

// ErrRejected matches the error of a call whose function was never called, so
// nothing was sent and nothing can have happened. That error is a
// [*RejectedError], and also matches the sentinel of the step that refused.
//
// Once the function has run, the call's error matches none of these, even if a
// later attempt was refused or the function returned another policy's refusal.
var ErrRejected = fault.ErrRejected

// The refusals of CB, LIMIT and BULKHEAD.
var (
	ErrOpen         = fault.ErrOpen
	ErrRateLimited  = fault.ErrRateLimited
	ErrBulkheadFull = fault.ErrBulkheadFull
)

// A RejectedError means that a step refused the call before any attempt. Calls
// may share one, so do not change it. It has:
//
//	Err     error                // which step refused, such as ErrOpen
//	RetryAt time.Time            // when to come back, or zero if that is not known
//	RetryAfter() time.Duration   // the time left until then
//
// errors.Is also finds the context's error in it, if the call ended while it waited to get in.
type RejectedError = fault.RejectedError

// An ExhaustedError means that the function was called and RETRY gave up. It has:
//
//	Attempts int
//	Reason   Reason
//	Err      error               // the last attempt's
//	RetryAfter() time.Duration   // how long the other side, or a step that refused, asked to be left alone
//	Timeout() bool               // whether time ran out
//
// errors.Is finds the last attempt's error in it, and the context's error if
// that ended the call or was about to.
type ExhaustedError = fault.ExhaustedError

// Reason is why RETRY gave up.
type Reason = fault.Reason

// The reasons.
const (
	ReasonAttempts    = fault.ReasonAttempts    // every attempt was used
	ReasonDeadline    = fault.ReasonDeadline    // the deadline passed, or would have during the next wait
	ReasonCancelled   = fault.ReasonCancelled   // the caller cancelled
	ReasonBudget      = fault.ReasonBudget      // the retry budget was empty
	ReasonRefused     = fault.ReasonRefused     // a step refused the next attempt
	ReasonWaitTooLong = fault.ReasonWaitTooLong // the other side asked for a wait past maxWait
	ReasonUnsafe      = fault.ReasonUnsafe      // another attempt could repeat a write
)

// Permanent marks an error as one not to retry. The result reads and matches as
// err does, and keeps the mark through wrapping and through other policies. A nil
// error stays nil.
func Permanent(err error) error { return fault.Mark(err, fault.Marks{Permanent: true}) }

// IsPermanent reports whether an error has the mark of [Permanent], however it is wrapped.
func IsPermanent(err error) bool {
	var marks fault.Marks
	marks.Gather(err)
	return marks.Permanent
}

// RetryAfter marks an error as asking for a wait of at least d. If that is longer
// than RETRY's maxWait, RETRY gives up instead of coming back early. A nil error
// stays nil.
func RetryAfter(err error, d time.Duration) error { return fault.Mark(err, fault.Marks{Wait: d}) }

// Unknown marks the error of a call that may have taken effect. No policy retries it,
// whatever its filters say. The result matches err and [ErrOutcomeUnknown], but never
// [ErrRejected], and keeps the mark through wrapping and through other policies. A nil
// error stays nil.
func Unknown(err error) error { return fault.Unknown(err) }

// A ParseError is a mistake in a policy line.
type ParseError struct {
	Line, Column int // from 1; the column counts characters
	Message      string
}

func (e *ParseError) Error() string {
	place := "column " + strconv.Itoa(e.Column)
	if e.Line > 1 {
		place = "line " + strconv.Itoa(e.Line) + ", " + place
	}
	return "rebound: " + place + ": " + e.Message
}
