package engine

import (
	"context"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/fault"
)

// deadline is the DEADLINE step.
func (c *call) deadline(ctx context.Context, n *node, fn action) outcome {
	began, limit := c.world().Mark(), n.step.Deadline
	bounded := c.world().WithTimeout(ctx, began, limit)
	defer c.endWithAnswer(bounded)
	out := c.run(bounded, n.next, fn)
	if out.failed() && ownsEnd(ctx, began.Time().Add(limit)) {
		out = c.claimEnd(ctx, out, limit, c.world().Since(began) >= limit)
	}
	return out
}

// claimEnd names a DEADLINE as the cause of a failure, if it was.
func (c *call) claimEnd(ctx context.Context, out outcome, limit time.Duration, passed bool) outcome {
	var err error
	switch {
	case out.ended() == context.DeadlineExceeded: //nolint:errorlint // a step inside ran out of time, and no DEADLINE has claimed it
		err = fault.TimedOut(limit, nil)
		out = out.withEnd(err)
	case out.refusal() == nil && passed:
		err = fault.TimedOut(limit, out.cause())
		out = c.rejudge(out, err)
	default:
		return out
	}
	c.reportTimeout(ctx, limit, err)
	return out
}

// rejudge replaces an attempt's error with one that names the limit, and shows that to the filters.
func (c *call) rejudge(out outcome, err error) outcome {
	out.barred = c.judge(err, out.said).barred
	if c.holder.FailureIf != nil && !c.lost() {
		out.trouble = c.holder.overrule(driver.Failing, err)
	}
	if out.stage == gaveUp {
		out.exhausted().Err = err
	} else {
		out.err = err
	}
	return out
}
