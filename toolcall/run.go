package toolcall

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

const (
	// lookupTime bounds asking the server whether a tool may be repeated, as does a DEADLINE.
	lookupTime = 5 * time.Second
	// lateLookupTime is allowed for that even when the call's time is up, since
	// the answer decides whether its outcome is unknown.
	lateLookupTime = 250 * time.Millisecond
)

// errTool stands for a tool's own text, which can hold anything, and so is kept out of events.
var errTool = errors.New("the tool reported an error")

// A run is one call, over all of its attempts.
type run struct {
	Call
	rules  *Rules
	caller context.Context
	limit  time.Duration // the shortest DEADLINE, or zero
	began  time.Time

	attempts int
	sent     int // the attempts that left
	last     *Reply
	lastSent *Reply
}

func (r *run) Key(any) string                  { return r.Tool }
func (r *run) Describe(_, _ any) driver.Target { return driver.Target{Method: r.Tool} }

func (r *run) inDoubt() bool { return r.lastSent != nil && r.lastSent.InDoubt }

func (r *run) Attempt(ctx context.Context, _ any, rules *driver.Rules) (any, *driver.Outcome) {
	r.limit = rules.Deadline
	allowed, err := r.maySend(ctx)
	switch {
	case err != nil:
		r.last = &Reply{Kind: NotSent, Text: err.Error()}
	case !allowed:
		return nil, r.withhold()
	default:
		r.last = r.Send(ctx)
	}
	r.attempts++
	if r.last.Kind != NotSent {
		r.sent++
		r.lastSent = r.last
	}
	if r.last.Kind == Result {
		return nil, nil
	}
	return nil, r.judge(ctx, r.last)
}

// maySend reports whether an attempt may go. Its error says why that cannot be told.
func (r *run) maySend(ctx context.Context) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	if r.sent == 0 || r.Recheck == nil || slices.Contains(r.rules.Retry, r.Tool) {
		return true, nil
	}
	return r.Recheck(ctx)
}

// withhold ends a call whose tool no longer says that it may be repeated.
func (r *run) withhold() *driver.Outcome {
	r.last = r.lastSent
	r.last.InDoubt = true
	return doubtful(errors.New("the tool no longer says that it may be repeated"), driver.Ours)
}

func (r *run) judge(ctx context.Context, reply *Reply) *driver.Outcome {
	err := errTool
	if reply.Kind >= Lost {
		err = ctx.Err()
		if err == nil {
			err = errors.New(reply.Text)
		}
	}
	if !r.rules.transient(reply) {
		return &driver.Outcome{Err: err, Effect: driver.NoEffect, Trouble: driver.Nobody}
	}
	// An attempt after the first that left has just been found repeatable.
	if reply.Kind != NotSent && r.sent == 1 && !r.repeatable() {
		reply.InDoubt = true
		return doubtful(err, driver.Failing)
	}
	return &driver.Outcome{Err: err, Helps: driver.Always, Effect: driver.Repeatable, Trouble: driver.Failing}
}

func doubtful(err error, trouble driver.Trouble) *driver.Outcome {
	return &driver.Outcome{Err: rebound.Unknown(err), Helps: driver.Always, Effect: driver.Unknown, Trouble: trouble}
}

func (r *run) repeatable() bool {
	if slices.Contains(r.rules.NoRetry, r.Tool) {
		return false
	}
	if slices.Contains(r.rules.Retry, r.Tool) {
		return true
	}
	limit := lookupTime
	if r.limit > 0 {
		limit = min(limit, r.limit-time.Since(r.began))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.caller), max(limit, lateLookupTime))
	defer cancel()
	stop := context.AfterFunc(r.caller, func() {
		select {
		case <-ctx.Done():
		case <-time.After(lateLookupTime):
			cancel()
		}
	})
	defer stop()
	return r.Repeatable(ctx)
}
