package tools

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/adapter"
	"github.com/rebound-go/rebound/internal/spec"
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
	adapter.Plain
	Call
	rules  *Rules
	caller context.Context
	steps  spec.Policy
	began  time.Time

	attempts int
	sent     int // the attempts that left
	last     *Reply
	lastSent *Reply
}

func (r *run) Key(any) string            { return r.Tool }
func (r *run) Target(any) adapter.Target { return adapter.Target{Method: r.Tool} }

func (r *run) inDoubt() bool { return r.lastSent != nil && r.lastSent.InDoubt }

func (r *run) Attempt(ctx context.Context, _ any, _ *adapter.Rules) (any, int, *adapter.Verdict) {
	allowed, err := r.maySend(ctx)
	switch {
	case err != nil:
		r.last = &Reply{Kind: NotSent, Text: err.Error()}
	case !allowed:
		return nil, 0, r.withhold()
	default:
		r.last = r.Send(ctx)
	}
	r.attempts++
	if r.last.Kind != NotSent {
		r.sent++
		r.lastSent = r.last
	}
	if r.last.Kind == Result {
		return nil, 0, nil
	}
	return nil, 0, r.judge(ctx, r.last)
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
func (r *run) withhold() *adapter.Verdict {
	r.last = r.lastSent
	r.last.InDoubt = true
	return doubtful(errors.New("the tool no longer says that it may be repeated"), breaker.Neither)
}

func (r *run) judge(ctx context.Context, reply *Reply) *adapter.Verdict {
	err := errTool
	if reply.Kind >= Lost {
		err = ctx.Err()
		if err == nil {
			err = errors.New(reply.Text)
		}
	}
	if !r.rules.transient(reply) {
		return &adapter.Verdict{Err: err, Retry: adapter.Never}
	}
	// An attempt after the first that left has just been found repeatable.
	if reply.Kind != NotSent && r.sent == 1 && !r.repeatable() {
		reply.InDoubt = true
		return doubtful(err, breaker.Failure)
	}
	return &adapter.Verdict{Err: err, Counts: breaker.Failure, Retry: func(*spec.Step) adapter.Advice { return adapter.Again }}
}

func doubtful(err error, counts breaker.Outcome) *adapter.Verdict {
	return &adapter.Verdict{Err: rebound.Unknown(err), Counts: counts, InDoubt: true, Retry: func(*spec.Step) adapter.Advice { return adapter.Unsafe }}
}

func (r *run) repeatable() bool {
	if slices.Contains(r.rules.NoRetry, r.Tool) {
		return false
	}
	if slices.Contains(r.rules.Retry, r.Tool) {
		return true
	}
	limit := lookupTime
	for _, s := range r.steps {
		if s.Kind == spec.Deadline {
			limit = min(limit, s.Duration-time.Since(r.began))
		}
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
