package sim

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/status"
)

// A link is the HTTP client of those who call a tier. It is the policy's adapter.
type link struct {
	*outageTrial
	to    *tier
	first bool // its callers are the scenario's clients, and no tier
}

// An errand is one call over a link.
type errand struct {
	luck   *rand.Rand // the same all along the chain
	client string     // the caller, as a guard tells them apart
}

// call makes a call under a policy.
func (l *link) call(ctx context.Context, policy driver.Engine, e *errand) error {
	_, _, err := policy.Call(ctx, l, e, driver.Mode{OwnTimeout: true})
	return err
}

// Attempt sends one request.
func (l *link) Attempt(ctx context.Context, request any, rules *driver.Rules) (any, *driver.Outcome) {
	e := request.(*errand)
	l.count()
	if l.to.last() {
		if r, turned := l.server.turnAway(e.luck); turned {
			return nil, r.outcome()
		}
	}
	timeout := cmp.Or(rules.Timeout, seam.Forever)
	if l.to.bare() {
		return nil, l.server.serve(ctx, e.luck, timeout, nil).outcome()
	}
	return l.exchange(ctx, e, timeout)
}

func (l *link) count() {
	l.stopIfEndless()
	if l.first {
		l.result.Attempts++
		l.second().Sent++
	}
	if !l.to.last() {
		return
	}
	l.second().Reached++
	if l.result.Reached++; l.result.Reached%1024 == 0 {
		l.showProgress()
	}
}

// exchange has the tier handle a request in a task of its own. As on a network, the tier's context takes
// nothing from the caller's but its end, and the deadline if a guard is there to read it. TIMEOUT is no part of that.
func (l *link) exchange(ctx context.Context, e *errand, timeout time.Duration) (any, *driver.Outcome) {
	var told time.Time
	if deadline, ok := ctx.Deadline(); ok && l.to.guard != nil {
		told = deadline.Add(time.Millisecond) // the header is rounded up, so that the caller's own strikes first
	}
	theirs := l.clock.WithDeadline(l.ctx, told)
	defer theirs.End()
	v := &visit{errand: e, answered: seam.NewSignal()}
	l.world.Go(func() { l.to.receive(theirs, v) })
	switch err := l.world.Wait(ctx, timeout, v.answered); {
	case v.reply.code != 0:
		return v.reply, v.reply.outcome()
	case err != nil:
		return nil, driver.Failed(err)
	}
	return nil, silence
}

var errStatus = errors.New("the server did not answer 200")

// silence is the outcome of an attempt that TIMEOUT ends. The engine only reads it.
var silence = func() *driver.Outcome {
	outcome := driver.Failed(context.DeadlineExceeded)
	outcome.TimedOut = true
	return outcome
}()

// outcome judges a reply as the HTTP client would.
func (r reply) outcome() *driver.Outcome {
	switch {
	case r.code == statusOK:
		return nil
	case errors.Is(r.err, errSilence):
		return silence
	case errors.Is(r.err, errRefused):
		return &driver.Outcome{Err: r.err, Helps: driver.Always, Effect: driver.NoEffect, Trouble: driver.Failing}
	case r.err != nil:
		return driver.Failed(r.err)
	}
	failure := &driver.Outcome{Err: errStatus, Wait: r.wait, Forbidden: r.forbidden, Effect: driver.Repeatable, Trouble: driver.Nobody}
	failure.Helps = func(step *driver.Retry) bool { return !r.forbidden && status.Listed(step.Status, r.code) }
	if r.code == status.TooManyRequests {
		failure.Trouble = driver.Throttling
	} else if status.Failure(r.code) {
		failure.Trouble = driver.Failing
	}
	return failure
}
