package driver

import "time"

// An Outcome is what an attempt that failed meant. A success is a nil *Outcome.
//
// It answers three separate questions, and only the engine acts on the answers. With
// nothing but Err set, it is never retried, and its error says that the outcome is unknown.
type Outcome struct {
	Err error

	// Helps answers whether another attempt might help, going by a RETRY step's lists.
	// Nil means no. Wait is how long the other side asked to be left alone first.
	Helps func(*Retry) bool
	Wait  time.Duration
	// Forbidden is set if the other side said not to retry. A server passes that on to its own caller.
	Forbidden bool
	// Local is set if the cause lies with this endpoint alone, as a bad certificate does. In
	// a [Group], an attempt at another endpoint then helps, whatever Helps says.
	Local bool

	// Effect answers whether the attempt took effect, which decides whether a retry is allowed.
	// Permits, if it is set, lets a RETRY step repeat even an attempt whose effect is unknown, as a
	// key does. The call's error still says that its outcome is unknown, so no other policy repeats it.
	Effect  Effect
	Permits func(*Retry) bool
	// Spent is set if the request cannot be sent again, as when its body has been used up.
	Spent bool

	// Trouble answers whose trouble it is, which decides what breakers learn.
	Trouble Trouble
	// TimedOut is set if the adapter ended the attempt at Rules.Timeout. See Mode.OwnTimeout.
	TimedOut bool
}

// Always is a Helps or a Permits that holds under every RETRY step.
func Always(*Retry) bool { return true }

// Failed returns the outcome that rebound.Do gives a function's error: it is retried unless a
// mark or a filter says otherwise.
func Failed(err error) *Outcome {
	return &Outcome{Err: err, Helps: Always, Effect: Repeatable, Trouble: Undiagnosed}
}

// Effect is whether an attempt took effect.
type Effect uint8

// The effects.
const (
	Unknown    Effect = iota // it may have
	NoEffect                 // it never left, or the other side said that it did nothing
	Repeatable               // it does not matter, since it is safe to repeat
)

// Trouble is whose fault a failure is.
type Trouble uint8

// The kinds of trouble. Only Failing counts against a breaker, and only Nobody for it. A retry after Nobody spends no budget.
const (
	Undiagnosed Trouble = iota // Failing, unless a mark or a filter says otherwise; a gate never sees this
	Nobody                     // the other side is well, and the answer is no, as with a 404
	Failing                    // the other side is failing
	Throttling                 // the other side asks for fewer calls
	Ours                       // ours or our caller's, such as a cancelled or malformed call
)
