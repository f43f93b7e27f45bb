package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/seam"
)

// A job is an adapter's part of a call, with the answer to its latest attempt.
type job struct {
	_          seam.Incomparable
	extras     extras
	adapter    driver.Adapter
	request    any
	server     *driver.Server
	answer     any
	open       bool // the answer has not been discarded
	ownTimeout bool
	detached   bool // each attempt has a goroutine, and is left behind if its context ends
}

// extras is the work that only an adapter's calls need, linked on demand. Its methods take
// copies of the call and its job, since a pointer given to an interface would move them to the heap.
type extras interface {
	step(ctx context.Context, c call, n *node) (call, outcome) // runs a HEDGE, or a group's routing
	attemptDetached(ctx context.Context, j job, p *plan, world *seam.World) (_ job, left *flight, _ *driver.Outcome, _ error)
	leaveLater(ctx context.Context, c call, v visit, failure *driver.Outcome, latency time.Duration)
	leaveOnAnswer(ctx context.Context, c call, v visit) *sync.Once
	reportAtEnd(j job, to reporter, e event.Event) bool
	course() course
}

// A course is what a group's routing has to tell RETRY after a round.
type course uint8

const (
	asUsual     course = iota
	failingOver        // a healthy endpoint is still untried, so the next round needs no wait and no budget
	turnedBack         // it refused, so that round was none
)

type adapterExtras struct{}

func (adapterExtras) course() course { return asUsual }

// Call implements driver.Engine.
func (p *Policy) Call(ctx context.Context, a driver.Adapter, request any, mode driver.Mode) (answer any, interrupted bool, err error) {
	return p.call(ctx, a, request, mode, false)
}

// CallDetached is Call with a goroutine for each attempt, which is left behind if its context ends. The policy may be nil.
func (p *Policy) CallDetached(ctx context.Context, a driver.Adapter) (answer any, err error) {
	if p == nil {
		p = ForNil()
	}
	answer, _, err = p.call(ctx, a, nil, driver.Mode{}, true)
	return answer, err
}

func (p *Policy) call(ctx context.Context, a driver.Adapter, request any, mode driver.Mode, detached bool) (any, bool, error) {
	if err := ctx.Err(); err != nil {
		return nil, true, err
	}
	var c call
	c.begin(p)
	c.extras, c.adapter, c.request = adapterExtras{}, a, request
	c.server, c.ownTimeout, c.detached = mode.Server, mode.OwnTimeout, detached
	if c.plan.stateful || c.observed() || c.holder.OnRetry != nil {
		c.takeKey(mode)
	}
	return c.completeJob(ctx)
}

func (c *call) completeJob(ctx context.Context) (answer any, interrupted bool, err error) {
	returned := false
	defer func() {
		if !returned { // a hook panicked
			c.discard()
		}
	}()
	out := c.complete(ctx, nil)
	returned = true
	return c.answer, out.interrupted, out.err
}

func (c *call) takeKey(mode driver.Mode) {
	if keyer, ok := c.adapter.(driver.Keyer); ok {
		if name := keyer.Key(c.request); name != "" {
			c.key, c.acquire = event.Child(c.key, name), acquirerFor(mode)
		}
	}
}

func acquirerFor(mode driver.Mode) acquirer {
	if mode.HostKey {
		return (*family).acquireHost
	}
	return (*family).acquire
}

func (c *call) invokeAdapter(ctx context.Context) (*driver.Outcome, error) {
	if !c.detached {
		return c.job.attempt(ctx, &c.plan.rules)
	}
	done, left, said, err := c.extras.attemptDetached(ctx, c.job, c.plan, c.world())
	c.answer, c.open = done.answer, done.open
	if left != nil {
		c.strays = &stray{left, c.strays}
	}
	return said, err
}

var errNoCause = errors.New("rebound: an adapter reported a failure without an Err")

func (j *job) attempt(ctx context.Context, rules *driver.Rules) (*driver.Outcome, error) {
	var failure *driver.Outcome
	j.answer, failure = j.adapter.Attempt(ctx, j.request, rules)
	j.open = j.answer != nil
	switch {
	case failure == nil:
		return nil, nil
	case failure.Err == nil:
		return failure, errNoCause
	}
	return failure, failure.Err
}

// A detachedAttempt is an attempt on a goroutine of its own.
type detachedAttempt struct {
	flight
	job
	ctx   context.Context
	rules *driver.Rules
	said  *driver.Outcome
	err   error
}

var detachedAttempts spares[detachedAttempt]

func (a *detachedAttempt) work() { a.said, a.err = a.attempt(a.ctx, a.rules) }

// attemptDetached returns the job with its answer, or else the flight that it has left behind.
func (adapterExtras) attemptDetached(ctx context.Context, j job, p *plan, world *seam.World) (_ job, left *flight, _ *driver.Outcome, _ error) {
	a, signal := detachedAttempts.take(), seam.NewSignal()
	a.job, a.ctx, a.rules = j, ctx, &p.rules
	a.task, a.world, a.signal = a, world, signal
	a.start()
	if err := world.Wait(ctx, seam.Forever, signal); err != nil && a.abandon() {
		return job{}, &a.flight, plainError, err
	}
	a.rethrow()
	defer detachedAttempts.give(a)
	return a.job, nil, a.said, a.err
}

// onEnd has f called when the latest answer ends. It reports false if there is nothing to wait for.
func (j *job) onEnd(f func(*driver.Outcome)) bool {
	streamer, ok := j.adapter.(driver.Streamer)
	return j.open && ok && streamer.OnEnd(j.answer, f)
}

func (adapterExtras) reportAtEnd(j job, to reporter, e event.Event) bool {
	return j.onEnd(func(failure *driver.Outcome) {
		if failure != nil {
			e.Err = failure.Err
		}
		to.report(e)
	})
}

// endWithAnswer ends a context once the latest answer has no more use for it.
func (j *job) endWithAnswer(ctx seam.Bounded) {
	if !j.open || !j.onEnd(func(*driver.Outcome) { ctx.End() }) {
		ctx.End()
	}
}

func (j *job) discard() {
	if streamer, ok := j.adapter.(driver.Streamer); ok && j.open {
		j.open = false
		streamer.Discard(j.request, j.answer)
	}
}
