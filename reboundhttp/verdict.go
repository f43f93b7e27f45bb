package reboundhttp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/status"
)

// failed says what an attempt that brought no response meant.
func (a *attempt) failed(ctx context.Context, err error, timedOut bool) *driver.Outcome {
	starved := a.upload != nil && a.upload.starved.Load()
	if a.upload != nil {
		_ = a.upload.Close()
	}
	expired := timedOut || errors.Is(ctx.Err(), context.DeadlineExceeded)
	if expired && !starved && a.trace != nil {
		via := a.carrier()
		via.silent.retire(via.base, a.req, a.trace.connection(), !timedOut)
	}
	kind := kindOf(err)
	switch {
	case timedOut:
		err, kind = rebound.ErrTimeout, transient
	case a.trace.stoppedResend():
		err, kind = errResendStopped, transient
	case a.spool != nil && a.spool.broken():
		kind = local
	case kind == local && ctx.Err() != nil:
		kind = transient // cut short, with whatever cause; RETRY sees for itself that the context has ended
	}
	o := &driver.Outcome{Err: redact(err, a.req), Trouble: driver.Failing, TimedOut: timedOut}
	if kind == transient {
		o.Helps = driver.Always
	}
	// A resend that was stopped is far more often a graceful GOAWAY than a fault.
	if kind == local || kind == malformed || expired && starved || a.trace.stoppedResend() {
		o.Trouble = driver.Ours
	}
	a.judgeTunnel(o, kind, err)
	notActed := a.trace.neverLeft(kind) || a.trace.turnedAway(err)
	if a.isWrite && !notActed {
		a.write.lost.Store(true)
	}
	return a.withEffect(o, notActed)
}

// brokeEarly says what it meant that a response broke while the attempt was still reading it, and closes it.
func (a *attempt) brokeEarly(ctx context.Context, resp *http.Response, err error, timedOut bool) *driver.Outcome {
	closeBody(resp.Body)
	o := a.failed(ctx, err, timedOut)
	if a.spool == nil || !a.spool.broken() { // no other error of a read is ours
		o.Helps, o.Trouble = driver.Always, driver.Failing
	}
	return o
}

// answered says what a response that is no success meant.
func (a *attempt) answered(resp *http.Response, decision Decision) *driver.Outcome {
	signal := signalOf(resp)
	// If the key is in use, this attempt did nothing. If an earlier one is in doubt too, that one is still running.
	keyInUse := a.keyed && stillRunning(signal)
	running := keyInUse && a.write.earlierInDoubt()
	o := &driver.Outcome{Err: &StatusError{resp.StatusCode}, Wait: signal.Wait, Forbidden: signal.Stop, Trouble: driver.Nobody}
	switch {
	case signal.Code == status.TooManyRequests:
		o.Trouble = driver.Throttling
	case status.Failure(signal.Code) || decision == Retry:
		o.Trouble = driver.Failing
	case running:
		o.Trouble = driver.Ours
	}
	o.Helps = func(step *driver.Retry) bool {
		if decision != Undecided {
			return decision == Retry
		}
		wanted := running || signal.Retry || status.Listed(step.Status, signal.Code) || status.Listed(step.Status, resp.StatusCode)
		return wanted && !signal.Stop && (signal.Code != status.TooManyRequests || !quotaSpent(peek(resp)))
	}
	if a.isWrite && o.Trouble == driver.Nobody && !signal.NotActed && !keyInUse && !slices.ContainsFunc(a.rules.Retries, o.Helps) {
		o.Effect = driver.NoEffect // a clear no, such as a 404, which leaves nothing in doubt
		return o
	}
	return a.withEffect(o, signal.NotActed || keyInUse)
}

func signalOf(resp *http.Response) status.Signal {
	return status.Read(resp.StatusCode, status.Header(resp.Header), time.Now())
}

// quotaSpent reports whether a 429 says that the account, and not the moment, is
// at its limit. These are the codes of OpenAI and Anthropic.
func quotaSpent(body []byte) bool {
	return bytes.Contains(body, []byte("insufficient_quota")) || bytes.Contains(body, []byte("enforced_spend_limit_reached"))
}

// withEffect adds what stands in the way of a resend: never a write twice, and never a body in part.
func (a *attempt) withEffect(o *driver.Outcome, notActed bool) *driver.Outcome {
	method := methodOf(a.req)
	switch {
	case !a.isWrite:
		o.Effect = driver.Repeatable
	case notActed:
		o.Effect = driver.NoEffect
		a.write.sent.Add(-1)
	case a.keyed:
		o.Permits = driver.Always
	default:
		o.Permits = func(step *driver.Retry) bool { return slices.Contains(step.Methods, method) }
	}
	o.Spent = a.spool != nil && !a.spool.pin()
	switch {
	case o.Effect == driver.Unknown && a.guarded:
		o.Err = &writeError{err: o.Err, method: method, advise: true}
	case o.Spent && !a.spool.broken():
		o.Err = fmt.Errorf("%w; the body is too long to keep, so it was sent once: set GetBody, or raise WithReplayLimit", o.Err)
	}
	return o
}
