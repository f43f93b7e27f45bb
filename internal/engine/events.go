package engine

import (
	"context"
	"errors"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/fault"
	"github.com/rebound-go/rebound/internal/seam"
)

// A reporter gives events to a holder's hooks. It has a copy of what they say of a call, and so can outlast it.
type reporter struct {
	_      seam.Incomparable
	holder *holder
	ctx    context.Context
	key    event.Key
	target driver.Target
}

func (r reporter) report(e event.Event) { r.send(&e) }

// send fills in an event, and gives it to the hooks.
func (r *reporter) send(e *event.Event) {
	h := r.holder
	if e.Kind == event.KeyOverflow && !h.family.overflowIsNews() {
		return
	}
	if event.IsRoot(e.Key) { // unless a gate has named one of its clients
		e.Key = r.key
	}
	e.Policy, e.Injected = h.Name, e.Injected || e.Err != nil && errors.Is(e.Err, fault.ErrInjected)
	e.Method, e.Host, e.Path, e.Status = r.target.Method, r.target.Host, r.target.Path, r.target.Status
	if e.Kind == event.Retry {
		for _, hook := range h.OnRetry {
			hook(*e)
		}
	}
	for _, observe := range h.Observers {
		observe(r.ctx, *e)
	}
}

func (c *call) observed() bool { return c.holder.Observers != nil }

// reporter describes the call and, if that is not nil, an answer to it.
func (c *call) reporter(ctx context.Context, answer any) reporter {
	r := reporter{holder: c.holder, ctx: ctx, key: c.key}
	if describer, ok := c.adapter.(driver.Describer); ok {
		r.target = describer.Describe(c.request, answer)
	}
	return r
}

// report is for an event that is not about an answer.
func (c *call) report(ctx context.Context, e *event.Event) {
	if c.observed() {
		c.reportOn(ctx, nil, e)
	}
}

func (c *call) reportTimeout(ctx context.Context, limit time.Duration, err error) {
	c.report(ctx, &event.Event{Kind: event.Timeout, Attempt: c.attempts, Duration: limit, Err: err})
}

func (c *call) reportOn(ctx context.Context, answer any, e *event.Event) {
	to := c.reporter(ctx, answer)
	to.send(e)
}

// reportEnd reports the end of an attempt or a call. A success whose answer is still open is
// reported when that ends, since it may yet break.
func (c *call) reportEnd(ctx context.Context, e *event.Event) {
	to := c.reporter(ctx, c.answer)
	if e.Err != nil || !c.open || !c.extras.reportAtEnd(c.job, to, *e) {
		to.send(e)
	}
}

// deliver gives a gate's notice, which it must be even if nobody listens.
func (c *call) deliver(ctx context.Context, notice driver.Notice) {
	notice(c.reporter(ctx, nil).report)
}

// broadcast gives an event that no call caused to every holder that listens.
func (f *family) broadcast(key event.Key, e event.Event) {
	f.mu.RLock()
	listeners := f.listeners
	f.mu.RUnlock()
	reporter{holder: f.founder, ctx: context.Background(), key: key}.report(e)
	for _, listener := range listeners {
		if h := listener.Value(); h != nil {
			reporter{holder: h, ctx: context.Background(), key: key}.report(e)
		}
	}
}
