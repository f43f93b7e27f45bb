package engine

import (
	"context"
	"sync"
	"time"

	"github.com/rebound-go/rebound/driver"
)

// leaveLater is for a call that may still have work inside the gate: an open answer, or attempts that were left behind.
func (adapterExtras) leaveLater(ctx context.Context, c call, v visit, failure *driver.Outcome, latency time.Duration) {
	c.passOnQuota(&v)
	d := c.departure(ctx, &v)
	d.failure, d.latency = failure, latency
	switch {
	case v.left != nil:
		v.left.Do(d.leave)
	case v.leavesEarly(failure != nil):
		d.leave()
	default:
		d.strays, d.upTo = c.strays, v.strays
		if !c.onEnd(d.onEnd) {
			d.answerEnded(nil)
		}
	}
}

// leaveOnAnswer lets a call leave while its handler still runs, if the gate wants that.
func (adapterExtras) leaveOnAnswer(ctx context.Context, c call, v visit) *sync.Once {
	if !v.leavesEarly(false) {
		return nil
	}
	d, left, outer := c.departure(ctx, &v), new(sync.Once), c.server.Answered
	c.server.Answered = func() {
		left.Do(d.leave)
		if outer != nil {
			outer()
		}
	}
	return left
}

func (c *call) passOnQuota(v *visit) {
	reader, reads := v.gate.(driver.QuotaReader)
	if quoter, ok := c.adapter.(driver.Quoter); reads && ok && c.open {
		if quota, told := quoter.Quota(c.answer); told {
			reader.ReadQuota(v.ticket, quota)
		}
	}
}

func (v *visit) leavesEarly(failed bool) bool {
	early, ok := v.gate.(driver.EarlyLeaver)
	return ok && early.LeavesEarly(v.ticket, failed)
}

// A departure is all that it takes to leave a gate once the call itself may have returned.
type departure struct {
	gate         driver.Gate
	ticket       driver.Ticket
	failure      *driver.Outcome
	latency      time.Duration
	to           reporter
	strays, upTo *stray
	onEnd        func(*driver.Outcome) // answerEnded, which is bound once
}

// departures has those that have left. Every HTTP call under a breaker needs one.
var departures sync.Pool

func (c *call) departure(ctx context.Context, v *visit) *departure {
	d, _ := departures.Get().(*departure)
	if d == nil {
		d = &departure{}
		d.onEnd = d.answerEnded
	}
	d.gate, d.ticket, d.to.holder = v.gate, v.ticket, c.holder
	if c.observed() {
		d.to = c.reporter(ctx, nil)
	}
	return d
}

func (d *departure) answerEnded(failure *driver.Outcome) {
	if d.failure == nil && failure != nil {
		broken := *failure
		if broken.Trouble == driver.Undiagnosed {
			broken.Trouble = driver.Failing
		}
		broken.Trouble = d.to.holder.overrule(broken.Trouble, broken.Err)
		d.failure = &broken
	}
	if d.strays == d.upTo {
		d.leave()
	} else {
		afterStrays(d.strays, d.upTo, d.leave)
	}
}

// leave is the last use of a departure.
func (d *departure) leave() {
	if notice := d.gate.Leave(d.ticket, d.failure, d.latency); notice != nil {
		notice(d.to.report)
	}
	*d = departure{onEnd: d.onEnd}
	departures.Put(d)
}
