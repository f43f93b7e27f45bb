package engine

import (
	"context"
	"time"

	"github.com/rebound-go/rebound/backoff"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/attempt"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/fault"
)

// refusalPause keeps RETRY(forever) from spinning on a refusal that does not say
// when to come back.
const refusalPause = 10 * time.Millisecond

// A retryLoop is the progress of one call through one RETRY step.
type retryLoop struct {
	loopPlace

	latest   outcome       // of the latest round
	failure  outcome       // of the latest round that made an attempt
	turns    int           // rounds since the count began, and turns that were sat out
	lastWait time.Duration // the schedule's
	failover bool          // the next round goes at once to another endpoint
}

func (l *retryLoop) forever() bool { return l.retry.Attempts == builtin.Forever }

// retry is the RETRY step, from the failure of its first round on.
func (c *call) retry(ctx context.Context, n *node, fn action, out outcome) outcome {
	var l retryLoop
	l.node, l.inner = n, n.next
	for out.failed() {
		l.latest = out
		if out.stage != refused {
			l.failure = out
		}
		if out.refusal() == nil && l.objection() == futile {
			if out.trouble == driver.Nobody { // such as a 404: the other side is well
				l.budget.earn()
			}
			return out
		}
		if out.trouble != driver.Nobody {
			l.budget.noteFailure()
		}
		if c.extras != nil {
			l.follow(c.extras.course())
		}
		wait, stop := c.nextTurn(ctx, &l)
		if stop.reason != 0 {
			return l.giveUp(stop)
		}
		paid, stop := c.awaitTurn(ctx, &l, wait)
		if stop.reason != 0 {
			return l.giveUp(stop)
		}
		budget := l.budget
		if l.forever() {
			c.takeUpUpdate(&l)
		}
		out = c.run(ctx, l.inner, fn)
		budget.settle(paid, out)
	}
	l.budget.earn()
	return out
}

func (l *retryLoop) follow(next course) {
	if next == turnedBack && l.failover {
		l.turns--
	}
	l.failover = next == failingOver
}

// takeUpUpdate moves a loop to the current definition, if that is a new one.
func (c *call) takeUpUpdate(l *retryLoop) {
	// There is no plan if this is a hedge that lost, and its key has been forgotten.
	if next := c.plan.owner.plan.Load(); next != nil && next.moveLoop != nil {
		l.loopPlace = next.moveLoop(l.loopPlace, next)
		c.plan = l.plan
	}
}

// objection returns what speaks against repeating the latest attempt under this step.
func (l *retryLoop) objection() bar {
	said, lists := l.failure.said, &l.retry.Retry
	switch {
	case l.failure.barred == futile || said == plainError:
		return l.failure.barred
	case said.Helps == nil || !said.Helps(lists):
		return futile
	case said.Effect == driver.Unknown && (said.Permits == nil || !said.Permits(lists)):
		return unsafe
	}
	return l.failure.barred
}

// A stop is why a loop gives up. The zero value means that it goes on.
type stop struct {
	reason      fault.Reason
	ended       error // the context's error, if that ended the loop or was about to
	interrupted bool  // it had ended
}

func interruption(ended error) stop {
	if isCancelled(ended) {
		return stop{fault.ReasonCancelled, ended, true}
	}
	return stop{fault.ReasonDeadline, ended, true}
}

// nextTurn returns the wait before the next round, or why there is none.
func (c *call) nextTurn(ctx context.Context, l *retryLoop) (time.Duration, stop) {
	refusal, asked := l.latest.refusal(), l.latest.asked()
	if refusal != nil {
		asked = max(refusalPause, c.world().Until(refusal.RetryAt))
		if fault.DetailOf(refusal).Final || !l.forever() && l.latest.ended() == nil {
			return c.sitOut(ctx, l, fault.DetailOf(refusal).Brief, asked)
		}
	}
	if ended := c.contextErr(ctx); ended != nil {
		return 0, interruption(ended)
	}
	if l.retry.ResetAfter > 0 && refusal == nil && c.lasted >= l.retry.ResetAfter {
		l.turns = 0
	}
	l.turns++
	switch {
	case refusal == nil && l.objection() == unsafe:
		return 0, stop{reason: fault.ReasonUnsafe}
	case l.forever():
	case refusal != nil:
		return 0, stop{reason: fault.ReasonRefused}
	case l.turns >= l.retry.Attempts:
		return 0, stop{reason: fault.ReasonAttempts}
	case asked > l.retry.Schedule.Max:
		return 0, stop{reason: fault.ReasonWaitTooLong}
	}
	var wait time.Duration
	if !l.failover {
		wait = c.nextWait(l, asked, 0)
	}
	if !c.hasRoom(ctx, wait) {
		return 0, stop{reason: fault.ReasonDeadline, ended: context.DeadlineExceeded}
	}
	attempt.Tell(ctx, attempt.Retrying)
	return wait, stop{}
}

// sitOut spends turns on a brief refusal, as if their attempts had failed, until the step may admit the
// call. If they do not last that long, it spends no time either.
func (c *call) sitOut(ctx context.Context, l *retryLoop, brief bool, until time.Duration) (wait time.Duration, _ stop) {
	for l.turns++; brief && l.latest.stage == refused && l.turns < l.retry.Attempts; l.turns++ {
		wait += c.nextWait(l, 0, 0.5)
		if wait >= until && c.hasRoom(ctx, wait) {
			return wait, stop{}
		}
	}
	return 0, stop{reason: fault.ReasonRefused}
}

// nextWait draws a wait from the schedule. Jitter draws from the part of its range above the given share.
func (c *call) nextWait(l *retryLoop, asked time.Duration, above float64) time.Duration {
	schedule := &l.retry.Schedule
	asked = min(asked, schedule.Max)
	var draw float64
	if schedule.Jitter.Kind != backoff.NoJitter {
		draw = above + (1-above)*c.holder.Chance.Draw()
	} else if schedule.Growth == backoff.Fixed {
		return max(min(l.retry.FirstWait(), schedule.Max), asked)
	}
	l.lastWait = schedule.Wait(l.turns, l.lastWait, draw)
	// Clients that were all told the same time must not all come back at it.
	asked += min(time.Duration(draw*float64(asked/10)), schedule.Max-asked)
	return max(l.lastWait, asked)
}

// hasRoom reports whether a wait would end before the context does.
func (c *call) hasRoom(ctx context.Context, wait time.Duration) bool {
	if wait == 0 {
		return true
	}
	at, bounded := ctx.Deadline()
	return !bounded || wait < c.world().Until(at)
}

// awaitTurn announces a retry, waits for it, and has the budget pay for it. A call that
// finds the budget empty sits out that turn, and asks again at its next. A retry is free
// if the other side is well, as after a conflict or at another endpoint.
func (c *call) awaitTurn(ctx context.Context, l *retryLoop, wait time.Duration) (payment, stop) {
	world := c.world()
	charged := l.budget != nil && l.latest.refusal() == nil && l.latest.trouble != driver.Nobody && !l.failover
	if charged && wait == 0 && !l.forever() { // no turn would come later than this one
		paid, _ := l.budget.pay(world.Now())
		if paid == unpaid {
			return unpaid, stop{reason: fault.ReasonBudget}
		}
		return paid, c.pause(ctx, l, wait)
	}
	if stop := c.pause(ctx, l, wait); stop.reason != 0 || !charged {
		return unpaid, stop
	}
	for {
		paid, refill := l.budget.pay(world.Now())
		if paid != unpaid {
			return paid, stop{}
		}
		l.turns++
		wait = c.nextWait(l, 0, 0.5) // its turns are to outlast a blip
		if l.forever() {
			wait = max(wait, min(refill, time.Second))
		}
		switch room := c.hasRoom(ctx, wait); {
		case !room && l.forever():
			return unpaid, stop{reason: fault.ReasonDeadline, ended: context.DeadlineExceeded}
		case !room, !l.forever() && l.turns >= l.retry.Attempts:
			return unpaid, stop{reason: fault.ReasonBudget}
		}
		if err := world.Wait(ctx, wait, nil); err != nil {
			return unpaid, interruption(err)
		}
	}
}

// pause announces a retry, ends the last answer, and waits.
func (c *call) pause(ctx context.Context, l *retryLoop, wait time.Duration) stop {
	world := c.world()
	if c.observed() || c.holder.OnRetry != nil {
		e, answer := event.Event{Kind: event.Retry, Attempt: c.attempts, Delay: wait, Err: l.latest.cause()}, c.answer
		if refusal := l.latest.refusal(); refusal != nil {
			e.Err, answer = refusal, nil
		}
		c.reportOn(ctx, answer, &e)
	}
	if c.open {
		began := world.Mark()
		c.discard()
		wait -= world.Since(began)
	}
	if err := world.Wait(ctx, wait, nil); err != nil {
		return interruption(err)
	}
	return stop{}
}

// giveUp returns the loop's outcome: its latest failure, or a refusal if it never made an attempt.
func (l *retryLoop) giveUp(why stop) outcome {
	out := l.latest
	ended := why.ended
	if ended == nil {
		ended = l.latest.ended()
	}
	if l.failure.failed() {
		err := &fault.ExhaustedError{Reason: why.reason, Err: l.failure.cause()}
		*fault.GiveUpDetailOf(err) = fault.GiveUpDetail{Ended: ended, Refusal: l.latest.refusal(), Asked: l.failure.asked()}
		out = l.failure
		out.err, out.stage = err, gaveUp
	} else if why.ended != nil {
		out = out.withEnd(ended)
	}
	out.interrupted = why.interrupted || l.latest.interrupted
	if why.reason == fault.ReasonCancelled {
		out.trouble = driver.Ours
	}
	return out
}
