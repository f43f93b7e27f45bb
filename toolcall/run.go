package toolcall

import (
	"cmp"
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

var (
	// errTool stands for a tool's own text, which can hold anything, and so is kept out of events.
	errTool     = errors.New("the tool reported an error")
	errTimedOut = errors.New("the attempt timed out")
)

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
	final    bool // the last reply is not transient
}

func (r *run) Key(any) string                  { return r.Tool }
func (r *run) Describe(_, _ any) driver.Target { return driver.Target{Method: r.Tool} }

func (r *run) inDoubt() bool { return r.lastSent != nil && r.lastSent.InDoubt }

func (r *run) Attempt(ctx context.Context, _ any, rules *driver.Rules) (any, *driver.Outcome) {
	r.limit = rules.Deadline
	clock := startClock(ctx, rules.Timeout)
	defer clock.stop()
	return nil, r.attempt(clock)
}

func (r *run) attempt(ctx *clock) *driver.Outcome {
	allowed, err := r.maySend(ctx)
	switch {
	case err != nil:
		r.last = &Reply{Kind: NotSent, Text: err.Error()}
	case !allowed:
		return r.withhold()
	default:
		r.last = r.Send(ctx)
	}
	r.attempts = rebound.Attempt(ctx) // which counts those that a FAULT failed
	if r.last.Kind != NotSent {
		r.sent++
		r.lastSent = r.last
	}
	if r.last.Kind == Result {
		return nil
	}
	return r.judge(ctx, r.last)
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
	return &driver.Outcome{Err: rebound.Unknown(errors.New("the tool no longer says that it may be repeated")), Helps: driver.Always, Trouble: driver.Ours}
}

func (r *run) judge(ctx *clock, reply *Reply) *driver.Outcome {
	out := &driver.Outcome{Err: errTool, Effect: driver.Repeatable, Trouble: r.rules.diagnose(reply, r.Arguments)}
	if reply.Kind >= Lost {
		out.Err, out.TimedOut = cmp.Or(ctx.Err(), errors.New(reply.Text)), ctx.timedOut()
	}
	asked := ctx.hasAsked()
	if asked {
		out.Trouble = driver.Ours
	}
	r.final = out.Trouble != driver.Failing && out.Trouble != driver.Throttling
	if !r.final {
		out.Helps, out.Wait = driver.Always, waitIn(reply.head())
	}
	// A tool's own error is its account of what happened. A JSON-RPC error may come from any point in its work.
	settled := reply.Kind == NotSent || reply.refused() || reply.Kind == ToolError && r.final && !asked
	// An attempt after the first that left has just been found repeatable.
	if !settled && r.sent == 1 && !r.repeatable() {
		reply.InDoubt = true
		out.Err, out.Effect = rebound.Unknown(out.Err), driver.Unknown
	}
	return out
}

func (r *run) repeatable() bool {
	if slices.Contains(r.rules.NoRetry, r.Tool) {
		return false
	}
	if slices.Contains(r.rules.Retry, r.Tool) {
		return true
	}
	if r.Repeatable == nil {
		return false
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
