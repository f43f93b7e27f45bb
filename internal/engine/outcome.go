package engine

import (
	"context"
	"errors"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/attempt"
	"github.com/rebound-go/rebound/internal/fault"
	"github.com/rebound-go/rebound/internal/seam"
)

// An outcome is what a node returns: how the steps inside it ended. The zero value is a success.
// It is small enough to travel in registers.
type outcome struct {
	err  error           // the stage says of which kind
	said *driver.Outcome // what the adapter said of the latest attempt, or nil if there was none
	verdict
}

// A verdict is what the engine has made of a failure.
type verdict struct {
	stage       stage
	barred      bar
	trouble     driver.Trouble
	interrupted bool // the context's end, and not the policy, stopped the call
}

// A stage is how far a failure got.
type stage uint8

const (
	attempted stage = iota // err is the attempt's
	refused                // err is a *fault.RejectedError, and these steps made no attempt
	gaveUp                 // err is a *fault.ExhaustedError that this call made, and may still change
)

// A bar is what an error's marks and the policy's filters have against a retry.
type bar uint8

const (
	noBar  bar = iota
	futile     // it would not help
	unsafe     // it could repeat a write
)

// plainError is what a function says by returning an error, and notReady by returning a value that is to be polled again.
var (
	plainError = driver.Failed(nil)
	notReady   = &driver.Outcome{Helps: driver.Always, Effect: driver.Repeatable, Trouble: driver.Nobody}
)

func refusal(e *fault.RejectedError) outcome {
	return outcome{err: e, verdict: verdict{stage: refused, trouble: driver.Ours}}
}

func (o outcome) failed() bool { return o.err != nil }

func (o outcome) exhausted() *fault.ExhaustedError { return o.err.(*fault.ExhaustedError) } //nolint:errorlint // the stage says so
func (o outcome) rejected() *fault.RejectedError   { return o.err.(*fault.RejectedError) }  //nolint:errorlint // as above

// cause returns the error of the latest attempt.
func (o outcome) cause() error {
	if o.stage == gaveUp {
		return o.exhausted().Err
	}
	return o.err
}

// refusal returns the refusal that ended these steps, if one did.
//
//go:noinline
func (o outcome) refusal() *fault.RejectedError {
	switch o.stage {
	case refused:
		return o.rejected()
	case gaveUp:
		return fault.GiveUpDetailOf(o.exhausted()).Refusal
	default:
		return nil
	}
}

// ended returns the context's error, if that ended these steps or was about to.
//
//go:noinline
func (o outcome) ended() error {
	switch o.stage {
	case refused:
		return fault.DetailOf(o.rejected()).Ended
	case gaveUp:
		return fault.GiveUpDetailOf(o.exhausted()).Ended
	default:
		return nil
	}
}

// withEnd sets what ended returns. It is not for the stage attempted.
//
//go:noinline
func (o outcome) withEnd(ended error) outcome {
	if o.stage == refused {
		o.err = fault.EndedBy(o.rejected(), ended)
	} else {
		fault.GiveUpDetailOf(o.exhausted()).Ended = ended
	}
	return o
}

// asked returns the wait that the other side asked for.
func (o outcome) asked() time.Duration {
	if o.said == nil {
		return 0
	}
	return o.said.Wait
}

// forGate returns the outcome as a gate is given it.
//
//go:noinline
func (o outcome) forGate() *driver.Outcome {
	told := driver.Outcome{Effect: driver.NoEffect}
	if o.said != nil {
		told = *o.said
	}
	told.Err, told.Trouble = o.cause(), o.trouble
	return &told
}

// judge makes an outcome of an error and what its adapter said. It reads the error's marks,
// asks the filters, and notes any doubt for the rest of the call.
func (c *call) judge(err error, said *driver.Outcome) outcome {
	var marks fault.Marks
	marks.Gather(err)
	if marks.Wait > said.Wait {
		longer := *said
		longer.Wait = marks.Wait
		said = &longer
	}
	if marks.Unknown || said.Effect == driver.Unknown {
		c.inDoubt = true
	}
	out := outcome{err: err, said: said, verdict: verdict{trouble: said.Trouble}}
	switch {
	case marks.Permanent || !c.holder.permits(err):
		out.barred = futile
	case marks.Unknown || marks.Unsafe || said.Spent:
		out.barred = unsafe
	}
	if out.trouble == driver.Undiagnosed {
		out.trouble = driver.Failing
		switch {
		case marks.NotReady:
			out.trouble = driver.Nobody
		case out.barred == futile:
			out.trouble = driver.Ours
		case marks.Wait > 0:
			out.trouble = driver.Throttling
		}
	}
	return out
}

// blame corrects an attempt's trouble by how its context stands. took is how long it had, if that was measured.
func (c *call) blame(ctx context.Context, out outcome, timedOut bool, took time.Duration) driver.Trouble {
	if c.lost() {
		return driver.Ours
	}
	trouble, ended := out.trouble, c.contextErr(ctx)
	switch {
	case isCancelled(ended):
		trouble = driver.Ours
	case out.said.Trouble == driver.Ours: // such as an upload that we were slow to supply
	case timedOut:
		trouble = driver.Failing
	case ended == nil:
	case c.queued > took, c.callerRanOut(ctx), c.server != nil && !errors.Is(context.Cause(ctx), seam.ErrTimeout):
		trouble = driver.Ours // the time went in our own queue, or the limit was a client's
	default:
		trouble = driver.Failing
	}
	return c.holder.overrule(trouble, out.err)
}

// callerRanOut reports whether the call is a guarded handler's, whose own caller's time is up. That
// time is any client's to choose, so it must open no breaker that the others need.
func (c *call) callerRanOut(ctx context.Context) bool {
	caller, guarded := ctx.Value(attempt.CallerKey{}).(context.Context)
	return guarded && c.server == nil && c.contextErr(caller) != nil
}

// overrule applies FailureIf.
func (o *Options) overrule(trouble driver.Trouble, err error) driver.Trouble {
	switch {
	case o.FailureIf == nil:
		return trouble
	case o.FailureIf(err):
		return driver.Failing
	case trouble == driver.Failing:
		return driver.Ours
	}
	return trouble
}

// contextErr is ctx.Err, but does not wait for a deadline's timer to fire: a dial
// can fail on that deadline a moment before the context does.
func (c *call) contextErr(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if at, ok := ctx.Deadline(); ok && c.world().Until(at) <= 0 {
		return context.DeadlineExceeded
	}
	return nil
}

func isCancelled(err error) bool { return err != nil && errors.Is(err, context.Canceled) }
